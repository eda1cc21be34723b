"""Fit a model to keep: the pipeline, its activation pattern and its reference scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from .. import __version__
from ..errors import InputError, listing
from .design import Columns
from .model import Model
from .pipeline import fit_pipeline
from .reference import score_quantiles
from .screening import atlas_of, major_versions

if TYPE_CHECKING:
    from ..cohort import Cohort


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
    return Model(
        classes=tuple(cohort.classes),
        columns=columns,
        pipeline=pipeline,
        # Where the prior has shrunk the score to nothing, a slope on it is one rounding error over another.
        pattern=f @ Z / (f @ f) if f.std() > 1e-4 else np.zeros(Z.shape[1]),
        score_sd=float(f.std()),
        quantiles=score_quantiles(design, f + pipeline.posterior.weights[-1], seed),
        provenance=_provenance(cohort, seed),
    )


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
