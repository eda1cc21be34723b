"""The fitted steps from features to a score: head size, sites, covariates, scaling and the GP."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..cohort import PREDICTORS
from ..errors import InputError
from ..gp import SAMPLE, Array, Posterior, compact, rotate, standardise_and_fit
from ..limits import FEWEST_PEOPLE
from .covariates import Controls, control_slopes, describe_controls, rare_cells
from .design import Design
from .missing import Regression, StandIn, direction, filled, known_parts, regress_block
from .shares import correct_head_size, fit_offsets
from .sites import Harmoniser, fit_harmoniser

#: The fewest people that a block is learned from, when the others lack it.
MIN_WITH_BLOCK = 10


class Scoring(NamedTuple):
    """The score's posterior, the class probabilities, and the standardised features that gave them."""

    mean: Array
    variance: Array
    P: Array
    Z: Array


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
    #: For each extra block that may be missing.
    stand_ins: dict[str, StandIn]

    def harmonised(self, design: Design) -> Array:
        """Return the features, corrected for head size and site."""
        return _harmonised(correct_head_size(design, self.offsets), design, self.harmoniser)

    def standardised(self, design: Design) -> Array:
        """Return the standardised features, with NaN for a missing block."""
        Z = _without_covariates(self.harmonised(design), design, self.slopes) - self.mean
        Z *= self.inv_scale
        return Z

    def transform(self, design: Design) -> Array:
        """Return the standardised features, with no gaps. A row depends on no other row, and on no label."""
        Z = self.standardised(design)
        for block, rows in design.lacking().items():
            if rows.any():
                columns, (slopes, intercept, *_) = design.layout.extra[block], self.stand_ins[block]
                expected = np.einsum("ij,j->i", np.nan_to_num(Z[rows]), slopes) + intercept
                Z[np.ix_(rows, columns)] = np.outer(expected, direction(self.posterior.coef[columns]))
        return Z

    def missing_variance(self, design: Design) -> Array:
        """Return what each scan's missing blocks add to the variance of its score."""
        variance = np.zeros(len(design.X))
        for block, rows in design.lacking().items():
            if rows.any():
                weights = self.posterior.coef[design.layout.extra[block]]
                variance[rows] += weights @ weights * self.stand_ins[block].variance
        return variance

    def score(self, design: Design, prevalence: Array | None = None) -> Scoring:
        """Score the scans, by default under equal class priors."""
        mean, variance = self.posterior.latent(Z := self.transform(design))
        variance += self.missing_variance(design)
        P = self.posterior.probabilities(mean, variance, prevalence)
        for block, rows in design.lacking().items():
            if block in self.stand_ins:
                P *= self.stand_ins[block].balance[rows.astype(int)]
                P /= P.sum(axis=1, keepdims=True)
        return Scoring(mean, variance, P, Z)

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
    offsets, harmoniser, slopes, X, regressions = _fit_features(design)
    controls = describe_controls(X[:, layout.scan], stages, slopes[:, layout.scan])
    mean, inv_scale, exact = standardise_and_fit(
        X, stages, int(stages.max()) + 1, layout.priors, layout.pairs
    )
    rows = slice(None, None, 1 + len(X) // SAMPLE)
    posterior = compact(exact, (X[rows] - mean) * inv_scale, stages[rows], layout.pairs)
    f, counts = X @ (posterior.coef * inv_scale), posterior.class_counts
    means = np.where(counts >= FEWEST_PEOPLE, np.bincount(stages, f) / counts, np.nan)
    gaps = np.r_[0, means[1:] - means[0]]
    stand_ins = {name: StandIn.of(one, posterior, mean, inv_scale) for name, one in regressions.items()}
    loadings = slopes_on(f, X) * inv_scale
    pipeline = Pipeline(
        offsets, harmoniser, slopes, controls, mean, inv_scale, posterior, loadings, gaps, stand_ins
    )
    for block, lacks in design.lacking().items():
        if lacks.any():
            stand_ins[block] = stand_ins[block]._replace(balance=_balance(pipeline, design, block))
    return pipeline


def fit_and_score(design: Design, new: Design) -> Array:
    """Return the scores that `fit_pipeline(design)` gives `new`, and spare the work of their variances."""
    layout, stages = design.layout, design.stages
    offsets, harmoniser, slopes, X, regressions = _fit_features(design)
    mean, inv_scale, exact = standardise_and_fit(
        X, stages, int(stages.max()) + 1, layout.priors, layout.pairs
    )
    if new is not design:
        X = _without_covariates(_harmonised(correct_head_size(new, offsets), new, harmoniser), new, slopes)
        X = filled(X, list(regressions.values()))
    weights = rotate(exact.weights, layout.pairs)
    return np.einsum("ij,j->i", X - mean, weights[:-1] * inv_scale) + weights[-1]


def _fit_features(design: Design) -> tuple[Array, Harmoniser | None, Array, Array, dict[str, Regression]]:
    """Return what `fit_adjustment` does, with no missing blocks, and the regressions that filled them."""
    for block, lacks in design.lacking().items():
        if lacks.any() and (count := np.count_nonzero(~lacks)) < MIN_WITH_BLOCK:
            raise InputError(
                f"Only {count} of the training set have {block}, and it needs {MIN_WITH_BLOCK}. Check the "
                f"IDs and visits in its table, or leave out --extra {block}."
            )
    offsets, harmoniser, slopes, X = fit_adjustment(design)
    optional = design.layout.extra if design.may_lack else {}
    regressions = {
        name: regress_block(X, design.stages, columns, design.layout.required)
        for name, columns in optional.items()
    }
    return offsets, harmoniser, slopes, filled(X, list(regressions.values())), regressions


def _balance(pipeline: Pipeline, design: Design, block: str) -> Array:
    """Return the factors that make the probabilities average to the class shares, with and without a block.

    Where some class lacks it more often, the fit alone would lean towards that class.
    """
    counts, having = pipeline.posterior.class_counts, design.take(~design.lacking()[block])
    shares, X = counts / counts.sum(), design.X.copy()
    X[:, design.layout.extra[block]] = np.nan
    balance = np.ones((2, len(counts)))
    for row, people in enumerate((having, replace(design, X=X))):
        if (own := np.bincount(people.stages, minlength=len(counts))).min() >= FEWEST_PEOPLE:
            balance[row] = shares / ((shares / own)[people.stages] @ pipeline.score(people, shares).P)
    return balance


def slopes_on(f: Array, X: Array) -> Array:
    """Return cov(x_j, f) / var(f). For a score shrunk to nothing, that is only rounding error."""
    f = f - f.mean()
    return f @ X / (f @ f) if f.std() > 1e-4 else np.zeros(X.shape[1])


def fit_adjustment(design: Design) -> tuple[Array, Harmoniser | None, Array, Array]:
    """Fit the corrections for head size, site and covariates. Return them, and the corrected features."""
    offsets = fit_offsets(design)
    X = correct_head_size(design, offsets)
    # The mean and weight of a category that a handful of people have would describe those people.
    parts = list(known_parts(X, design.layout.blocks)) if design.layout.extra else [(slice(None),) * 2]
    for rows, columns in parts if design.layout.untyped.any() else ():
        rare = design.layout.untyped[columns] & rare_cells(X[rows][:, columns]).any(axis=0)
        if rare.any():
            X = X.copy()
            X[:, np.arange(X.shape[1])[columns][rare]] *= 0
    harmoniser = None if design.sites is None else fit_harmoniser(X[:, design.layout.scan], design)
    X = _harmonised(X, design, harmoniser)
    slopes = np.zeros((design.covariates.shape[1], X.shape[1]))
    for rows, columns in parts if len(slopes) else ():
        try:
            slopes[:, columns] = control_slopes(X[rows][:, columns], design.take(rows))
        except InputError as error:
            if isinstance(rows, slice):
                raise
            block = design.layout.features[np.arange(X.shape[1])[columns][0]].block
            raise InputError(f"Among the people who have {block}: {error}") from None
    # A predictor that is also a covariate would be removed entirely.
    for column, feature in enumerate(design.layout.features if len(slopes) else ()):
        if feature.block == PREDICTORS and (X[:, [column]] == design.covariates).all(axis=0).any():
            slopes[:, column] = 0
    return offsets, harmoniser, slopes, _without_covariates(X, design, slopes)


def _harmonised(X: Array, design: Design, harmoniser: Harmoniser | None) -> Array:
    if harmoniser is None:
        return X
    scan = design.layout.scan
    return np.hstack((harmoniser.transform(X[:, scan], design), X[:, scan.stop :]))


def _without_covariates(X: Array, design: Design, slopes: Array) -> Array:
    return X - design.covariates @ slopes if len(slopes) else X
