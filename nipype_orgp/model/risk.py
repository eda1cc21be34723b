"""From a score to the risk of converting by given times, for someone who has MCI now."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cohort import FollowUp
from ..gp import Array
from .survival import fit_cox

#: A risk needs this many people who had converted by its time, and this many who were known not to have.
MIN_EVENTS = 10
#: In SDs. The hazard is exponential in the score, so it is not extrapolated far past those at risk.
_MAX_SCORE = 3.0


class Horizon(NamedTuple):
    months: float
    #: The cumulative hazard at the mean score, or None and the reason why it is `withheld`.
    hazard: float | None
    withheld: str


class Risk(NamedTuple):
    """risk(t) = 1 - exp(-hazard(t) exp(slope (score - mean) / sd)). It keeps no one's time."""

    #: The people at risk that it was fitted to, and how many of them converted.
    n: int
    events: int
    horizons: tuple[Horizon, ...]
    mean: float = 0.0
    sd: float = 1.0
    slope: float = 0.0

    @property
    def withheld(self) -> dict[float, str]:
        return {one.months: one.withheld for one in self.horizons if one.withheld}

    @property
    def columns(self) -> list[str]:
        return [risk_column(one.months) for one in self.horizons]

    def predict(self, scores: Array) -> Array:
        """Return the risks, (scores, horizons), with NaN where they are withheld."""
        x = np.clip((scores - self.mean) / self.sd, -_MAX_SCORE, _MAX_SCORE)
        hazards = np.array([one.hazard for one in self.horizons], dtype=float)
        return -np.expm1(-np.exp(self.slope * x)[:, None] * hazards)


def risk_column(months: float) -> str:
    return f"risk_{months:g}m"


def fit_risk(scores: Array, times: FollowUp, horizons: Sequence[float], *, has_signal: bool = True) -> Risk:
    """Fit a Cox model to people at risk, whose `scores` come from models that were not trained on them."""
    counts = len(scores), int(times.converted.sum())
    reasons = {months: too_few(times, months, MIN_EVENTS) for months in sorted(set(horizons))}
    if not all(reasons.values()):
        mean, sd = float(scores.mean()), float(scores.std())
        x = np.clip((scores - mean) / max(sd, 1e-12), -_MAX_SCORE, _MAX_SCORE)
        cox = fit_cox(x, times.months, times.converted, np.ones((len(x), 1)))
        if has_signal and np.isfinite(slope := float(cox.slope[0])):
            fitted = (
                Horizon(float(months), None if why else float(cox.steps[cox.times <= months].sum()), why)
                for months, why in reasons.items()
            )
            return Risk(*counts, tuple(fitted), mean, sd, slope)
    cause = "The score has no finite hazard ratio." if has_signal else "The model found no signal."
    return Risk(*counts, tuple(Horizon(float(months), None, why or cause) for months, why in reasons.items()))


def outcomes(times: FollowUp, months: float) -> tuple[np.ndarray, np.ndarray]:
    """Mark the people who had converted by this time, and those who were known not to have."""
    cases = times.converted & (times.months <= months)
    return cases, ~cases & (times.months >= months)


def too_few(times: FollowUp, months: float, fewest: int) -> str:
    """Say why nothing can be said of this time, or return ""."""
    cases, others = outcomes(times, months)
    if others.sum() < fewest:
        return f"Fewer than {fewest} people were followed for {months:g} months without converting."
    return f"Fewer than {fewest} people had converted by {months:g} months." if cases.sum() < fewest else ""
