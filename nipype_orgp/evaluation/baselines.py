"""The simpler models that the ordinal GP has to beat, on a fold's own preprocessed features."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..gp import fit_posterior
from . import multinomial
from .metrics import Array

TITLES = {
    "binary_gp": "binary GP on the extreme classes",
    "multinomial": "multinomial logistic regression",
    "hippocampus": "hippocampus alone",
}
#: (training features, their stages, new features) -> class probabilities under equal priors
Classifier = Callable[[Array, Array, Array], Array]

#: The multinomial's C is a prior variance, which does not depend on the sample's size: a subsample finds it.
_TUNING_PEOPLE = 3_000


def hippocampus_columns(features: Sequence[str]) -> list[int]:
    return [column for column, name in enumerate(features) if "hippocampus" in name.casefold()]


def choose_baselines(
    Z: Array, stages: Array, blocks: Array | None, hippocampus: list[int], seed: int
) -> dict[str, Classifier]:
    """Return the baselines that apply to this training set, tuned on it."""
    chosen: dict[str, Classifier] = {}
    if stages.max() > 1:
        chosen["binary_gp"] = partial(_binary_gp, blocks)
    rng = np.random.default_rng(seed)
    rows = sample_per_class(stages, rng.random(len(stages)), _TUNING_PEOPLE / len(stages))
    chosen["multinomial"] = partial(_multinomial, multinomial.tune(Z[rows], stages[rows], rng))
    if hippocampus:
        chosen["hippocampus"] = partial(_ordinal_gp_on, hippocampus)
    return chosen


def ordinal_gp(blocks: Array | None, Z: Array, stages: Array, new: Array) -> tuple[Array, Array]:
    """Fit the ordinal GP, and return the scores and the class probabilities of `new`."""
    posterior = fit_posterior(Z, stages, stages.max() + 1, blocks)
    mean, var = posterior.latent(new)
    return mean, posterior.probabilities(mean, var)


def _ordinal_gp_on(columns: list[int], Z: Array, stages: Array, new: Array) -> Array:
    return ordinal_gp(None, Z[:, columns], stages, new[:, columns])[1]


def _binary_gp(blocks: Array | None, Z: Array, stages: Array, new: Array) -> Array:
    """The classes in between are not trained on, and get no probability."""
    last = stages.max()
    extreme = (stages == 0) | (stages == last)
    P = np.zeros((len(new), last + 1))
    P[:, [0, last]] = ordinal_gp(blocks, Z[extreme], stages[extreme] // last, new)[1]
    return P


def _multinomial(C: float, Z: Array, stages: Array, new: Array) -> Array:
    P = np.exp(multinomial.log_probabilities(C, Z, stages, new)) / np.bincount(stages)
    return P / P.sum(axis=1, keepdims=True)


def sample_per_class(stages: Array, lots: Array, share: float) -> Array:
    """Return the positions of the `share` of each class, rounded up, that drew the lowest `lots`."""
    order = np.argsort(lots)
    members = (order[stages[order] == stage] for stage in np.unique(stages))
    return np.concatenate([rows[: int(np.ceil(share * len(rows)))] for rows in members])
