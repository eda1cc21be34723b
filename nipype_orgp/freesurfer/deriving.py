"""Raw measurements to features: sides averaged, volumes divided by the ICV, and every value checked."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..errors import InputError
from .batch import KEYS, Batch
from .checks import Array, Fault, feature_faults, icv_faults, thickness_faults, volume_faults
from .from_tables import AS_IS
from .regions import BY_FEATURE, ICV, NOT_IN_DKT, REGIONS, Region
from .sessions import ScanName
from .spellings import SPARE_ICV


class Measurements:
    """The merged sources, from which any feature can be worked out."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._nothing = np.full(len(batch.about), np.nan)
        stated = self.column(ICV)
        self.icv = np.where(np.isnan(stated), self.column(SPARE_ICV), stated)

    def column(self, name: str) -> Array:
        return self.batch.values[name].to_numpy() if name in self.batch.values else self._nothing

    def feature(self, name: str) -> Array:
        """Return a feature for every scan, NaN where something that it needs is missing."""
        if name not in BY_FEATURE:
            return self.column(AS_IS + name)
        given, derived = self.column(name), np.mean(self._sides(BY_FEATURE[name]), axis=0)
        if (clash := np.flatnonzero(np.abs(given - derived) > 1e-4 * np.abs(given))).size:
            row = clash[0]
            raise InputError(
                f"{self.batch.about['participant_id'][row]} appears twice in {self.batch.where} with values "
                f"that disagree: {name} is {given[row]:g} and {derived[row]:g}. Keep one."
            )
        return np.where(np.isnan(given), derived, given)

    @cached_property
    def is_dkt(self) -> np.ndarray:
        """Say which scans' cortex is in the DKT atlas: those marked so, and those with just its regions."""
        cortex = [region for region in REGIONS if region.kind == "thickness"]
        has = {region.name: ~np.isnan(self._sides(region)) for region in cortex}
        lost = np.any([has.pop(name) for name in NOT_IN_DKT], axis=0)
        hemisphere_is_dkt = ~lost & np.all(list(has.values()), axis=0)
        return (self.batch.about["atlas"].to_numpy() == "DKT") | hemisphere_is_dkt.any(axis=0)

    def faults(self, features: dict[str, Array]) -> dict[int, str]:
        """Return, by row, the first reason why each unusable scan is so."""
        noted = self.batch.about["fault"].to_numpy()
        reasons = {row: noted[row] for row in np.flatnonzero(noted != "").tolist()}

        def note(faults: Iterable[Fault]) -> None:
            for row, reason in faults:
                reasons.setdefault(row, reason)

        regions = [BY_FEATURE[name] for name in features if name in BY_FEATURE]
        if any(region.kind == "volume" for region in regions):
            note(icv_faults(self.icv))
        gaps = np.array([np.isnan(values) for values in features.values()])
        names = np.array(list(features))
        rows = [row for row in np.flatnonzero(gaps.any(axis=0)).tolist() if row not in reasons]
        scans = self.batch.about[KEYS].to_numpy()[rows]
        for row, scan in zip(rows, scans, strict=True):
            reasons[row] = self._explain_gap(row, ScanName(*scan), names[gaps[:, row]].tolist())
        for region in regions:
            for name, side in zip(region.measures, self._sides(region), strict=True):
                note(
                    thickness_faults(side, name)
                    if region.kind == "thickness"
                    else volume_faults(side, name, region)
                )
            note(feature_faults(features[region.feature], region))
        return reasons

    def _sides(self, region: Region) -> list[Array]:
        sides = [self.column(name) for name in region.measures]
        return sides if region.kind == "thickness" else [side / self.icv for side in sides]

    def _explain_gap(self, row: int, scan: ScanName, lacking: Sequence[str]) -> str:
        """Name the first measurement that a scan lacks, with the cause if its source gave one."""
        causes = self.batch.gaps.get(scan, {})
        more = f" ({len(lacking)} features are missing)" if len(lacking) > 1 else ""
        region = BY_FEATURE.get(lacking[0])
        if region is None:
            return causes.get(AS_IS + lacking[0], f"it has no value for {lacking[0]}{more}")
        if region.name in NOT_IN_DKT and self.is_dkt[row]:
            return f"its cortex is in the DKT atlas, which has no {region.name}"
        sides = [name for name in region.measures if np.isnan(self.column(name)[row])]
        for name in (*sides, region.feature):
            if name in causes:
                return causes[name]
        if not sides:
            return causes.get(ICV, "it has no intracranial volume")
        return f"{sides[0] if len(sides) == 1 else region.name} has no {region.kind}{more}"
