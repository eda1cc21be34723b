"""Signs that a segmentation needs a look. A flagged scan is still trained on and scored."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from .checks import TYPICAL_ICV, Array
from .regions import BY_FEATURE, Region

logger = logging.getLogger(__name__)

FLAGS = {
    "implausible": "A region is far thinner, thicker, smaller or larger than age or disease makes it.",
    "small-icv": "The intracranial volume is smaller than the brain in it, so every volume is inflated.",
    "asymmetry": "Left and right differ grossly, as when the segmentation fails on one side.",
    "partial-qc": "ADNI's quality control passed only part of the segmentation.",
}

_THICKNESS_MM = (1.0, 4.2)
_THICKEST_MM = (1.0, 5.0)
_THICKEST = ("entorhinal", "temporalpole", "frontalpole")
# Against the typical share of the ICV. Atrophy shrinks the small structures most, and swells the ventricles.
_LARGE_TISSUE = (0.4, 1.8)
_TISSUE = (0.2, 2.3)
_CALLOSUM = (0.15, 4.0)
_FLUID = (0.0, 20.0)
# The larger side over the smaller.
_LOPSIDED_THICKNESS = 1.6
_LOPSIDED_MEAN_THICKNESS = 1.1
_LOPSIDED_CEREBRUM = 1.2
_LOPSIDED_STRUCTURE = 1.8
_LOPSIDED_SMALL = 2.4


def flag_scans(features: Mapping[str, Array], raw: pd.DataFrame, icv: Array, earlier: list[str]) -> list[str]:
    """Return each scan's flags, joined by ';', with those that its source already gave it.

    `features` are finished. `raw` has each side's own measurement, where the source held them.
    """
    regions = [BY_FEATURE[name] for name in features if name in BY_FEATURE]
    raised = {name: np.zeros(len(icv), dtype=bool) for name in ("implausible", "small-icv", "asymmetry")}
    brain = np.zeros(len(icv))
    thickness = np.zeros((2, len(icv)))
    for region in regions:
        value = features[region.feature]
        sides = [raw[name].to_numpy() for name in region.measures if name in raw]
        low, high = _plausible(region)
        for side in (value, *(side if region.kind == "thickness" else side / icv for side in sides)):
            raised["implausible"] |= (side < low) | (side > high)
        if region.kind == "volume":
            brain += value * len(region.measures)
        if len(sides) == 2 and not region.fluid:
            raised["asymmetry"] |= _lopsided(sides[0], sides[1], _most_lopsided(region))
            if region.kind == "thickness":
                thickness += sides
    if sum(region.kind == "thickness" for region in regions) > 20:
        raised["asymmetry"] |= _lopsided(thickness[0], thickness[1], _LOPSIDED_MEAN_THICKNESS)
    raised["small-icv"] = brain > 1
    return add_flags(earlier, raised)


def add_flags(earlier: list[str], raised: Mapping[str, np.ndarray]) -> list[str]:
    """Add each flag to the scans that its mask marks, unless they carry it already."""
    flags = list(earlier)
    for name, rows in raised.items():
        for row in np.flatnonzero(rows).tolist():
            if name not in flags[row].split(";"):
                flags[row] = f"{flags[row]};{name}".lstrip(";")
    return flags


def note_flags(flags: Iterable[str]) -> None:
    """Tell the user how many scans carry each flag."""
    if counts := Counter(name for joined in flags if joined for name in joined.split(";")):
        logger.warning("Flagged, and kept: %s.", ", ".join(f"{name} ({n:,})" for name, n in counts.items()))


def _plausible(region: Region) -> tuple[float, float]:
    if region.kind == "thickness":
        return _THICKEST_MM if region.name in _THICKEST else _THICKNESS_MM
    if region.fluid:
        low, high = _FLUID
    elif region.name.startswith("CC_"):
        low, high = _CALLOSUM
    else:
        low, high = _LARGE_TISSUE if region.typical > 20_000 else _TISSUE
    return low * region.typical / TYPICAL_ICV, high * region.typical / TYPICAL_ICV


def _most_lopsided(region: Region) -> float:
    if region.kind == "thickness":
        return _LOPSIDED_THICKNESS
    if region.name.startswith("Cerebral"):
        return _LOPSIDED_CEREBRUM
    return _LOPSIDED_STRUCTURE if region.typical > 2000 else _LOPSIDED_SMALL


def _lopsided(left: Array, right: Array, most: float) -> np.ndarray:
    return np.maximum(left, right) > most * np.minimum(left, right)
