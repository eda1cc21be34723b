"""Repeated scans, each scored by the model that its person was held out from: slopes by person and group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..cohort import YEARS, Cohort
from ..model.slopes import yearly_slopes
from .describe import Json
from .metrics import Array

METHOD = (
    "All of a person's scans were scored by the model that they were held out from, and their scores "
    "regressed on time. A group's slope is the mean of its people's, each weighted by the spread of their "
    "scans' times. Its interval comes from the scatter between people (a jackknife), given these models."
)


def trajectory_table(cohort: Cohort, scored: Sequence[pd.Series]) -> pd.DataFrame | None:
    """Return trajectories.tsv from each fold's scores of rows of `cohort.repeated`. Repeats are averaged."""
    if cohort.repeated is None:
        return None
    scores = pd.concat(scored).groupby(level=0).mean()
    scans = cohort.repeated.table.filter(["participant_id", "session_id", "stream", YEARS]).loc[scores.index]
    scans = scans.rename(columns={YEARS: "years"})
    labels = dict(zip(cohort.table["participant_id"], cohort.labels.tolist(), strict=True))
    scans = scans.assign(label=scans["participant_id"].map(labels), orchid=scores)
    scans = scans.join(yearly_slopes(scans, scans["participant_id"])).dropna(subset="slope")
    return scans.sort_values(["participant_id", "years"], ignore_index=True) if len(scans) else None


def trajectory_metrics(table: pd.DataFrame | None, cohort: Cohort) -> Json | None:
    """Return the `trajectories` section."""
    if table is None or cohort.repeated is None:
        return None
    groups = dict(iter(table.groupby("label")))
    order = dict.fromkeys(name for name in (*cohort.classes, *groups) if name in groups)
    return {
        "n": table["participant_id"].nunique(),
        "scans": len(table),
        "left_out": len(cohort.repeated.excluded),
        "method": METHOD,
        "groups": {name: _group(groups[name]) for name in order},
    }


def _group(scans: pd.DataFrame) -> Json:
    people = scans.groupby("participant_id")
    start = people["orchid"].first()
    since = scans["years"] - people["years"].transform("first")
    # Each person's change is added to the group's start, so that who drops out does not bend the line.
    level = scans["orchid"] - people["orchid"].transform("first") + start.mean()
    later = pd.DataFrame({"years": since, "score": level})[since > 0]
    later = later.groupby(
        [np.maximum(since[since > 0].round(), 1).rename("bin"), scans["participant_id"]]
    ).mean()
    by_year = [{"years": 0.0, "n": len(start), **_mean("score", start)}]
    by_year += [
        {"years": some["years"].mean(), "n": len(some), **_mean("score", some["score"])}
        for _, some in later.groupby(level="bin")
    ]
    return {
        "n": len(start),
        "scans": len(scans),
        "median_years": since.groupby(scans["participant_id"]).max().median(),
        **_mean("start", start),
        **_mean("slope", people["slope"].first(), (people["years"].var(ddof=0) * people.size()).to_numpy()),
        "by_year": by_year,
    }


def _mean(name: str, values: pd.Series, weights: Array | None = None) -> Json:
    """The weighted mean, with a t interval from the jackknife."""
    x, n = values.to_numpy(), len(values)
    w = np.ones(n) if weights is None else weights
    mean = w @ x / w.sum()
    if n < 2:
        return {name: mean, f"{name}_ci": None}
    effective = w.sum() ** 2 / (w @ w)
    half = stdtrit(max(effective - 1, 1), 0.975) * np.sqrt((n - 1) * ((w @ x - w * x) / (w.sum() - w)).var())
    return {name: mean, f"{name}_ci": [mean - half, mean + half]}
