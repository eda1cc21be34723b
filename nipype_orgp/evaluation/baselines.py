"""The simpler models that the ordinal GP is compared with, on a fold's own preprocessed features."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import sklearn
from scipy.linalg import solve_triangular
from sklearn.linear_model import LogisticRegression

from ..atlases import Feature
from ..gp import solver_of
from ..model import stratified_folds
from ..model.missing import Regression, filled, regress_block
from .metrics import Array

TITLES = {
    "binary_gp": "binary GP on the extreme classes",
    "multinomial": "multinomial logistic regression",
    "hippocampus": "hippocampus alone",
    "icv": "volumes over the ICV, as in the paper",
}
#: These take volumes over the ICV wherever there is one. As a share of a shrinking brain, the hippocampus
#: would be a weaker rival than it really is.
OVER_ICV = ("hippocampus", "icv")
#: (training features, their stages, new features) -> class probabilities under equal priors
Classifier = Callable[[Array, Array, Array], Array]

#: The multinomial's C is a prior variance, which does not depend on the sample's size: a subsample finds it.
_MAX_TUNING_ROWS = 3_000
_C_GRID = np.logspace(-3.5, 1.5, 11)
#: The search starts at C = 0.03, which suits standardised MRI features.
_C_START = 4
#: Of the GP's log evidence. It leaves a probability within about 0.001, far inside any metric's interval.
_TOLERANCE = 1e-4


def hippocampus_columns(features: Sequence[Feature]) -> list[int]:
    """Any other column of the scan is taken at its word, as a table's `hippocampus_mm3` is."""
    named = (one.region or one.name if one.of_scan else "" for one in features)
    return [column for column, name in enumerate(named) if "hippocampus" in name.casefold()]


def choose_baselines(
    Z: Array,
    stages: Array,
    blocks: Array | None,
    hippocampus: list[int],
    seed: int,
    *,
    icv: bool = False,
    people: Array | None = None,
) -> dict[str, Classifier]:
    """Return the baselines that apply to this training set, tuned on it.

    Rows with one number in `people` stay together.
    """
    chosen: dict[str, Classifier] = {}
    if stages.max() > 1:
        chosen["binary_gp"] = partial(_binary_gp, blocks)
    rng = np.random.default_rng(seed)
    people = np.arange(len(stages)) if people is None else np.unique(people, return_inverse=True)[1]
    rows = sample_per_class(stages, people, _MAX_TUNING_ROWS / len(stages), rng)
    C = tune_multinomial(filled(Z, _regressions(blocks, Z, stages, Z))[rows], stages[rows], rng, people[rows])
    chosen["multinomial"] = partial(_without_gaps, blocks, partial(_multinomial, C))
    if hippocampus:
        chosen["hippocampus"] = partial(_ordinal_gp_on, hippocampus, None)
    if icv:
        chosen["icv"] = partial(_ordinal_gp_on, slice(None), blocks)
    return chosen


def on_columns(columns: Array, blocks: Array) -> Classifier:
    """Return the ordinal GP on some columns, which keep the priors that `blocks` gives them."""
    return partial(_ordinal_gp_on, columns, np.unique(blocks[columns], return_inverse=True)[1])


def ordinal_gp(blocks: Array | None, Z: Array, stages: Array, new: Array) -> tuple[Array, Array]:
    """Fit the ordinal GP, and return the scores and the class probabilities of `new`."""
    regressions = _regressions(blocks, Z, stages, new)
    posterior = solver_of(filled(Z, regressions), blocks).fit(stages, stages.max() + 1, _TOLERANCE)
    mean, var = posterior.latent(filled(new, regressions))
    for one in regressions:
        var += np.isnan(new[:, one.columns[0]]) * one.variance(posterior.coef[one.columns])
    return mean, posterior.probabilities(mean, var)


def _regressions(blocks: Array | None, Z: Array, stages: Array, new: Array) -> list[Regression]:
    """Each model expects a missing block from its own features: one without the MRI must not see it there."""
    if blocks is None or not np.isnan(Z.max() + new.max(initial=0)):
        return []
    gaps = np.isnan(Z).any(axis=0)
    return [
        regress_block(Z, stages, np.flatnonzero(blocks == block), np.flatnonzero(~gaps & (blocks != block)))
        for block in np.unique(blocks[gaps | np.isnan(new).any(axis=0)])
    ]


