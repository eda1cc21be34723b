"""The yearly slope of each person's scores."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..cohort import column_or_blank


def yearly_slopes(scans: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    """Regress `orchid` on `years` for each of `people`, and return `slope` and its 95% interval by scan.

    FreeSurfer's two streams differ by an offset, so a person's line is of their longitudinal runs if they
    have two, and else of the others. A scan that is on no line gets NaN, as does the interval of two scans.
    """
    years, is_long = scans["years"], column_or_blank(scans, "stream") == "long"
    years = years.where(is_long == (years.where(is_long).groupby(people).transform("nunique") > 1))
    years = years.where(years.groupby(people).transform("nunique") > 1)

    def per_person(values: pd.Series, how: str = "sum") -> pd.Series:
        return values.groupby(people).transform(how).where(years.notna())

    scores = scans["orchid"].where(years.notna())
    dt, dy = years - per_person(years, "mean"), scores - per_person(scores, "mean")
    spread, spare = per_person(dt * dt), per_person(years, "count") - 2
    slope, spare = per_person(dt * dy) / spread, spare.where(spare > 0)
    half = stdtrit(spare, 0.975) * np.sqrt(per_person((dy - slope * dt) ** 2) / spare / spread)
    return pd.DataFrame({"slope": slope, "slope_low": slope - half, "slope_high": slope + half})
