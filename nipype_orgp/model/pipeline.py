"""The fitted steps from features to a score: head size, sites, covariates, scaling and the GP."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors import InputError
from ..gp import SAMPLE, Array, Posterior, compact, standardise_and_fit
from ..limits import FEWEST_PEOPLE
from .covariates import Controls, control_slopes, describe_controls, rare_cells
from .design import Design
from .shares import correct_head_size, fit_offsets
from .sites import Harmoniser, fit_harmoniser


@dataclass(frozen=True)
class Pipeline:
    """z = (harmonised x - covariates @ slopes - mean) * inv_scale, and the posterior over z."""

    offsets: Array  # (m,)
    harmoniser: Harmoniser | None
    slopes: Array  # (c, d)
    controls: Controls
    mean: Array  # (d,)
    inv_scale: Array  # (d,)
    posterior: Posterior
    #: cov(z, f) / var(f) over the training set.
    loadings: Array
    #: How far each class's mean score lies above the first's; NaN for a class too small to be described.
    class_gaps: Array

    def harmonised(self, design: Design) -> Array:
        """Return the features, corrected for head size and site."""
        return _harmonised(correct_head_size(design, self.offsets), design, self.harmoniser)

    def transform(self, design: Design) -> Array:
        """Return the standardised features. A row depends on no other row, and on no label."""
        return (
            _without_covariates(self.harmonised(design), design, self.slopes) - self.mean
        ) * self.inv_scale

    def score(self, design: Design) -> tuple[Array, Array, Array]:
        """Return the score's mean and variance, and the class probabilities under equal priors."""
        mean, variance = self.posterior.latent(self.transform(design))
        return mean, variance, self.posterior.probabilities(mean, variance)

    def adapted(self, design: Design, stage: int = 0) -> Self:
        """Learn the sites of these people, who are all at `stage`. Nothing else changes."""
        scan = design.layout.scan
        if np.isnan(gap := self.class_gaps[stage]):
            raise InputError(
                f"The model was trained on too few people to adapt from {design.classes[stage]}."
            )
        offset = gap * self.loadings[scan] / np.where(self.inv_scale[scan] > 0, self.inv_scale[scan], np.inf)
        X = correct_head_size(design, self.offsets)[:, scan]
        harmoniser = self.harmoniser or Harmoniser.without_sites(X.mean(axis=0))
        target = self.controls._replace(mean=self.controls.mean + offset)
        return replace(self, harmoniser=harmoniser.adapted(X, design, target))


def fit_pipeline(design: Design) -> Pipeline:
    """Fit every step on `design`, in which everyone has a stage and every stage has someone."""
    layout, stages = design.layout, design.stages
    offsets, harmoniser, slopes, X = fit_adjustment(design)
    controls = describe_controls(X[:, layout.scan], stages, slopes[:, layout.scan])
    mean, inv_scale, exact = standardise_and_fit(
        X, stages, int(stages.max()) + 1, layout.priors, layout.pairs
    )
    rows = slice(None, None, 1 + len(X) // SAMPLE)
    posterior = compact(exact, (X[rows] - mean) * inv_scale, stages[rows], layout.pairs)
    f, counts = X @ (posterior.coef * inv_scale), posterior.class_counts
    means = np.where(counts >= FEWEST_PEOPLE, np.bincount(stages, f) / counts, np.nan)
    gaps = np.r_[0, means[1:] - means[0]]
    return Pipeline(
        offsets, harmoniser, slopes, controls, mean, inv_scale, posterior, slopes_on(f, X) * inv_scale, gaps
    )


def slopes_on(f: Array, X: Array) -> Array:
    """Return cov(x_j, f) / var(f). For a score shrunk to nothing, that is only rounding error."""
    f = f - f.mean()
    return f @ X / (f @ f) if f.std() > 1e-4 else np.zeros(X.shape[1])


def fit_adjustment(design: Design) -> tuple[Array, Harmoniser | None, Array, Array]:
    """Fit the corrections for head size, site and covariates. Return them, and the corrected features."""
    offsets = fit_offsets(design)
    X = correct_head_size(design, offsets)
    # The mean and weight of a category that a handful of people have would describe those people.
    if (untyped := design.layout.untyped) and (rare := rare_cells(X[:, untyped]).any(axis=0)).any():
        X = X.copy()
        X[:, np.array(untyped)[rare]] = 0
    harmoniser = None if design.sites is None else fit_harmoniser(X[:, design.layout.scan], design)
    X = _harmonised(X, design, harmoniser)
    slopes = control_slopes(X, design)
    return offsets, harmoniser, slopes, _without_covariates(X, design, slopes)


def _harmonised(X: Array, design: Design, harmoniser: Harmoniser | None) -> Array:
    if harmoniser is None:
        return X
    scan = design.layout.scan
    return np.hstack((harmoniser.transform(X[:, scan], design), X[:, scan.stop :]))


def _without_covariates(X: Array, design: Design, slopes: Array) -> Array:
    return X - design.covariates @ slopes if len(slopes) else X
