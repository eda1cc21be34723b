"""Multinomial logistic regression with a ridge penalty: the baseline that ignores the classes' order.

It minimises scikit-learn's objective, and the tests hold it to `LogisticRegression`. An evaluation fits it
hundreds of times, which took that class longer than everything else together.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..model import stratified_folds
from .metrics import Array

_C_GRID = np.logspace(-3.5, 1.5, 11)


def log_probabilities(C: float, Z: Array, stages: Array, new: Array) -> Array:
    """Return log P(class) for `new`, from the B and b that minimise

    -sum_i log softmax(z_i B + b)[y_i] + |B|^2 / 2C
    """
    n_classes = stages.max() + 1
    Y = np.arange(n_classes)[:, None] == stages
    # Along the principal axes, each scaled by its rough curvature, L-BFGS needs only a few steps.
    if len(Z) >= Z.shape[1]:
        spread, axes = np.linalg.eigh(Z.T @ Z)
    else:
        axes, singular, _ = np.linalg.svd(Z.T, full_matrices=False)
        spread = singular**2
    penalty = np.r_[np.full(len(spread), 1 / C), 0]
    scale = 1 / np.sqrt(np.r_[spread, len(Z)] / (2 * n_classes) + penalty)
    X, X_new = (np.column_stack((rows @ axes, np.ones(len(rows)))) * scale for rows in (Z, new))
    penalty *= scale**2

    def objective(flat: Array) -> tuple[float, Array]:
        B = flat.reshape(n_classes, -1)
        F = B @ X.T
        F -= F.max(axis=0)
        total = (odds := np.exp(F)).sum(axis=0)
        loss = np.log(total).sum() - (F * Y).sum() + (penalty * B * B).sum() / 2
        return loss, ((odds / total - Y) @ X + penalty * B).ravel()

    best = minimize(objective, np.zeros(n_classes * len(scale)), jac=True, method="L-BFGS-B", tol=1e-8)
    return log_softmax(X_new @ best.x.reshape(n_classes, -1).T, axis=1)


def tune(Z: Array, stages: Array, rng: np.random.Generator) -> float:
    """Return the C with the least log loss over three inner folds, going up the grid until it rises."""
    # A class of one stays in training throughout.
    numbers = np.where(np.bincount(stages)[stages] > 1, stratified_folds(stages, 3, rng), -1)
    splits = [numbers == number for number in np.unique(numbers[numbers >= 0])]
    best, least = 1.0, np.inf
    for C in _C_GRID:
        loss = 0.0
        for held in splits:
            log_P = log_probabilities(C, Z[~held], stages[~held], Z[held])
            loss -= log_P[np.arange(len(log_P)), stages[held]].sum()
        if loss >= least:
            break
        best, least = C, loss
    return best
