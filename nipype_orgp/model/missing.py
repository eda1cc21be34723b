"""People who lack a whole block of features, such as CSF.

Their block is taken at what their other features lead one to expect, and the score's variance grows by what
that leaves unknown. No feature says who lacks it, and the expectation is the same for every class.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..gp import Array, Indices, Posterior, inverse_sd
from ..limits import FEWEST_PEOPLE

_MAX_ROWS = 5_000
#: Ridge penalties, per standardised feature.
_PENALTIES = np.logspace(-1.5, 3, 10)


class Regression(NamedTuple):
    """One block's ridge regression on other features. It describes individuals, so it is never saved."""

    columns: Indices
    #: X[:, columns] ~ (X - centre) @ slopes + mean
    centre: Array  # (d,)
    slopes: Array  # (d, columns)
    mean: Array
    #: Leave-one-out residuals, scaled so that their squares add up to a variance.
    residuals: Array

    def expected(self, X: Array) -> Array:
        return np.nan_to_num(X - self.centre) @ self.slopes + self.mean

    def variance(self, weights: Array) -> float:
        """Return that of the block's weighted sum, about its expectation."""
        return float(np.sum((self.residuals @ weights) ** 2))


class StandIn(NamedTuple):
    """What a saved model keeps of a `Regression`: the block along the direction of its weights alone."""

    #: That coordinate's expectation is z @ slopes + intercept.
    slopes: Array
    intercept: float
    variance: float
    #: Factors for the class probabilities of those who have the block, and of those who lack it.
    balance: Array  # (2, classes)

    @classmethod
    def of(cls, regression: Regression, posterior: Posterior, mean: Array, inv_scale: Array) -> "StandIn":
        columns = regression.columns
        along = direction(posterior.coef[columns]) * inv_scale[columns]
        slopes = regression.slopes @ along / np.where(inv_scale > 0, inv_scale, np.inf)
        intercept = (regression.expected(mean) - mean[columns]) @ along
        return cls(
            slopes, float(intercept), regression.variance(along), np.ones((2, len(posterior.class_counts)))
        )


def direction(weights: Array) -> Array:
    return weights / max(float(np.linalg.norm(weights)), 1e-300)


def regress_block(X: Array, stages: Indices, columns: Indices, given: Indices) -> Regression:
    """Regress these columns on the `given` ones, over the people who have them.

    Those people are weighted to the classes' shares of everyone. Otherwise, if mostly patients had a lumbar
    puncture, lacking one would stand for a patient's values.
    """
    rows = np.flatnonzero(np.isfinite(X[:, columns[0]]))
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    centre, slopes = np.zeros(X.shape[1]), np.zeros((X.shape[1], len(columns)))
    if len(rows) < 2:
        return Regression(
            columns, centre, slopes, X[rows][:, columns].sum(axis=0), np.empty((0, len(columns)))
        )
    # No one stands for a whole class, or the saved model would describe them.
    weights = (
        np.bincount(stages)[stages[rows]] / np.maximum(np.bincount(stages[rows]), FEWEST_PEOPLE)[stages[rows]]
    )
    weights /= weights.sum()
    centre[given], mean = weights @ X[rows][:, given], weights @ X[rows][:, columns]
    root = np.sqrt(weights)[:, None]
    A, Y = root * (X[rows][:, given] - centre[given]), root * (X[rows][:, columns] - mean)
    inv_scale = inverse_sd(np.linalg.norm(A, axis=0), centre[given])
    importance = inverse_sd(np.linalg.norm(Y, axis=0), mean)
    U, s, Vt = np.linalg.svd(A * inv_scale, full_matrices=False)
    coordinates = U.T @ Y

    def held_out(penalty: float) -> Array:
        kept = s**2 / (s**2 + penalty)
        return (Y - U @ (kept[:, None] * coordinates)) / np.maximum(1 - weights - U**2 @ kept, 1e-9)[:, None]

    penalties = _PENALTIES * max(len(given), 1) / len(rows)
    penalty = min(penalties, key=lambda one: np.sum((held_out(one) * importance) ** 2))
    slopes[given] = inv_scale[:, None] * (Vt.T * (s / (s**2 + penalty))) @ coordinates
    return Regression(columns, centre, slopes, mean, held_out(penalty))


def filled(X: Array, regressions: Sequence[Regression]) -> Array:
    """Return X with each block that a row lacks at its expectation."""
    full = X.copy() if regressions else X
    for one in regressions:
        rows = np.flatnonzero(np.isnan(X[:, one.columns[0]]))
        full[np.ix_(rows, one.columns)] = one.expected(X[rows])
    return full


def known_parts(X: Array, blocks: Indices) -> Iterator[tuple[np.ndarray | slice, np.ndarray | slice]]:
    """Yield the rows and columns of X's parts without gaps: the complete blocks, and then each other one."""
    gaps = np.isnan(X.sum(axis=0))
    yield slice(None), ~gaps if gaps.any() else slice(None)
    for block in np.unique(blocks[gaps]):
        yield np.isfinite(X[:, np.argmax(blocks == block)]), blocks == block
