"""Merging the sources by scan, and working out any feature's values from what they measured."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..atlases import FRACTION, ICV, SPARE_ICV, Feature
from ..errors import InputError, listing
from ..readers import KEYS, Measurements
from ..readers.measurements import Array, Gaps, disagreeing_rows
from ..tables import match_ids

_OTHER_UNIT = {FRACTION: "mm3", "mm3": FRACTION}


class FeatureValues:
    """The values of any feature in the merged sources: `values[feature]` has one per scan, or NaN.

    Left and right are averaged, and volumes are converted to or from fractions of the ICV, as needed.
    """

    def __init__(self, measured: Measurements, rows_of: Sequence[np.ndarray] = ()) -> None:
        self.measured = measured
        #: For each of the sources, the rows of its scans.
        self.rows_of = rows_of or [np.arange(len(measured.scans))]
        self._computed: dict[Feature, Array] = {}
        self._unknown = np.full(len(measured.scans), np.nan)
        icv = measured.values.get(ICV, self._unknown)
        spare = measured.values.get(SPARE_ICV, self._unknown)
        self.icv = np.where(icv > 0, icv, np.where(spare > 0, spare, np.nan))

    def __getitem__(self, feature: Feature) -> Array:
        feature = feature.standard()
        if feature not in self._computed:
            self._computed[feature] = self._compute(feature)
        return self._computed[feature]

    def has(self, feature: Feature) -> np.ndarray:
        """Mark the scans that have this measurement, in either unit."""
        return ~np.isnan(self[feature]) | ~np.isnan(self[_in_other_unit(feature)])

    def has_column(self, feature: Feature) -> bool:
        """Say whether some source has a column for this very measurement, in either unit."""
        return feature.standard() in self.measured.values or _in_other_unit(feature) in self.measured.values

    def has_either_side(self, feature: Feature) -> bool:
        """Say whether some source has a column for the left or the right side of this mean."""
        return any(self.has_column(side) for side in feature.sides)

    def scans_by_atlas(self) -> dict[str, np.ndarray]:
        """Mark, for each atlas of the cortex that occurs, the scans that have some measurement in it."""
        masks: dict[str, np.ndarray] = {}
        for feature, column in self.measured.values.items():
            if feature.is_cortical:
                masks[feature.atlas] = masks.get(feature.atlas, False) | ~np.isnan(column)
        return {atlas: mask for atlas, mask in masks.items() if mask.any()}

    def _compute(self, feature: Feature) -> Array:
        values = self.measured.values.get(feature)
        if feature.unit in _OTHER_UNIT and _in_other_unit(feature) in self.measured.values:
            other = self.measured.values[_in_other_unit(feature)]
            converted = other / self.icv if feature.unit == FRACTION else other * self.icv
            values = self._fill_in(feature, values, converted)
        if len(feature.sides) == 2 and self.has_either_side(feature):
            left, right = feature.sides
            values = self._fill_in(feature, values, (self[left] + self[right]) / 2)
        return self._unknown if values is None else values

    def _fill_in(self, feature: Feature, given: Array | None, derived: Array) -> Array:
        """Fill the gaps in the given values with derived ones, which must agree where both exist."""
        if given is None:
            return derived
        if clashes := disagreeing_rows(given, derived):
            row = clashes[0]
            raise InputError(
                f"{self.measured.scans['participant_id'][row]} appears twice in {self.measured.where} with "
                f"values that disagree: {feature.name} is {given[row]:g} and {derived[row]:g}. Keep one."
            )
        return np.where(np.isnan(given), derived, given)


def _in_other_unit(feature: Feature) -> Feature:
    """Return a volume in mm3 for a fraction of the ICV, and the reverse. Other features have one unit."""
    return feature.standard(unit=_OTHER_UNIT.get(feature.unit, feature.unit))


def merge(parts: Sequence[Measurements]) -> FeatureValues:
    """Join sources by scan, with other columns side by side and other scans underneath."""
    parts = _with_matching_ids(parts)
    stacked = pd.concat([part.scans for part in parts], ignore_index=True)
    targets = stacked.groupby(KEYS, sort=False).ngroup().to_numpy()
    rows_of = np.split(targets, np.cumsum([len(part.scans) for part in parts])[:-1])
    if len(parts) == 1 and targets[-1] + 1 == len(stacked):
        return FeatureValues(parts[0])

    # A scan's notes are the first that any of its rows has.
    scans = stacked.mask(stacked == "").groupby(targets).first().astype(object).fillna("")
    gaps: Gaps = {}
    for part in parts:
        for name, reasons in part.gaps.items():
            gaps.setdefault(name, []).extend(reasons)
    features = dict.fromkeys(feature for part in parts for feature in part.values)
    merged = Measurements(
        where=listing(dict.fromkeys(part.where for part in parts), 3),
        scans=scans,
        values={feature: _merge_feature(feature, parts, rows_of, scans) for feature in features},
        gaps=gaps,
        unread=[name for part in parts for name in part.unread],
        simulated=any(part.simulated for part in parts),
    )
    return FeatureValues(merged, rows_of)


def _with_matching_ids(parts: Sequence[Measurements]) -> Sequence[Measurements]:
    """Respell IDs so that sub-01's volumes meet 01's thicknesses.

    Sources of the same measurements hold different scans, so they keep their own IDs.
    """
    contents = [_measurement_names(part) for part in parts]
    respelled: list[Measurements] = []
    for part, content in zip(parts, contents, strict=True):
        beside = [earlier for number, earlier in enumerate(respelled) if contents[number].isdisjoint(content)]
        if beside:
            ids = part.scans["participant_id"].tolist()
            known = [name for earlier in beside for name in earlier.scans["participant_id"].tolist()]
            matches = match_ids(ids, known, wanted_from=part.where, known_from=beside[0].where)
            part = part.renamed("participant_id", matches)
        respelled.append(part)
    return respelled


def _measurement_names(part: Measurements) -> set[str]:
    """Name what a source measures besides the ICV, in any unit, and with sides averaged or not."""
    return {
        side.standard(unit="").name
        for feature, values in part.values.items()
        if feature.measure != ICV.measure and not np.isnan(values).all()
        for side in feature.sides
    }


def _merge_feature(
    feature: Feature, parts: Sequence[Measurements], rows_of: Sequence[np.ndarray], scans: pd.DataFrame
) -> Array:
    """Return each scan's first value of a feature, and refuse a later one that disagrees with it."""
    merged = np.full(len(scans), np.nan)
    origins = np.zeros(len(scans), dtype=np.intp)
    for number, (part, rows) in enumerate(zip(parts, rows_of, strict=True)):
        values = part.values.get(feature)
        if values is None:
            continue
        # Assigning in reverse keeps the first of a part's own rows for one scan.
        new = np.flatnonzero(np.isnan(merged[rows]) & ~np.isnan(values))[::-1]
        merged[rows[new]] = values[new]
        origins[rows[new]] = number
        clashes = disagreeing_rows(merged[rows], values)
        if clashes and feature != SPARE_ICV:
            row = rows[clashes[0]]
            scan = f"{scans['participant_id'][row]} {scans['session_id'][row]}".strip()
            raise InputError(
                f"{scan} appears twice with values that disagree: {feature.name} is {merged[row]:g} in "
                f"{parts[origins[row]].where} and {values[clashes[0]]:g} in {part.where}. Keep one, "
                "or tell the scans apart by their IDs or with a session_id column."
            )
    return merged
