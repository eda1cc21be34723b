"""Each class's out-of-fold scores, and the range of classes that they give a new score."""

from contextlib import suppress

import numpy as np
from scipy.special import ndtri

from ..errors import InputError
from ..gp import Array, Indices
from ..limits import FEWEST_PEOPLE
from .design import Design
from .pipeline import fit_and_score

QUANTILES = np.arange(1, 100) / 100
_FOLDS, _FOLDS_IF_LARGE = 10, 2


def stratified_folds(
    stages: Indices, n_folds: int, rng: np.random.Generator, people: Indices | None = None
) -> Indices:
    """Deal each stage's subjects, shuffled, round the folds. Return each row's fold.

    Rows with one number in `people` go where the first of them does.
    """
    if people is not None:
        _, first, person = np.unique(people, return_index=True, return_inverse=True)
        return stratified_folds(stages[first], n_folds, rng)[person]
    shuffled = rng.permutation(len(stages))
    folds = np.empty(len(stages), dtype=np.intp)
    folds[shuffled[np.argsort(stages[shuffled], kind="stable")]] = np.arange(len(stages)) % n_folds
    return folds


def score_quantiles(design: Design, scores: Array) -> Array:
    """Return the QUANTILES of each class's out-of-fold scores, shape (classes, 99); NaN for a tiny class."""
    by_class = (scores[design.stages == stage] for stage in range(len(design.classes)))
    return np.array([_smoothed_quantiles(own) for own in by_class])


def _smoothed_quantiles(scores: Array) -> Array:
    """Join the means of runs of FEWEST_PEOPLE scores on a normal plot, so that no one's own score shows."""
    n = len(scores)
    if n < FEWEST_PEOPLE:
        return np.full(len(QUANTILES), np.nan)
    # The k-th of n scores is the k / (n + 1) quantile, so that a new score falls below it that often.
    points = np.stack((ndtri(np.arange(1, n + 1) / (n + 1)), np.sort(scores)))
    x, y = np.transpose(
        [run.mean(axis=1) for run in np.array_split(points, min(n // FEWEST_PEOPLE, 200), axis=1)]
    )
    wanted = ndtri(QUANTILES)
    return np.interp(wanted, x, y) + (wanted - wanted.clip(x[0], x[-1])) * points[1].std() / points[0].std()


def class_range(
    scores: Array, predicted: Indices, quantiles: Array, counts: Indices, margin: Array | float = 0
) -> tuple[Indices, Indices]:
    """Return the first and last of the predicted class and those whose central 90% holds each score.

    The 90% is one-sided for the classes at either end. A score counts as inside if it is within its `margin`.
    """
    percentile = np.column_stack((np.full(len(counts), np.nan), quantiles))
    low = np.r_[-np.inf, percentile[1:-1, 5], percentile[-1, 10]]
    high = np.r_[percentile[0, 90], percentile[1:-1, 95], np.inf]
    # n scores cannot place a tail smaller than 1 / (n + 1), so a smaller class is never ruled out.
    too_few = counts < np.r_[9, np.full(len(counts) - 2, 19), 9]
    inside = (((scores + margin)[:, None] >= low) & ((scores - margin)[:, None] <= high)) | too_few
    inside[np.arange(len(scores)), predicted] = True
    return inside.argmax(axis=1), len(counts) - 1 - inside[:, ::-1].argmax(axis=1)


def probable_range(P: Array) -> tuple[Indices, Indices]:
    """Return the ends of the shortest run of classes that has the most probable one and 90% of `P`.

    Of runs that are equally short, it is the most probable.

    >>> [int(end[0]) for end in probable_range(np.array([[0.07, 0.6, 0.32, 0.01]]))]
    [1, 2]
    """
    low, high = np.triu_indices(P.shape[1])
    below, predicted = np.c_[np.zeros(len(P)), P.cumsum(axis=1)], P.argmax(axis=1)[:, None]
    mass = below[:, high + 1] - below[:, low]
    fits = (mass >= 0.9) & (low <= predicted) & (predicted <= high)
    best = np.where(fits, high - low - mass, np.inf).argmin(axis=1)
    return low[best], high[best]


def out_of_fold_scores(design: Design, seed: int, fallback: Array) -> Array:
    """Score each subject without them. Someone whom a class or a site cannot spare keeps `fallback`."""
    n_folds = _FOLDS_IF_LARGE if design.is_large and design.sites is None else _FOLDS
    folds = stratified_folds(design.stages, n_folds, np.random.default_rng(seed), design.people)
    scores = fallback.copy()
    for fold in range(n_folds):
        held = folds == fold
        held &= np.isin(design.stages, design.stages[~held])
        if design.sites is not None:
            held &= np.isin(design.sites, design.sites[~held])
        if held.any():
            with suppress(InputError):  # without this fold, sites or covariates cannot be estimated
                scores[held] = fit_and_score(design.take(~held), design.take(held))
    return scores
