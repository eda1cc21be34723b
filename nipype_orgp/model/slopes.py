"""The yearly slope of each person's scores."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..cohort import column_or_blank
from ..gp import Array, Indices


def yearly_slopes(scans: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    """Return `fit_slopes` of the columns `orchid` and `years`, as `slope`, `slope_low` and `slope_high`."""
    years, scores = scans[["years", "orchid"]].to_numpy(dtype=float).T
    is_long = (column_or_blank(scans, "stream") == "long").to_numpy()
    slopes = fit_slopes(years, scores, is_long, people.factorize()[0])
    return pd.DataFrame(slopes, scans.index, ["slope", "slope_low", "slope_high"])


def fit_slopes(years: Array, scores: Array, is_long: np.ndarray, people: Indices) -> Array:
    """Regress each person's scores on time. Return the slope and its 95% interval by scan, shape (n, 3).

    FreeSurfer's two streams differ by an offset, so a person's line is of their longitudinal runs if they
    have two, and else of the others. A scan that is on no line gets NaN, as does the interval of two scans.
    """

    def has_two_times(among: np.ndarray) -> np.ndarray:
        first, last = np.full((2, len(years)), np.nan)
        np.fmin.at(first, people[among], years[among])
        np.fmax.at(last, people[among], years[among])
        return (first < last)[people]

    used = is_long == has_two_times(is_long)
    used &= has_two_times(used) & np.isfinite(years)
    t, y, who = years[used], scores[used], people[used]

    def total(values: Array) -> Array:
        return np.asarray(np.bincount(who, values)[who], dtype=float)

    n = total(np.ones(len(t)))
    dt, dy, spare = t - total(t) / n, y - total(y) / n, np.where(n > 2, n - 2, np.nan)
    squares = total(dt * dt)
    slope = total(dt * dy) / squares
    half = stdtrit(spare, 0.975) * np.sqrt(total((dy - slope * dt) ** 2) / spare / squares)
    found = np.full((len(years), 3), np.nan)
    found[used] = np.column_stack((slope, slope - half, slope + half))
    return found
