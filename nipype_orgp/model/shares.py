"""The correction for head size: log shares of the measured brain, or the paper's division by the ICV."""

from dataclasses import replace

import numpy as np

from ..atlases import FRACTION, MEASURES
from ..gp import Array
from .design import Design, Layout

#: Of a share's training median. It keeps the log of a structure that can be empty finite.
_OFFSET = 0.02


def fit_offsets(design: Design) -> Array:
    """Return e_j for each feature of the scan, and 0 for one that is no share."""
    offsets = np.zeros(design.layout.scan.stop)
    for columns, sides in design.layout.shares:
        rising = _shares(design.X, columns, sides).T.copy()
        rising.sort()  # several times faster than np.median
        median = (rising[:, len(design.X) // 2] + rising[:, (len(design.X) - 1) // 2]) / 2
        # Rounded, since a median is some one person's value.
        offsets[columns] = [float(f"{_OFFSET * one:.2g}") or 1e-6 for one in median.tolist()]
    return offsets


def correct_head_size(design: Design, offsets: Array) -> Array:
    """Return X with each share as log(V_j / T + e_j), where T is its family's total over both sides."""
    layout = design.layout
    if not (layout.shares or layout.areas):
        return design.X
    X = _areas_over_icv(design)
    for columns, sides in layout.shares:
        shares = _shares(X, columns, sides)
        shares += offsets[columns]
        X[:, _run(columns)] = np.log(shares, out=shares)
    return X


def has_icv(design: Design) -> bool:
    """Say whether the shares of most scans could be divided by the ICV instead."""
    units = {design.layout.features[columns[0]].unit for columns, _ in design.layout.shares}
    return units == {FRACTION} or bool(np.isfinite(design.icv).mean() > 0.5)


def over_icv(design: Design, sound: np.ndarray, training: np.ndarray | slice = slice(None)) -> Design:
    """Return the design with its shares divided by the ICV instead.

    A scan whose ICV is missing, or not `sound`, is given the one that is usual for its brain in `training`.
    """
    X = _areas_over_icv(design)
    for columns, sides in design.layout.shares:
        first = design.layout.features[columns[0]]
        power = 0 if first.unit == FRACTION else MEASURES[first.measure].power
        values = X[:, _run(columns)] / design.icv[:, None] ** power
        totals = np.where(sound, values @ sides, np.nan)
        known, unknown = totals[training][np.isfinite(totals[training])], ~np.isfinite(totals)
        values[unknown] = _shares(X[unknown], columns, sides) * (np.median(known) if len(known) else 1)
        X[:, _run(columns)] = values
    return replace(design, X=X, layout=Layout(design.layout.features, head_size=""))


def in_own_units(design: Design) -> Design:
    """Return the design with its shares as measured, in mm3 or mm2, wherever that is known."""
    X = _areas_over_icv(design)
    for columns, _ in design.layout.shares:
        is_fraction = design.layout.features[columns[0]].unit == FRACTION and np.isfinite(design.icv).all()
        X[:, columns] = design.X[:, columns] * (design.icv[:, None] if is_fraction else 1)
    return replace(design, X=X, layout=Layout(design.layout.features, head_size=""))


def _areas_over_icv(design: Design) -> Array:
    """Return a copy of X, with those areas that are no shares divided by the ICV."""
    X = design.X.copy()
    X[:, design.layout.areas] /= design.icv[:, None] ** MEASURES["area"].power
    return X


def _shares(X: Array, columns: np.ndarray, sides: Array) -> Array:
    values = X[:, _run(columns)]
    return values / np.einsum("ij,j->i", values, sides)[:, None]


def _run(columns: np.ndarray) -> np.ndarray | slice:
    """A family's columns are mostly side by side, and a slice of them needs no copy."""
    return slice(columns[0], columns[-1] + 1) if columns[-1] - columns[0] < len(columns) else columns
