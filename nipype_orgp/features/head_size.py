"""Which features are shares of their own total, so that the ICV drops out, and which need the ICV."""

import logging
from collections.abc import Sequence

import numpy as np

from ..atlases import FRACTION, MEASURES, TYPICAL_ICV, Feature, load_atlas
from ..errors import InputError
from ..readers.measurements import Array
from .derivation import Derived

logger = logging.getLogger(__name__)

_NO_ICV = (
    "Volumes need the intracranial volume (ICV or eTIV), which is not in {}. "
    "They can do without it only under "
    "--head-size brain, and if the cerebral cortex and white matter are among them."
)


def _families(features: Sequence[Feature]) -> list[list[int]]:
    """The positions of the features that grow with the head, by measure."""
    families: dict[str, list[int]] = {}
    for position, feature in enumerate(features):
        if feature.is_standard and MEASURES[feature.measure].power:
            families.setdefault(feature.measure, []).append(position)
    return list(families.values())


def share_groups(features: Sequence[Feature], head_size: str) -> list[list[int]]:
    """Return the positions of each family of features whose total stands for the size of the head."""

    def covers(family: list[int]) -> bool:
        atlas, regions = load_atlas(features[family[0]].atlas), {features[one].region for one in family}
        return regions.issuperset(atlas.bulk) if atlas.bulk else 2 * len(regions) >= len(atlas.regions)

    return list(filter(covers, _families(features))) if head_size == "brain" else []


def needs_icv(features: Sequence[Feature], head_size: str) -> list[Feature]:
    """Return the features that allow for head size through the ICV."""
    shares = share_groups(features, head_size)
    return [features[one] for family in _families(features) if family not in shares for one in family]


def choose_units(derived: Derived, features: Sequence[Feature], head_size: str) -> list[Feature]:
    """Give volumes as fractions of the ICV, or in mm3 where more scans can then be used."""
    features, shares = list(features), share_groups(features, head_size)
    for family in _families(features):
        if features[family[0]].unit == "mm2":
            continue
        fractions, whole = (
            sum(np.isfinite(derived[features[one].standard(unit=unit)]).sum() for one in family)
            for unit in (FRACTION, "mm3")
        )
        unit = "mm3" if whole > fractions and (family in shares or not fractions) else FRACTION
        if unit == "mm3" and features[family[0]].unit != unit:
            logger.info("Not every scan has an intracranial volume, so volumes are in mm3.")
        for one in family:
            features[one] = features[one].standard(unit=unit)._replace(block=features[one].block)
    if head_size == "icv":
        require_icv(features, head_size, derived.measured.where)
    return features


def require_icv(features: Sequence[Feature], head_size: str, where: str) -> None:
    """Refuse volumes that nothing can correct for head size."""
    if any(feature.unit == "mm3" for feature in needs_icv(features, head_size)):
        raise InputError(_NO_ICV.format(where))


def against_typical(derived: Derived, feature: Feature) -> Array:
    """Return a feature as multiples of its region's typical size; a thickness stays in mm."""
    return derived[feature] / (feature.typical / TYPICAL_ICV if feature.unit == FRACTION else feature.typical)


def relative_sizes(derived: Derived, features: Sequence[Feature], head_size: str) -> dict[Feature, Array]:
    """Return each known feature and each of its sides on the scale of its `limits`.

    Volumes that will be shares are held against the scan's other volumes, since its ICV may be wrong.
    """
    scales: dict[int, Array] = {}
    for family in share_groups(features, head_size):
        if features[family[0]].unit != "mm2":
            median = np.median([against_typical(derived, features[one]) for one in family], axis=0)
            scales |= dict.fromkeys(family, median)
    return {
        one: against_typical(derived, one) / scales.get(position, 1)
        for position, feature in enumerate(features)
        if feature.atlas
        for one in (*feature.sides, feature.standard())
    }