def _without_gaps(blocks: Array | None, classify: Classifier, Z: Array, stages: Array, new: Array) -> Array:
    regressions = _regressions(blocks, Z, stages, new)
    return classify(filled(Z, regressions), stages, filled(new, regressions))


def _ordinal_gp_on(
    columns: Array | list[int] | slice, blocks: Array | None, Z: Array, stages: Array, new: Array
) -> Array:
    return ordinal_gp(blocks, Z[:, columns], stages, new[:, columns])[1]


def _binary_gp(blocks: Array | None, Z: Array, stages: Array, new: Array) -> Array:
    """The classes in between are not trained on, and get no probability."""
    last = stages.max()
    extreme = (stages == 0) | (stages == last)
    P = np.zeros((len(new), last + 1))
    P[:, [0, last]] = ordinal_gp(blocks, Z[extreme], stages[extreme] // last, new)[1]
    return P


def _multinomial(C: float, Z: Array, stages: Array, new: Array) -> Array:
    (Z, new), model = _in_span(Z, new), _logistic_regression()
    if np.bincount(stages).min() > _MAX_TUNING_ROWS // 3:  # Newton's first steps need only some of the rows
        some = np.argsort(stages, kind="stable")[::8]
        _fit_predict(model, C, Z[some], stages[some], Z[:1])
    P = _fit_predict(model, C, Z, stages, new) / np.bincount(stages)
    return P / P.sum(axis=1, keepdims=True)


def tune_multinomial(Z: Array, stages: Array, rng: np.random.Generator, people: Array | None = None) -> float:
    """Return the C with the least log loss over three inner folds, going downhill along the grid."""
    Z = _in_span(Z, Z[:0])[0]
    people = np.arange(len(stages)) if people is None else people
    numbers, splits = stratified_folds(stages, 3, rng, people), []
    for number in range(3):
        # Those who are the last of their class stay in training.
        needed = people[~np.isin(stages, stages[numbers != number])]
        if (held := (numbers == number) & ~np.isin(people, needed)).any():
            splits.append((held, _logistic_regression()))

    @cache
    def loss(index: int) -> float:
        total = 0.0
        for held, model in splits:
            P = _fit_predict(model, _C_GRID[index], Z[~held], stages[~held], Z[held])
            total -= np.log(P[np.arange(len(P)), stages[held]] + np.finfo(float).tiny).sum()
        return total

    best = _C_START
    for step in (1, -1):
        while 0 <= best + step < len(_C_GRID) and loss(best) > loss(best + step):
            best += step
    return _C_GRID[best]


def _in_span(Z: Array, new: Array) -> tuple[Array, Array]:
    """Rotate wide features onto as many axes as Z has rows. A ridge fit has no weight outside them."""
    if Z.shape[1] <= len(Z):
        return Z, new
    gram = Z @ Z.T
    gram[np.diag_indices(len(Z))] += 1e-10 * gram.trace() + 1e-30  # centring costs it one rank
    L = np.linalg.cholesky(gram)
    return L, solve_triangular(L, Z @ new.T, lower=True).T


def _logistic_regression() -> LogisticRegression:
    return LogisticRegression(solver="newton-cg", warm_start=True)


def _fit_predict(model: LogisticRegression, C: float, Z: Array, stages: Array, new: Array) -> Array:
    # An evaluation makes hundreds of fits, so each is in single precision and stops early.
    # A weaker penalty leaves a flatter optimum, which needs a smaller gradient.
    model.tol = np.clip(4e-5 / C, 3e-5, 1e-3)
    if hasattr(model, "alpha"):  # scikit-learn 1.10 deprecates C
        model.alpha = 1 / float(C)
    else:
        model.C = float(C)  # before 1.9, a NumPy scalar would raise the weights to double precision
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return model.fit(Z.astype(np.float32), stages).predict_proba(new)


def sample_per_class(stages: Array, people: Array, share: float, rng: np.random.Generator) -> Array:
    """Return all the rows of a random `share` of each class's people, rounded up.

    One seed gives a person the same random key in any subset of the rows, and the lowest keys are taken.
    """
    keys = rng.random(people.max() + 1)
    taken = np.zeros(len(keys), dtype=bool)
    for stage in range(stages.max() + 1):
        members = np.flatnonzero(np.bincount(people[stages == stage]))
        taken[members[np.argsort(keys[members])[: int(np.ceil(share * len(members)))]]] = True
    return np.flatnonzero(taken[people])
