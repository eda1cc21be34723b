"""Values that cannot be real. They make a scan invalid; anything milder is in flags.py."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import Exclusion
from .regions import BY_FEATURE, ICV, MAY_BE_EMPTY, Region

Array = NDArray[np.float64]
#: A row's position, and what is wrong with it.
Fault = tuple[int, str]

THICKNESS_MM = (0.5, 6.0)
ICV_MM3 = (500e3, 3000e3)
TYPICAL_ICV = 1500e3
# No segmentation, however bad, misses a structure's size by these factors. Another unit does.
_SMALLEST, _LARGEST, _LARGEST_FLUID = 1 / 200, 20, 50


def icv_faults(icv: Array) -> Iterator[Fault]:
    for row in _outside(icv, *ICV_MM3):
        yield (
            row,
            (
                f"its intracranial volume is {icv[row] / 1000:.4g} cm3; check the Talairach registration, "
                "and that volumes are in mm3"
            ),
        )


def thickness_faults(thickness: Array, name: str) -> Iterator[Fault]:
    for row in _outside(thickness, *THICKNESS_MM):
        value = thickness[row]
        cause = "; this looks like a surface area, or another unit" if value > 20 else ""
        yield row, f"{name} has no thickness" if value == 0 else f"{name} cannot be {value:g} mm thick{cause}"


def volume_faults(fraction: Array, name: str, region: Region) -> Iterator[Fault]:
    """Check a volume that is given as a fraction of the ICV."""
    typical = region.typical / TYPICAL_ICV
    low = 0 if region is MAY_BE_EMPTY else typical * _SMALLEST
    high = min(1, typical * (_LARGEST_FLUID if region.fluid else _LARGEST))
    for row in _outside(fraction, low, high):
        value = fraction[row]
        wrong = f"{name} cannot be {value:.3g} of the intracranial volume (about {typical:.2g} is usual)"
        yield row, f"{name} has no volume" if value == 0 else f"{wrong}; check the units"


def feature_faults(values: Array, region: Region) -> Iterator[Fault]:
    """Check a finished feature."""
    if region.kind == "thickness":
        return thickness_faults(values, region.name)
    return volume_faults(values, region.name, region)


def impossible(frame: pd.DataFrame) -> list[Exclusion]:
    """Return the rows of a table of features that hold a missing or impossible value, with the first reason.

    Only columns named as the paper's features are judged. IDs come from `participant_id`, or the index.
    """
    reasons: dict[int, str] = {}
    regions = [BY_FEATURE[name] for name in frame.columns if name in BY_FEATURE]
    if ICV in frame and any(region.kind == "volume" for region in regions):
        reasons.update(icv_faults(pd.to_numeric(frame[ICV], errors="coerce").to_numpy(float)))
    for region in regions:
        values = pd.to_numeric(frame[region.feature], errors="coerce").to_numpy(float)
        for row, reason in feature_faults(values, region):
            reasons.setdefault(row, reason)
        for row in np.flatnonzero(np.isnan(values)).tolist():
            reasons.setdefault(row, f"{region.name} has no {region.kind}")
    if not reasons:
        return []
    levels = {name: frame.index.get_level_values(name) for name in frame.index.names if name}
    ids = list(frame.get("participant_id", levels.get("participant_id", frame.index)))
    sessions = list(frame.get("session_id", levels.get("session_id", [""] * len(frame))))
    return [Exclusion(str(ids[row]), reasons[row], str(sessions[row])) for row in sorted(reasons)]


def _outside(values: Array, low: float, high: float) -> list[int]:
    """The rows that hold a number, and one beyond the limits."""
    return np.flatnonzero((values < low) | (values > high)).tolist()
