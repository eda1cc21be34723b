"""Signs that a segmentation needs a look. A flagged scan is still trained on and scored."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..atlases import FRACTION, Feature, atlas_features
from ..readers.measurements import Array
from .checks import ICV_MM3, outside
from .derivation import Derived
from .head_size import against_typical, share_groups

logger = logging.getLogger(__name__)

FLAGS = {
    "implausible": "A region is far thinner, thicker, smaller or larger than age or disease makes it.",
    "small-icv": "The intracranial volume is smaller than the brain in it, so it is wrong.",
    "impossible-icv": (
        "The intracranial volume is that of no head: the registration failed, or the unit is wrong."
    ),
    "units": "The volumes are in proportion, but of no brain's size: they are probably in another unit.",
    "asymmetry": "Left and right differ grossly, as when the segmentation fails on one side.",
    "partial-qc": "The source's quality control passed only part of the segmentation.",
}

#: The larger hemisphere's mean thickness over the smaller's.
_ASYMMETRIC_MEAN_THICKNESS = 1.1
#: A brain's size over the typical one.
_BRAIN = (0.3, 3.0)


def flag_scans(
    derived: Derived, features: Sequence[Feature], sizes: Mapping[Feature, Array], head_size: str
) -> list[str]:
    """Return each scan's flags, joined by ';', with those that its source already gave it."""
    raised = {name: np.zeros(len(derived.icv), dtype=bool) for name in FLAGS}
    for feature, relative in sizes.items():
        raised["implausible"] |= outside(relative, feature.limits.plausible)

    means = list(dict.fromkeys(feature.standard(hemisphere="") for feature in features if feature.atlas))
    pairs = {mean: [derived[side] for side in mean.sides] for mean in means if len(mean.sides) == 2}
    for mean, (left, right) in pairs.items():
        raised["asymmetry"] |= _asymmetric(left, right, mean.limits.asymmetry)
    if len(thicknesses := [sides for mean, sides in pairs.items() if mean.measure == "thickness"]) > 20:
        left, right = np.sum(thicknesses, axis=0)
        raised["asymmetry"] |= _asymmetric(left, right, _ASYMMETRIC_MEAN_THICKNESS)

    if any(mean.measure != "thickness" for mean in means):
        # The paper's model adds up only the volumes that it uses.
        own = [mean.standard(unit=FRACTION) for mean in means if mean.measure == "volume"]
        volumes = own if head_size == "icv" else atlas_features("dk", ["volume"])
        raised["small-icv"] |= sum(np.nan_to_num(derived[one]) * len(one.sides) for one in volumes) > 1
        raised["impossible-icv"] = outside(derived.icv, ICV_MM3)
    for family in share_groups(features, head_size):
        if features[family[0]].unit != "mm2":
            whole, given = (
                np.median(
                    [against_typical(derived, features[one].standard(unit=unit)) for one in family], axis=0
                )
                for unit in ("mm3", FRACTION)
            )
            raised["units"] |= outside(np.where(np.isnan(whole), given, whole), _BRAIN)
    return add_flags(derived.measured.scans["flags"].tolist(), raised)


def add_flags(earlier: list[str], raised: Mapping[str, np.ndarray]) -> list[str]:
    """Add each flag to the scans that its mask marks, unless they carry it already."""
    flags = list(earlier)
    for name, rows in raised.items():
        for row in np.flatnonzero(rows).tolist():
            if name not in flags[row].split(";"):
                flags[row] = f"{flags[row]};{name}".lstrip(";")
    return flags


def has_flag(flags: Iterable[str], *names: str) -> np.ndarray:
    """Mark the scans that carry any of these flags."""
    return np.array(
        [bool(joined) and not set(names).isdisjoint(joined.split(";")) for joined in flags], dtype=bool
    )


def note_flags(flags: Iterable[str]) -> None:
    """Tell the user how many scans carry each flag."""
    if counts := Counter(name for joined in flags if joined for name in joined.split(";")):
        logger.warning("Flagged, and kept: %s.", ", ".join(f"{name} ({n:,})" for name, n in counts.items()))


def _asymmetric(left: Array, right: Array, most: float) -> np.ndarray:
    return np.maximum(left, right) > most * np.minimum(left, right)
