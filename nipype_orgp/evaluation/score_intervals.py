"""Score intervals, which need only a metric's value and the number of people behind it.

The bootstrap cannot vary what a small class does not show: two patients who are both found are found in
every resample. These intervals stay wide there, so each bootstrap interval is extended to contain its own.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from ..gp import Z_95
from .metrics import Array, among, auc, contrast_classes, sides

Interval = tuple[float, float]


def wilson(share: float, n: float) -> Interval:
    """The Wilson score interval of a proportion of `n` people."""
    k = Z_95**2 / n
    centre, radius = share + k / 2, np.sqrt(k * share * (1 - share) + k * k / 4)
    return np.clip((centre - radius) / (1 + k), 0, share), np.clip((centre + radius) / (1 + k), share, 1)


def mean_of_proportions(shares: Sequence[float], sizes: Sequence[int]) -> Interval:
    """Combine independent Wilson intervals into that of their mean (MOVER: Zou, Huang & Zhang, 2009)."""
    limits = np.array([wilson(share, n) for share, n in zip(shares, sizes, strict=True)])
    below, above = np.linalg.norm(limits.T - shares, axis=1) / len(shares)
    return np.mean(shares) - below, np.mean(shares) + above


def auc_interval(value: float, m: int, n: int) -> Interval:
    """The score interval of an AUC between `m` and `n` people (Newcombe, 2006, method 5).

    It holds each t with (t - value)^2 <= z^2 t (1 - t) [1 + (N - 1) ((1 - t) / (2 - t) + t / (1 + t))] / mn,
    where N = (m + n) / 2.
    """

    def excess(t: float, observed: float) -> float:
        inflation = 1 + ((m + n) / 2 - 1) * ((1 - t) / (2 - t) + t / (1 + t))
        return (t - observed) ** 2 - Z_95**2 * t * (1 - t) * inflation / (m * n)

    def lower(observed: float) -> float:
        # At an AUC of 1, t = 1 is a root too, so the bracket stops short of it.
        return brentq(excess, 0, min(observed, 1 - 1e-10), (observed,)) if observed > 0 else 0.0

    return lower(value), 1 - lower(1 - value)


def score_intervals(stages: Array, P: Array, split: int, counts: Array) -> dict[tuple[str, ...], Interval]:
    """Return the interval of each rate and AUC of the probabilities `P`, under its key in `Metrics`.

    `counts` is the number of people in each class. With repeats, each of them has several rows.
    """
    intervals: dict[tuple[str, ...], Interval] = {}
    if len(present := np.flatnonzero(counts)):
        recalls = [(P[stages == stage].argmax(axis=1) == stage).mean() for stage in present]
        intervals["ordinal", "balanced_accuracy"] = mean_of_proportions(recalls, counts[present].tolist())
    predicted, risk = sides(P, split)
    for name, (low, high) in contrast_classes(len(counts), split).items():
        negative, positive = among(stages, low), among(stages, high)
        m, n = int(counts[low].sum()), int(counts[high].sum())
        if m:
            specificity = 1 - predicted[negative].mean()
            intervals["contrasts", name, "specificity"] = wilson(specificity, m)
        if n:
            sensitivity = predicted[positive].mean()
            intervals["contrasts", name, "sensitivity"] = wilson(sensitivity, n)
        if m and n:
            rates = [specificity, sensitivity]
            intervals["contrasts", name, "balanced_accuracy"] = mean_of_proportions(rates, [m, n])
            ones = np.ones((len(stages), 1))
            area = auc(risk[negative], risk[positive], ones[negative], ones[positive])[0]
            intervals["contrasts", name, "auc"] = auc_interval(area, m, n)
    return intervals
