"""How well a score or a risk foretells censored times, for many weightings of the same rows at once."""

import numpy as np

from ..cohort import FollowUp
from ..model.risk import outcomes
from ..model.survival import LifeTable, fit_cox
from .metrics import Array, auc, mean, ratio, weight_below


def concordance(scores: Array, times: FollowUp, W: Array) -> Array:
    """Harrell's C: of the pairs in which one is known to have converted first, the share that it outscores.

    Each pair is counted at the highest bit in which their ranks in time differ, which takes O(n log^2 n).
    """
    # Someone who was last seen well at a visit outlasts those found to have converted at it.
    rank = np.unique(2 * np.unique(times.months, return_inverse=True)[1] + ~times.converted, True, True)[2]
    place, n = np.unique(scores, return_inverse=True)[1], len(scores)
    wins, pairs = np.zeros((2, W.shape[1]))
    for bit in range(int(rank.max()).bit_length()):
        is_later = (rank >> bit) % 2 == 1
        first, start = times.converted & ~is_later, (rank >> (bit + 1)) * n
        points = np.stack((start - 0.5, start + place, start + n - 0.5))[:, first]
        before, below, through = weight_below(points, (start + place)[is_later], W[is_later])
        wins += np.einsum("ij,ij->j", below - before, W[first])
        pairs += np.einsum("ij,ij->j", through - before, W[first])
    return ratio(wins, pairs)


def log_hazard_ratio(scores: Array, times: FollowUp, W: Array) -> Array:
    """The Cox model's slope, per SD of the score."""
    x = (scores - scores.mean()) / max(scores.std(), 1e-12)
    sd = np.sqrt(np.maximum(mean(x * x, W) - mean(x, W) ** 2, 0))
    return fit_cox(x, times.months, times.converted, W).slope * sd


def censoring_weights(times: FollowUp, table: LifeTable, months: float, W: Array) -> Array:
    """Let the people whose outcome at this time is known stand for those censored before it (IPCW)."""
    known = np.logical_or(*outcomes(times, months))
    return W * known[:, None] / np.maximum(table.followed(np.minimum(times.months, months)), 1e-12)


def horizon_auc(scores: Array, times: FollowUp, months: float, weights: Array) -> Array:
    """The cumulative/dynamic AUC (Uno et al., 2007), from `censoring_weights`."""
    cases, others = outcomes(times, months)
    return auc(scores[others], scores[cases], weights[others], weights[cases])
