"""Whether the features contradict the order given for the classes."""

import numpy as np
from scipy.special import gammaln, stdtrit

from .likelihood import Array, Indices
from .training import standardise_and_fit

#: The level of the one-sided t-tests for a pair of classes out of order, over all pairs (Bonferroni).
_ALPHA = 0.005
#: The log odds by which another order must win, with prior odds of one over the number of orders.
_MIN_LOG_ODDS = 4.0


def better_order(X: Array, stages: Indices, inv_scale: Array | float = 1.0) -> Indices | None:
    """Return an order of the stages that fits plainly better than 0, 1, 2 ..., or None.

    A screen of O(n d) looks for classes that are out of order along the main axis of the class means. Only
    then is the GP fitted under both orders, and their evidence compared. Features cannot tell an order from
    its reverse, so neither a reversed order nor any order of two classes is ever reported.

    Parameters
    ----------
    X : (n, d)
        The standardised features, or raw ones with `inv_scale`.
    stages : (n,)
        Each row's stage from 0. Every stage must occur.
    inv_scale : (d,)
        One over each feature's SD. It spares a standardised copy of `X`.

    Returns
    -------
    The stages in the better order, in the direction closer to the given one; or None.

    Examples
    --------
    >>> stages = np.repeat([0, 2, 1], 20)
    >>> better_order(np.linspace(-1.7, 1.7, 60)[:, None], stages).tolist()
    [0, 2, 1]
    """
    counts = np.bincount(stages)
    n, n_classes = len(stages), len(counts)
    if n_classes < 3 or n < 2 * n_classes:
        return None
    scores = _cross_fitted_scores(X, stages, n_classes, inv_scale)
    means = np.bincount(stages, scores) / counts
    residuals = scores - means[stages]
    variance = residuals @ residuals / (n - n_classes) * (1 / counts + 1 / counts[:, None])
    critical = stdtrit(n - n_classes, 1 - 2 * _ALPHA / (n_classes * (n_classes - 1)))
    rises = means - means[:, None] > critical * np.sqrt(variance)  # from the row's class to the column's
    earlier, later = np.nonzero(rises)
    if not ((earlier < later).any() and (earlier > later).any()):
        return None

    order = np.argsort(means)
    if order @ np.arange(n_classes) < order[::-1] @ np.arange(n_classes):
        order = order[::-1]
    given, other = (standardise_and_fit(X, y, n_classes)[2] for y in (stages, np.argsort(order)[stages]))
    log_odds = other.log_evidence - given.log_evidence - (gammaln(n_classes + 1) - np.log(2))
    return order if log_odds > _MIN_LOG_ODDS else None


def _cross_fitted_scores(X: Array, stages: Indices, n_classes: int, inv_scale: Array | float) -> Array:
    """Project the even rows on the first principal axis of the odd rows' class means, and the reverse.

    An axis found on the same rows would separate the classes even if the features were noise.
    """
    rows = np.arange(len(X))
    half = rows & 1
    member = np.zeros((2, n_classes, len(X)))
    member[half, stages, rows] = 1
    counts = member.sum(axis=2, keepdims=True)
    sums = (member.reshape(-1, len(X)) @ X).reshape(2, n_classes, -1)
    centres = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    between = (sums - counts * centres) * inv_scale / np.sqrt(np.maximum(counts, 1))
    axes = (np.linalg.eigh(between @ between.mT)[1].mT[:, -1:] @ between)[:, 0]
    axes[1] *= np.copysign(1, axes[0] @ axes[1])
    axes *= inv_scale
    scores = np.empty(len(X))
    for own in (0, 1):
        scores[own::2] = X[own::2] @ axes[1 - own] - centres[own, 0] @ axes[1 - own]
    return scores
