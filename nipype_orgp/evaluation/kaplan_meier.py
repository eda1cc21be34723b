"""Kaplan-Meier curves and risks with their intervals, for thirds of a score."""

import numpy as np

from ..cohort import FollowUp
from ..gp import Z_95
from ..model.survival import LifeTable
from .describe import Json
from .metrics import Array
from .score_intervals import wilson

_POINTS = 200
_NAMES = ("lowest third", "middle third", "highest third")


def thirds(values: Array) -> dict[str, Array]:
    """Mark the members of each third. Equal values stay together, so a third may be missing."""
    numbers = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
    return {_NAMES[number]: numbers == number for number in np.unique(numbers)}


def survival_with_interval(times: FollowUp, months: Array) -> tuple[Array, Array, Array]:
    """Return the share not converted by each of `months`, and Greenwood's interval on the log-log scale."""
    table = LifeTable.of(times.months, times.converted, np.ones((len(times.months), 1)))
    S, step = table.survival(months)[:, 0], np.searchsorted(table.times, months, "right")
    n, d = table.at_risk[:, 0], table.events[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.exp(Z_95 * np.sqrt(np.r_[0, d / (n * (n - d))].cumsum()[step]) / -np.log(S))
        low, high = S**spread, S ** (1 / spread)
    # At 1 and at 0 the variance is none, so the people whose outcome is known bound it.
    known = len(times.months) - np.r_[0, table.censored[:, 0]].cumsum()[np.searchsorted(table.times, months)]
    plain_low, plain_high = np.vectorize(wilson)(S, np.maximum(known, 1e-9))
    inside = (S > 0) & (S < 1)
    return S, np.where(inside, low, plain_low), np.where(inside, high, plain_high)


def observed_risk(times: FollowUp, months: float) -> Json:
    """The share that had converted by this time. It is not known if the last person was censored earlier."""
    (S,), (low,), (high,) = survival_with_interval(times, np.array([months]))
    if S > 0 and times.months.max() < months:
        return {"observed": None, "observed_ci": None}
    return {"observed": 1 - S, "observed_ci": [1 - high, 1 - low]}


def curves(scores: Array, times: FollowUp) -> Json:
    """Return a step curve for each third of the score, with its numbers at risk."""
    longest = times.months.max()
    step = next(months for months in (1, 3, 6, 12, 24, 60, 120) if longest <= 8 * months)
    ticks = np.arange(0, longest + 1e-9, step)
    parts = []
    for name, rows in thirds(scores).items():
        own = times.take(rows)
        corners = np.unique(np.r_[0, own.months[own.converted], own.months.max()])
        corners = corners[np.unique(np.linspace(0, len(corners) - 1, _POINTS).round().astype(int))]
        survival, low, high = np.round(survival_with_interval(own, corners), 5)
        parts.append(
            {
                "name": name,
                "n": rows.sum(),
                "events": own.converted.sum(),
                "score_range": [scores[rows].min(), scores[rows].max()],
                "months": corners,
                "survival": survival,
                "low": low,
                "high": high,
                "at_risk": (own.months[:, None] >= ticks).sum(axis=0),
            }
        )
    return {"ticks": ticks, "thirds": parts}
