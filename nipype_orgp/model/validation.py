"""Whether a model should answer for a scan: refusals, flags, and classes that are withheld."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .. import features
from ..cohort import Cohort
from ..errors import hint, listing
from ..freesurfer.programs import major_version
from ..gp import Array
from .covariates import MIN_CONTROLS
from .sites import unseen_site

if TYPE_CHECKING:
    from .model import Model

logger = logging.getLogger(__name__)

#: The flags under which a scan gets a score, but no class, range or probability.
WITHHELD = {
    "other-program": (
        "The scan was measured by a program that the model has not seen. Its score ranks it among scans from "
        f"that program only. To get classes, adapt the model to {MIN_CONTROLS} or more controls measured "
        "the same way, with `orgp adapt`."
    ),
    "covariate-range": (
        "A covariate, such as age, is far outside the range of the people that the model was trained on, so "
        "the score cannot be compared with theirs. Classes need a model trained on people like this."
    ),
}
FLAGS = {
    **features.FLAGS,
    "outlier": "The scan is unlike the training scans, in a way that its stage does not explain.",
    "other-version": "FreeSurfer's major version is not one that the training scans had.",
    "unadapted": "The scan's site was held out, and had too few controls to be learned from.",
    "missing-block": (
        "The person lacks a block of the model's measurements, such as CSF. Its part in the score is what "
        "their other measurements lead one to expect, so the score is less certain and its interval wider."
    ),
    **WITHHELD,
}

# In training SDs. Advanced disease and failed segmentations stay well inside these; other units do not.
_REFUSE_MEDIAN, _REFUSE_ONE = 8.0, 300.0
# On what is left of each feature once the score has explained its part, and on the score itself.
_OUTLIER_RMS, _OUTLIER_ONE, _OUTLIER_SCORE = 2.0, 8.0, 6.0
# On the mean of that over a batch, beyond its sampling error.
_SHIFTED_RMS = 0.5


def exclude_unscorable(model: Model, cohort: Cohort, *, new_sites: bool = False) -> Cohort:
    """Exclude the scans with a category that the model does not know, or with values in other units."""
    cohort = cohort.without(dict(reversed(list(_unknown_levels(model, cohort, new_sites)))))
    return cohort.without(dict(reversed(list(_other_units(model, cohort)))))


def exclude_extrapolated(model: Model, controls: Cohort) -> Cohort:
    """Exclude those whose covariates cannot be allowed for: the error would be taken for the scanner's."""
    reasons = {
        row: "its {} is far outside the training range, {:.3g} to {:.3g}".format(
            name, *model.ranges[name][:2]
        )
        for name, far in _far_covariates(model, controls).items()
        for row in np.flatnonzero(far).tolist()
    }
    return controls.without(reasons)


def _far_covariates(model: Model, cohort: Cohort) -> dict[str, np.ndarray]:
    numbers = (name for name in model.covariates if name in model.ranges)
    return {name: model.ranges[name].far_outside(cohort.table[name].to_numpy()) for name in numbers}


def _unknown_levels(model: Model, cohort: Cohort, new_sites: bool) -> Iterator[tuple[int, str]]:
    for one in model.variables:
        if one.levels is None or (one.role == "site" and new_sites):
            continue
        text = cohort.note(one.name)
        unknown = text[~text.isin(one.levels)]
        reasons = {
            value: unseen_site(value, one.levels)
            if one.role == "site"
            else (
                f"its {one.column} is {value!r}; the model knows "
                f"{listing(one.levels)}.{hint(value, one.levels)}"
            )
            for value in unknown.unique()
        }
        yield from unknown.map(reasons).items()


