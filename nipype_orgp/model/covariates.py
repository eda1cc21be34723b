"""The covariates' effects, and what a control looks like once they are allowed for."""

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..gp import Array, Indices, varies
from ..limits import FEWEST_PEOPLE
from .design import Design

#: The fewest controls that give a usable SD, and so the fewest that a new scanner is learned from.
MIN_CONTROLS = 10


class Controls(NamedTuple):
    """A training control's m features of the scan, corrected for head size and site."""

    mean: Array  # (m,), at covariates of 0
    slopes: Array  # (c, m)
    sd: Array  # (m,)

    def expected(self, covariates: Array) -> Array:
        return self.mean + covariates @ self.slopes


def control_slopes(X: Array, design: Design) -> Array:
    """Regress on the controls alone: among patients, age and disease go together."""
    if not design.covariates.shape[1]:
        return np.empty((0, X.shape[1]))
    controls = np.flatnonzero(design.stages == 0)
    # The slope of a level that a handful of controls have would be their scans, so it gets none.
    while len(controls) and (rare := rare_cells(design.covariates[controls]).any(axis=1)).any():
        controls = controls[~rare]
    centred = design.covariates[controls] - design.covariates[controls].sum(axis=0) / max(len(controls), 1)
    terms = (
        np.linalg.matrix_rank(centred / np.maximum(np.abs(centred).max(axis=0), 1e-9)) if len(controls) else 0
    )
    if len(controls) < (needed := max(terms + 3, FEWEST_PEOPLE)):
        raise InputError(
            f"The covariates need {needed} people or more in the first class, {design.classes[0]}, to be "
            f"estimated from, and the training set has only {len(controls)}. Add controls, "
            "or use fewer --covariates."
        )
    return least_squares(centred, X[controls] - X[controls[0]])


def rare_cells(values: Array) -> np.ndarray:
    """Mark the cells that differ from the rest of their column, where fewer than FEWEST_PEOPLE do."""
    # If so few differ, most of the first rows have the common value.
    first = np.sort(values[: 2 * FEWEST_PEOPLE - 1], axis=0)
    differs = values != first[len(first) // 2]
    return differs & (differs.sum(axis=0) < min(FEWEST_PEOPLE, len(values) / 2))


def describe_controls(adjusted: Array, stages: Indices, slopes: Array) -> Controls:
    """Summarise the first class of `adjusted`, the features less the covariates' `slopes`."""
    controls = adjusted[stages == 0]
    if len(controls) >= MIN_CONTROLS:
        mean, sd = controls.mean(axis=0), controls.std(axis=0, ddof=1)
    else:  # everyone stands in, along a straight line through the stages
        centred = (stages - stages.mean())[:, None]
        left = adjusted - stages[:, None] * least_squares(centred, adjusted)
        mean, sd = left.mean(axis=0), left.std(axis=0, ddof=1)
    return Controls(mean, slopes, sd * varies(sd, mean))


def least_squares(centred: Array, Y: Array) -> Array:
    """Return the slopes of Y on centred terms of any units. A term that does not vary gets 0."""
    norms = np.linalg.norm(centred, axis=0)
    inv_norms = 1 / np.where(norms > 1e-9, norms, np.inf)
    return inv_norms[:, None] * (np.linalg.pinv(centred * inv_norms, rcond=1e-9) @ Y)
