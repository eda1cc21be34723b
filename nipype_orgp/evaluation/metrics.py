"""The metrics, each for many weightings of the same held-out rows at once.

`W` is (rows, weightings): a column of ones gives the plain metric, and a column of counts gives that
of a resample. A metric with nobody to measure it on is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: A metric's place in metrics.json, such as ("contrasts", "all", "auc"), and its value per weighting.
Metrics = dict[tuple[str, ...], Array]


def contrast_classes(n_classes: int, split: int) -> dict[str, tuple[list[int], list[int]]]:
    """Return the control-like and the disease-like classes of the three contrasts."""
    return {
        "all": (list(range(split)), list(range(split, n_classes))),
        "extremes": ([0], [n_classes - 1]),
        "boundary": ([split - 1], [split]),
    }


def among(stages: Array, classes: list[int]) -> Array:
    """Mark the stages that are in a run of neighbouring classes."""
    return (classes[0] <= stages) & (stages <= classes[-1])


def ordinal_metrics(stages: Array, P: Array, W: Array) -> Metrics:
    """Measure the class probabilities `P` over all the classes that `stages` holds."""
    predicted = P.argmax(axis=1)
    loss = -np.log(np.maximum(P[np.arange(len(P)), stages], np.finfo(float).eps))
    return {
        ("ordinal", "balanced_accuracy"): class_mean(predicted == stages, stages, W),
        ("ordinal", "mae"): mean(np.abs(predicted - stages), W),
        ("ordinal", "log_loss"): mean(loss, W),
        ("ordinal", "balanced_log_loss"): class_mean(loss, stages, W),
    }


def contrast_metrics(stages: Array, P: Array, split: int, W: Array) -> Metrics:
    """Measure one prediction, reduced to its side of `split`, on the people of each contrast."""
    predicted, risk = sides(P, split)
    found: Metrics = {}
    for name, (low, high) in contrast_classes(P.shape[1], split).items():
        negative, positive = among(stages, low), among(stages, high)
        sensitivity, specificity = mean(predicted, W, positive), mean(~predicted, W, negative)
        found["contrasts", name, "sensitivity"] = sensitivity
        found["contrasts", name, "specificity"] = specificity
        found["contrasts", name, "balanced_accuracy"] = (sensitivity + specificity) / 2
        found["contrasts", name, "auc"] = auc(risk[negative], risk[positive], W[negative], W[positive])
    return found


def sides(P: Array, split: int) -> tuple[Array, Array]:
    """Return whether the predicted class is disease-like, and the summed probability of those classes."""
    return P.argmax(axis=1) >= split, P[:, split:].sum(axis=1)


def brier(stages: Array, P: Array, split: int, W: Array) -> Array:
    """The squared error of the disease-like probability, with classes weighted equally."""
    return class_mean((sides(P, split)[1] - (stages >= split)) ** 2, stages, W)


def bias(stages: Array, P: Array, split: int, W: Array) -> Array:
    """The mean disease-like probability less the truth. At equal class priors, it needs every class."""
    gap = class_mean(sides(P, split)[1] - (stages >= split), stages, W)
    return gap if len(np.unique(stages)) == P.shape[1] else gap * np.nan


def confusion(true: Array, predicted: Array, size: int) -> Array:
    """Count each pair of codes; rows are true."""
    return np.bincount(true * size + predicted, minlength=size * size).reshape(size, size)


def mean(values: Array, W: Array, rows: Array | None = None) -> Array:
    """The weighted mean of `values`, over the marked `rows`."""
    counted = np.ones(len(values)) if rows is None else rows.astype(float)
    return ratio((values * counted) @ W, counted @ W)


def class_mean(values: Array, stages: Array, W: Array) -> Array:
    """The mean over classes of each class's weighted mean."""
    member = (np.flatnonzero(np.bincount(stages))[:, None] == stages).astype(float)
    return ratio(ratio((member * values) @ W, member @ W).sum(axis=0), len(member))


def auc(negative: Array, positive: Array, W_negative: Array, W_positive: Array) -> Array:
    """P(a positive scores above a negative), with ties as a half."""
    order = np.argsort(positive)  # sorted points are found several times faster
    wins = np.einsum("ij,ij->j", weight_below(positive[order], negative, W_negative), W_positive[order])
    return ratio(wins, W_negative.sum(axis=0) * W_positive.sum(axis=0))


def spearman(x: Array, y: Array, W: Array) -> Array:
    """The correlation of the ranks, with ties at their mean rank."""
    a, b = (weight_below(values, values, W) - W.sum(axis=0) / 2 for values in (x, y))
    return ratio((W * a * b).sum(axis=0), np.sqrt((W * a * a).sum(axis=0) * (W * b * b).sum(axis=0)))


def weight_below(points: Array, values: Array, W: Array) -> Array:
    """For each point, the weight of the values below it plus half the weight of those equal to it."""
    order = np.argsort(values)
    running = np.zeros((len(values) + 1, W.shape[1]))
    np.cumsum(W[order], axis=0, out=running[1:])
    rising = values[order]
    below, up_to = (np.searchsorted(rising, points, side) for side in ("left", "right"))
    return (running[below] + running[up_to]) / 2


def ratio(top: Array, bottom: Array | int) -> Array:
    with np.errstate(invalid="ignore"):
        return top / bottom
