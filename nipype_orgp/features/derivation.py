"""Working out any feature from what was measured: sides averaged, and volumes converted by the ICV."""

import numpy as np

from ..atlases import FRACTION, ICV, SPARE_ICV, Feature
from ..errors import InputError
from ..readers import Measurements
from ..readers.columns import disagree
from ..readers.measurements import Array

_OTHER_UNIT = {FRACTION: "mm3", "mm3": FRACTION}


class Derived:
    """The merged sources. Indexed by a Feature, it gives each scan's value, NaN where there is none."""

    def __init__(self, measured: Measurements) -> None:
        self.measured = measured
        self._nothing = np.full(len(measured.scans), np.nan)
        self._known: dict[Feature, Array] = {}
        stated, spare = (measured.values.get(one, self._nothing) for one in (ICV, SPARE_ICV))
        self.icv = np.where(stated > 0, stated, np.where(spare > 0, spare, np.nan))

    def __getitem__(self, feature: Feature) -> Array:
        feature = feature.standard()
        if feature not in self._known:
            values = self.measured.values.get(feature, self._nothing)
            if (other := self.measured.values.get(in_other_unit(feature))) is not None and feature.atlas:
                converted = other / self.icv if feature.unit == FRACTION else other * self.icv
                values = self._either(feature, values, converted) if feature.unit in _OTHER_UNIT else values
            if len(sides := feature.sides) == 2 and self.has_sides(feature):
                values = self._either(feature, values, (self[sides[0]] + self[sides[1]]) / 2)
            self._known[feature] = values
        return self._known[feature]

    def has_sides(self, feature: Feature) -> bool:
        """Say whether some source has a column for either side of this mean."""
        return any(self.has_column(side) for side in feature.sides)

    def has_column(self, feature: Feature) -> bool:
        return feature.standard() in self.measured.values or in_other_unit(feature) in self.measured.values

    def has(self, feature: Feature) -> np.ndarray:
        """Mark the scans that have this measurement, in whichever unit."""
        return ~np.isnan(self[feature]) | ~np.isnan(self[in_other_unit(feature)])

    def _either(self, feature: Feature, given: Array, derived: Array) -> Array:
        if given is self._nothing:
            return derived
        if (clash := disagree(given, derived)).size:
            row = clash[0]
            raise InputError(
                f"{self.measured.scans['participant_id'][row]} appears twice in {self.measured.where} with "
                f"values that disagree: {feature.name} is {given[row]:g} and {derived[row]:g}. Keep one."
            )
        return np.where(np.isnan(given), derived, given)


def in_other_unit(feature: Feature) -> Feature:
    """A volume in mm3 for a fraction of the ICV, and the reverse. Anything else has one unit."""
    return feature.standard(unit=_OTHER_UNIT.get(feature.unit, feature.unit))
