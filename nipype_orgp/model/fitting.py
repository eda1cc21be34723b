"""Fit a model to keep: the pipeline, its activation pattern and its reference scores."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from .. import __version__
from ..errors import InputError, listing
from ..gp import Array, Indices
from .design import Columns, Design
from .model import QUANTILES, Model
from .pipeline import fit_pipeline
from .screening import atlas_of, major_versions

if TYPE_CHECKING:
    from ..cohort import Cohort

_REFERENCE_FOLDS = 10


def stratified_folds(stages: Indices, n_folds: int, rng: np.random.Generator) -> Indices:
    """Deal each stage's subjects, shuffled, round the folds. Return each subject's fold."""
    shuffled = rng.permutation(len(stages))
    folds = np.empty(len(stages), dtype=np.intp)
    folds[shuffled[np.argsort(stages[shuffled], kind="stable")]] = np.arange(len(stages)) % n_folds
    return folds


def fit_model(cohort: Cohort, *, seed: int = 0) -> Model:
    """Train on everyone in `cohort` who has a stage. `seed` draws the folds of the reference scores."""
    cohort = cohort.take(cohort.stages >= 0)
    if empty := [name for stage, name in enumerate(cohort.classes) if stage not in cohort.stages]:
        raise InputError(f"The training set has nobody in {listing(empty)}. Leave it out of --order.")
    columns = Columns.of(cohort)
    design = columns.design(cohort.table, cohort.stages, cohort.classes)
    pipeline = fit_pipeline(design)

    Z = pipeline.transform(design)
    f = Z @ pipeline.posterior.coef
    held_out = _out_of_fold_scores(design, seed, fallback=f + pipeline.posterior.weights[-1])
    # The k-th of n scores is the k / (n + 1) quantile, so that a new score falls below it that often.
    reference = [
        np.quantile(held_out[design.stages == stage], QUANTILES, method="weibull")
        for stage in range(len(cohort.classes))
    ]
    return Model(
        classes=tuple(cohort.classes),
        columns=columns,
        pipeline=pipeline,
        # Where the prior has shrunk the score to nothing, a slope on it is one rounding error over another.
        pattern=f @ Z / (f @ f) if f.std() > 1e-4 else np.zeros(Z.shape[1]),
        score_sd=float(f.std()),
        quantiles=np.array(reference),
        provenance=_provenance(cohort, seed),
    )


def _out_of_fold_scores(design: Design, seed: int, fallback: Array) -> Array:
    """Score each subject without them. Someone whom a class or a site cannot spare keeps `fallback`."""
    folds = stratified_folds(design.stages, _REFERENCE_FOLDS, np.random.default_rng(seed))
    scores = fallback.copy()
    for fold in range(_REFERENCE_FOLDS):
        held = folds == fold
        held &= np.isin(design.stages, design.stages[~held])
        if design.sites is not None:
            held &= np.isin(design.sites, design.sites[~held])
        if held.any():
            with suppress(InputError):  # without this fold, sites or covariates cannot be estimated
                scores[held] = fit_pipeline(design.take(~held)).score(design.take(held))[0]
    return scores


def _provenance(cohort: Cohort, seed: int) -> dict[str, Any]:
    return {
        "versions": {"nipype-orgp": __version__} | {lib.__name__: lib.__version__ for lib in (np, scipy, pd)},
        "freesurfer_versions": sorted(set(major_versions(cohort.table)) - {""}),
        "atlas": atlas_of(cohort.table),
        "label": cohort.label,
        "seed": seed,
        "simulated": bool(cohort.simulated),
        "adapted_sites": {},
    }
