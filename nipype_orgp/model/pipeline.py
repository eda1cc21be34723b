"""The fitted steps from features to a score: sites, covariates, scaling and the GP."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors import InputError
from ..gp import Array, Posterior, standardise_and_fit
from .design import Design
from .sites import Harmoniser, fit_harmoniser, least_squares


@dataclass(frozen=True)
class Pipeline:
    """z = (harmonised x - covariates @ slopes - mean) * gain, and the posterior over z."""

    harmoniser: Harmoniser | None
    slopes: Array  # (c, d)
    mean: Array  # (d,)
    gain: Array  # (d,)
    posterior: Posterior

    @property
    def sites(self) -> tuple[str, ...]:
        return () if self.harmoniser is None else self.harmoniser.names

    def transform(self, design: Design) -> Array:
        """Return the standardised features. A row depends on no other row, and on no label."""
        X = _without_covariates(_harmonised(design, self.harmoniser), design, self.slopes)
        return (X - self.mean) * self.gain

    def score(self, design: Design) -> tuple[Array, Array, Array]:
        """Return the score's mean and variance, and the class probabilities under equal priors."""
        mean, variance = self.posterior.latent(self.transform(design))
        return mean, variance, self.posterior.probabilities(mean, variance)

    def adapted(self, controls: Design) -> Self:
        """Learn the unseen sites of these controls. Nothing else changes."""
        assert self.harmoniser is not None
        return replace(self, harmoniser=self.harmoniser.adapted(controls))


def fit_pipeline(design: Design) -> Pipeline:
    """Fit every step on `design`, in which everyone has a stage and every stage has someone."""
    harmoniser = None if design.sites is None else fit_harmoniser(design)
    X = _harmonised(design, harmoniser)
    slopes = _control_slopes(X, design)
    X = _without_covariates(X, design, slopes)
    n_classes = int(design.stages.max()) + 1
    return Pipeline(harmoniser, slopes, *standardise_and_fit(X, design.stages, n_classes, design.blocks))


def _harmonised(design: Design, harmoniser: Harmoniser | None) -> Array:
    if harmoniser is None:
        return design.X
    X = design.X.copy()
    X[:, design.mri] = harmoniser.transform(design)
    return X


def _without_covariates(X: Array, design: Design, slopes: Array) -> Array:
    return X - design.covariates @ slopes if len(slopes) else X


def _control_slopes(X: Array, design: Design) -> Array:
    """Regress on the controls alone: among patients, age and disease go together."""
    terms = design.covariates.shape[1]
    if not terms:
        return np.empty((0, X.shape[1]))
    controls = design.stages == 0
    if controls.sum() < terms + 3:
        raise InputError(
            f"The covariates have {terms} terms, but the training set has only {controls.sum()} in its first "
            f"class, {design.classes[0]}, to estimate them from. Add controls, or use fewer --covariates."
        )
    covariates, features = design.covariates[controls], X[controls]
    return least_squares(covariates - covariates.mean(axis=0), features - features[0])
