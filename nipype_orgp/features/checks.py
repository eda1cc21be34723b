"""Values that are missing or cannot be real. They make a scan unusable; anything milder is in flags.py."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..atlases import FRACTION, ICV, MEASURES, TYPICAL_ICV, Feature, load_atlas
from ..freesurfer.sessions import ScanName
from ..readers import KEYS
from ..readers.measurements import Array
from .choice import scans_by_atlas
from .derivation import Derived
from .head_size import needs_icv

#: A row's position, and what is wrong with it.
Fault = tuple[int, str]

ICV_MM3 = (500e3, 3000e3)


def find_faults(
    derived: Derived,
    features: Sequence[Feature],
    sizes: Mapping[Feature, Array],
    small_icv: np.ndarray,
    head_size: str,
) -> dict[int, str]:
    """Return, by row, the first reason why each unusable scan is so. `sizes` are the `relative_sizes`."""
    noted = derived.measured.scans["fault"].to_numpy()
    reasons = {row: noted[row] for row in np.flatnonzero(noted != "").tolist()}
    if divided := needs_icv(features, head_size):
        for row in np.flatnonzero(outside(derived.icv, ICV_MM3)).tolist():
            size = f"its intracranial volume is {derived.icv[row] / 1000:.4g} cm3"
            reasons.setdefault(row, f"{size}; check the Talairach registration, and that volumes are in mm3")
        # The paper's model only flags these.
        for row in np.flatnonzero(small_icv & (head_size != "icv")).tolist():
            reasons.setdefault(
                row, "its intracranial volume is smaller than its brain; check the Talairach registration"
            )
    for row, reason in (*_gaps(derived, features, set(reasons)), *_impossible(derived, sizes)):
        reasons.setdefault(row, reason)
    if any(feature.unit == "mm2" for feature in divided):
        for row in np.flatnonzero(np.isnan(derived.icv)).tolist():
            reasons.setdefault(row, "it has no intracranial volume")
    return reasons


def outside(values: Array, bounds: Sequence[float]) -> np.ndarray:
    """Mark the rows that hold a number, and one beyond the bounds."""
    return (values < bounds[0]) | (values > bounds[1])


def _impossible(derived: Derived, sizes: Mapping[Feature, Array]) -> Iterator[Fault]:
    for feature, relative in sizes.items():
        for row in np.flatnonzero(outside(relative, feature.limits.possible)).tolist():
            value = derived[feature][row]
            if feature.measure == "thickness":
                cause = "; this looks like a surface area, or another unit" if value > 20 else ""
                yield row, f"{feature.place} cannot be {value:g} mm thick{cause}"
            else:
                is_fraction = feature.unit == FRACTION
                unit = "of the intracranial volume" if is_fraction else feature.unit
                usual = value / relative[row] if relative[row] else feature.typical / TYPICAL_ICV**is_fraction
                yield (
                    row,
                    f"{feature.place} cannot be {value:.3g} {unit} (about {usual:.2g} is usual); "
                    "check the units",
                )


def _gaps(derived: Derived, features: Sequence[Feature], skip: set[int]) -> Iterator[Fault]:
    """Name the first measurement that each scan lacks, with the cause if its source gave one."""
    gaps = np.array([~np.isfinite(derived[feature]) for feature in features])
    rows = [row for row in np.flatnonzero(gaps.any(axis=0)).tolist() if row not in skip]
    atlases = scans_by_atlas(derived) if rows else {}
    for row, scan in zip(rows, derived.measured.scans[KEYS].to_numpy()[rows], strict=True):
        first, count = features[int(gaps[:, row].argmax())], gaps[:, row].sum()
        more = f" ({count} features are missing)" if count > 1 else ""
        sides = [side for side in first.sides if not derived.has(side)[row]]
        lacking = {one.standard(unit="") for one in (*sides, first)} if sides else {ICV}
        causes = derived.measured.gaps.get(ScanName(*scan), ())
        stated = (
            why
            for some, why in causes
            if any(one in lacking or one.standard(unit="") in lacking for one in some)
        )
        theirs = [name for name, has in atlases.items() if has[row]]
        if first.is_cortical and theirs and first.atlas not in theirs:
            yield (
                row,
                f"its cortex is in the {load_atlas(theirs[0]).title} atlas, "
                f"not {load_atlas(first.atlas).title}",
            )
        elif cause := next(stated, ""):
            yield row, cause
        elif not first.atlas:
            yield row, f"it has no number for {first.name}{more}"
        elif not sides:
            yield row, "it has no intracranial volume"
        else:
            yield (
                row,
                f"{(sides[0] if len(sides) == 1 else first).place} has no "
                f"{MEASURES[first.measure].suffix}{more}",
            )