def _other_units(model: Model, cohort: Cohort) -> Iterator[tuple[int, str]]:
    distance, layout = np.abs(model.pipeline.transform(model.design(cohort))), model.layout
    for name, known in model.ranges.items():
        values = cohort.table[name].to_numpy()
        rows = np.flatnonzero(np.isfinite(values))
        for row in rows[known.in_other_unit(values[rows], is_covariate=name in model.covariates)].tolist():
            usual = f"{known.low:.3g} to {known.high:.3g}"
            yield row, f"its {name} is {values[row]:.3g}, and {usual} in training; convert it to that unit"
    far = distance.max(axis=1, initial=0) > _REFUSE_ONE
    for number in np.flatnonzero(np.bincount(layout.blocks) >= 5):
        far |= (distance[:, layout.blocks == number] > _REFUSE_MEDIAN).mean(axis=1) > 0.5
    suspects = "the features and covariates" if model.covariates else "the features"
    for row in np.flatnonzero(far).tolist():
        worst = distance[row].argmax()
        away = f"{model.features[worst]} is {distance[row, worst]:,.0f} SDs from the training mean"
        yield row, f"{away}; check that {suspects} are in the training set's units"


def model_flags(model: Model, cohort: Cohort, Z: Array) -> dict[str, np.ndarray]:
    """Mark the scans that are unlike the training scans, by flag."""
    left, f = _unexplained(model, Z)
    rms_limit = _OUTLIER_RMS + 2.5 / np.sqrt(Z.shape[1])  # the mean of a few features is noisier
    versions, programs = model.provenance["freesurfer_versions"], model.provenance["programs"]
    version = cohort.note("freesurfer_version")
    others = [one for one in version.unique() if versions and major_version(one) not in ("", *versions)]
    extra = [model.features[columns[0]] for columns in model.layout.extra.values()]
    return {
        "outlier": (np.sqrt(np.mean(left**2, axis=1)) > rms_limit)
        | (np.abs(left).max(axis=1, initial=0) > _OUTLIER_ONE)
        | (np.abs(f) > _OUTLIER_SCORE * max(model.score_sd, 1e-4)),
        "other-version": version.isin(others).to_numpy(),
        "unadapted": ~cohort.note(model.site or "").isin(model.sites or [""]).to_numpy(),
        "missing-block": cohort.table[extra].isna().to_numpy().any(axis=1),
        "other-program": ~cohort.note("program").isin(["", *programs]).to_numpy() & ("" not in programs),
        "covariate-range": np.any(
            [np.zeros(len(Z), dtype=bool), *_far_covariates(model, cohort).values()], axis=0
        ),
    }


def note_batch(model: Model, cohort: Cohort, Z: Array) -> None:
    """Tell the user what holds for these scans as a whole, and not for any one of them."""
    programs, known = cohort.note("program"), list(filter(None, model.provenance["programs"]))
    if known and (unknown := (programs == "").sum()):
        logger.warning(
            "The sources do not show which program measured %s of the scans. They are taken for %s; if they "
            "are not, adapt the model to them.",
            *(f"{unknown:,}", known[-1]),
        )
    left = _unexplained(model, Z)[0][:, model.layout.scan]
    batches = cohort.note(model.site) if model.site else programs
    for name, rows in batches.groupby(batches).indices.items():
        people = cohort.table["participant_id"].iloc[rows].nunique()
        shift = left[rows].mean(axis=0)
        if people >= MIN_CONTROLS and np.mean(shift**2) - 2 / people > _SHIFTED_RMS**2:
            worst = (f"{model.features[j]} ({shift[j]:+.1f} SD)" for j in np.argsort(-np.abs(shift))[:3])
            logger.warning(
                "As a whole, the scans%s differ from the training set in ways that disease does not explain: "
                "%s. Another scanner or program does that, and biases the classes. Adapt the model to your "
                "controls with `orgp adapt`.",
                *(f" of {name}" if batches.nunique() > 1 and name else "", listing(worst)),
            )


def _unexplained(model: Model, Z: Array) -> tuple[Array, Array]:
    """Return what the score leaves of each feature, in SDs, and the score. Disease counts for little."""
    f = np.einsum("ij,j->i", Z, model.pipeline.posterior.coef)
    sd = np.sqrt(np.maximum(1 - (model.pipeline.loadings * model.score_sd) ** 2, 0.25))
    return (Z - f[:, None] * model.pipeline.loadings) / sd, f
