"""The Cox model of one score, and the Kaplan-Meier estimate, for many weightings of the same people at once.

`W` is (people, weightings). Someone censored at time t is still at risk at t.
"""

from typing import NamedTuple

import numpy as np

from ..gp import Array

#: A log hazard ratio per SD beyond this means that the score orders the events perfectly.
_MAX_SLOPE = 10.0


class LifeTable(NamedTuple):
    """The weight at risk, converting and censored at each distinct time."""

    times: Array  # (k,)
    at_risk: Array  # (k, weightings)
    events: Array
    censored: Array

    @classmethod
    def of(cls, months: Array, converted: np.ndarray, W: Array) -> "LifeTable":
        order = np.argsort(months)
        times, starts = np.unique(months[order], return_index=True)
        leaving, events = (np.add.reduceat(one[order], starts) for one in (W, W * converted[:, None]))
        return cls(times, leaving[::-1].cumsum(axis=0)[::-1], events, leaving - events)

    def survival(self, months: Array) -> Array:
        """Return the Kaplan-Meier estimate of P(T > t) at each of `months`."""
        return _product_limit(self.events, self.at_risk)[np.searchsorted(self.times, months, "right")]

    def followed(self, months: Array) -> Array:
        """Return that of P(C >= t), for the time of censoring C. In a tie, conversion comes first."""
        return _product_limit(self.censored, self.at_risk - self.events)[np.searchsorted(self.times, months)]


def _product_limit(leaving: Array, at_risk: Array) -> Array:
    return np.vstack((np.ones(leaving.shape[1]), 1 - leaving / np.maximum(at_risk, 1e-12))).cumprod(axis=0)


class Cox(NamedTuple):
    #: The log hazard ratio, for each weighting. NaN where it has no finite estimate.
    slope: Array
    #: Each event's time, and its step in the cumulative hazard at x = 0.
    times: Array
    steps: Array


def fit_cox(x: Array, months: Array, converted: np.ndarray, W: Array) -> Cox:
    """Maximise Efron's partial likelihood by Newton's method, for a standardised score `x`.

    Conversions are found at visits, so many are tied. The l-th of d tied events is compared with

        S_k = sum_{at risk} w e^{bx} x^k - (l / d) sum_{tied events} w e^{bx} x^k
    """
    order = np.argsort(-months)
    x, months, W, events = x[order, None], months[order], W[order], np.flatnonzero(converted[order])
    last = np.searchsorted(-months, -months[events], "right") - 1
    _, starts, tie, d = np.unique(last, return_index=True, return_inverse=True, return_counts=True)
    share = ((np.arange(len(events)) - starts[tie]) / d[tie])[:, None]
    weight = (np.add.reduceat(W[events], starts) / d[:, None])[tie]
    observed = (W * x)[events].sum(axis=0)

    def risk_set(values: Array) -> Array:
        return values.cumsum(axis=0)[last] - share * np.add.reduceat(values[events], starts)[tie]

    slope = np.zeros(W.shape[1])
    for iteration in range(50):
        e = W * np.exp(x * slope)
        total = np.maximum(risk_set(e), 1e-100)
        mean, square = risk_set(e * x) / total, risk_set(e * x * x) / total
        information = (weight * (square - mean**2)).sum(axis=0)
        step = (observed - (weight * mean).sum(axis=0)) / np.maximum(information, 1e-12)
        settled = np.abs(step) < 1e-7
        if (settled | (np.abs(slope) > _MAX_SLOPE)).all():
            break
        # The bound on a step shrinks, so that it cannot jump to and fro across the optimum.
        slope += np.clip(step, -(0.95**iteration), 0.95**iteration)
    found = settled & (information > 1e-6) & (np.abs(slope) <= _MAX_SLOPE)
    return Cox(np.where(found, slope, np.nan), months[events], weight / total)
