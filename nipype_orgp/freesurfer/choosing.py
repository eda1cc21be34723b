"""Which features `--features` means for these sources, and whether the sources have them at all."""

import logging
from collections.abc import Sequence

import numpy as np

from .. import limits
from ..errors import InputError, hint, listing
from .checks import Array
from .deriving import Measurements
from .from_tables import AS_IS
from .regions import BY_FEATURE, ICV, NOT_IN_DKT, PAPER_FEATURES, REGIONS
from .spellings import SPARE_ICV

logger = logging.getLogger(__name__)

_SETS = {
    "paper": PAPER_FEATURES,
    "volumes": tuple(region.feature for region in REGIONS if region.kind == "volume"),
    "thickness": tuple(region.feature for region in REGIONS if region.kind == "thickness"),
}


def choose_features(
    measured: Measurements, wanted: str | Sequence[str], rows_of: list[np.ndarray]
) -> tuple[dict[str, Array], list[str]]:
    """Return the chosen features by name, and those of the paper's that `available` did not find.

    `rows_of` gives each source's scans.
    """
    where = measured.batch.where
    if wanted not in ("available", "all"):
        names = _SETS[wanted] if isinstance(wanted, str) else wanted
        _require(measured, names, for_model=not isinstance(wanted, str))
        return {name: measured.feature(name) for name in names}, []

    paper = {name: measured.feature(name) for name in PAPER_FEATURES}
    has = np.array([~np.isnan(values) for values in paper.values()])
    # A source whose scans are all broken says nothing about which features there are.
    per_source = [found for rows in rows_of if (found := has[:, rows].any(axis=1)).any()]
    shared = np.all(per_source, axis=0) if per_source else np.zeros(len(paper), dtype=bool)
    chosen = {name: paper[name] for name, found in zip(paper, shared, strict=True) if found}
    if wanted == "all":
        others = [name.removeprefix(AS_IS) for name in measured.batch.values if name.startswith(AS_IS)]
        chosen |= {name: measured.feature(name) for name in others}
        limits.check_limit(len(chosen), limits.FEATURES, "features", where, "Keep those that matter.")
    if not chosen:
        if measured.batch.gaps or any(measured.batch.about["fault"]):
            return paper, []  # each scan is then named with its own reason
        if wanted == "all":
            raise InputError(
                f"{where} has no numeric column to use as a feature. Check that it is the right file."
            )
        raise InputError(f"No feature is common to all of {where}. {_why(measured, PAPER_FEATURES)}".strip())
    absent = [name for name in paper if name not in chosen] if wanted == "available" else []
    if absent:
        logger.warning(
            "%d of the paper's 57 features are not in the sources: %s.", len(absent), listing(absent)
        )
    return chosen, absent


def _require(measured: Measurements, names: Sequence[str], *, for_model: bool) -> None:
    """Refuse sources that cannot hold a feature, so that the user is not shown every subject instead."""
    columns = set(measured.batch.values)
    is_dkt = measured.is_dkt.all()

    def is_there(name: str) -> bool:
        if (region := BY_FEATURE.get(name)) is None:
            return AS_IS + name in columns
        if is_dkt and region.name in NOT_IN_DKT:
            return False
        has_divisor = region.kind == "thickness" or not columns.isdisjoint((ICV, SPARE_ICV))
        return name in columns or (has_divisor and columns.issuperset(region.measures))

    if not names:
        raise InputError("No feature was asked for.")
    if lacking := [name for name in names if not is_there(name)]:
        remedy = (
            "The model needs every feature that it was trained on."
            if for_model
            else "Pass --features available to go on with the rest, or add a source that holds them."
        )
        nearest = "" if lacking[0] in BY_FEATURE else hint(lacking[0], [*PAPER_FEATURES])
        raise InputError(
            f"{len(lacking)} of the {len(names)} features are not in {measured.batch.where}: "
            f"{listing(lacking, 4)}.{nearest} {_why(measured, lacking)}{remedy}"
        )


def _why(measured: Measurements, lacking: Sequence[str]) -> str:
    """Name the cause, where it is not simply that the columns are not there."""
    regions = [BY_FEATURE[name] for name in lacking if name in BY_FEATURE]
    sides = [[name in measured.batch.values for name in region.measures] for region in regions]
    if any(region.name in NOT_IN_DKT for region in regions) and measured.is_dkt.all():
        return "The cortex is in the DKT atlas, as FastSurfer's is, which has no such regions. "
    if any(region.kind == "volume" and all(has) for region, has in zip(regions, sides, strict=True)):
        return "Volumes need the intracranial volume (ICV or eTIV), which is not there. "
    if any(any(has) and not all(has) for has in sides):
        return "Each region needs both its left and its right side. "
    return ""
