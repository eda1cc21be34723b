"""Fit a model to keep: the pipeline, its activation pattern and its reference scores."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import scipy

from .. import __version__
from ..cohort import Cohort, described
from ..errors import InputError, listing
from ..features import has_flag
from ..freesurfer.programs import major_version
from ..gp import Array, better_order
from ..limits import FEWEST_PEOPLE
from .design import Design
from .model import Model
from .pipeline import fit_adjustment, fit_pipeline, slopes_on
from .ranges import Range
from .reference import score_quantiles
from .shares import has_icv, in_own_units, over_icv

logger = logging.getLogger(__name__)


def fit_cohort(cohort: Cohort, *, seed: int = 0) -> Model:
    """Train on everyone in `cohort` who has a stage. `seed` draws the folds of the reference scores."""
    cohort = cohort.take(cohort.stages >= 0)
    if empty := [name for stage, name in enumerate(cohort.classes) if stage not in cohort.stages]:
        raise InputError(f"The training set has nobody in {listing(empty)}. Leave it out of --order.")
    # A predictor's levels are features, which every fold must share.
    variables = tuple(
        one if one.block and one.levels else described(one, cohort.table) for one in cohort.variables
    )
    design = Design.of(cohort, variables=variables)
    pipeline = fit_pipeline(design)
    f = pipeline.transform(design) @ pipeline.posterior.coef
    pattern, pattern_of = _pattern(cohort, design, f) if design.layout.shares else (pipeline.loadings, "")
    numbers = [one.name for one in variables if one.levels is None]
    numbers += [one.name for one in cohort.feature_types if one.of_scan and not one.atlas]
    return Model(
        classes=cohort.classes,
        layout=design.layout,
        variables=variables,
        ranges={name: Range.of(cohort.table[name].to_numpy()) for name in numbers},
        pipeline=pipeline,
        pattern=pattern,
        pattern_of=pattern_of,
        score_sd=float(f.std()),
        quantiles=score_quantiles(design, f + pipeline.posterior.weights[-1], seed),
        provenance=_provenance(cohort, seed),
    )


def note_fit(model: Model, cohort: Cohort) -> None:
    """Tell the user what they should know of a model that was trained on `cohort`."""
    cohort = cohort.take(cohort.stages >= 0)
    controls = cohort.table[cohort.stages == 0]
    for one in model.variables:
        counts = (cohort.table if one.role == "site" else controls)[one.name].value_counts()
        few = listing(counts.index[counts < FEWEST_PEOPLE])
        if one.role == "covariate" and len(counts) < 2:
            logger.warning(
                "Everyone in %s has the same %s, so nothing is removed for it.", model.classes[0], one.name
            )
        elif one.role != "feature" and one.levels and few:
            who = "people" if one.role == "site" else "controls"
            logger.warning(
                "Fewer than %d %s have %s = %s, so nothing is removed for that.",
                FEWEST_PEOPLE,
                who,
                one.name,
                few,
            )
    if not model.has_signal:
        logger.warning(
            "No signal: the features explain %s no better than chance, so the model's scores and maps mean "
            "nothing. Check that the labels belong to these scans.",
            cohort.label,
        )
    if (better := better_order(model.pipeline.transform(model.design(cohort)), cohort.stages)) is not None:
        logger.warning(
            "The features contradict the order %s: they fit %s, or its reverse, far better. Check --order.",
            *(" < ".join(model.classes), " < ".join(model.classes[stage] for stage in better)),
        )


def _pattern(cohort: Cohort, design: Design, f: Array) -> tuple[Array, str]:
    """A spared region's share rises as the rest shrinks, so the pattern is of the measurements themselves."""
    sound = ~has_flag(cohort.note("flags"), "small-icv", "impossible-icv")
    sound &= np.isfinite(design.icv) | np.isnan(design.icv).all()
    if has_icv(design) and sound.mean() > 0.25:
        measured, name = over_icv(design, sound), "icv"
    else:
        measured, name, sound = in_own_units(design), "mm3", np.ones(len(f), dtype=bool)
    X = fit_adjustment(measured)[-1][sound]
    sd = X.std(axis=0)
    return slopes_on(f[sound], X) / np.where(sd > 1e-10 * np.abs(X.mean(axis=0)), sd, np.inf), name


def _provenance(cohort: Cohort, seed: int) -> dict[str, Any]:
    programs = cohort.note("program")
    return {
        "versions": {"nipype-orgp": __version__} | {lib.__name__: lib.__version__ for lib in (np, scipy, pd)},
        "freesurfer_versions": sorted(
            set(map(major_version, cohort.note("freesurfer_version").unique())) - {""}
        ),
        # "" stands for any program, if that of most training scans is not known.
        "programs": sorted(set(programs.unique()) - ({""} if (programs == "").mean() <= 0.5 else set())),
        "atlas": next((one.atlas for one in cohort.feature_types if one.is_cortical), ""),
        "label": cohort.label,
        "class_values": {name: list(values) for name, values in cohort.class_values.items()},
        "seed": seed,
        "simulated": bool(cohort.simulated),
        "adapted_sites": {},
        "card": "",
    }
