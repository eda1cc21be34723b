"""Where each feature goes: a panel of the surfaces for each cortical measure, and the slices."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from ..atlases import ASEG, MEASURES, Atlas, Feature, cortical_atlases, load_atlas
from ..errors import InputError
from ..paths import PathLike
from ..tables import name_key
from .surface import Hemisphere, load_hemisphere, read_hemisphere
from .tile import Parcel
from .volume import Segmentation, load_segmentation, read_segmentation

#: The feature, by name, that colours each parcel.
Owners = dict[Parcel, str]
#: The measure that is drawn on slices, and the one whose panel also takes names that give no measure.
DEEP, USUAL = "volume", "thickness"


class Placement:
    """Features on the packaged atlases, or on a user's aparc+aseg and (lh, rh) annotations."""

    def __init__(
        self,
        features: Iterable[Feature],
        volume: PathLike | None = None,
        annot: Sequence[PathLike] | None = None,
    ) -> None:
        self.features = {one.name: one for one in features}
        self.volume, self.annot = volume, annot

    @cached_property
    def atlas(self) -> Atlas:
        """The atlas of the cortex that the features were measured on, or else that has most of them."""
        features = self.features.values()
        return max(
            cortical_atlases(),
            key=lambda atlas: sum(
                one.atlas == atlas.name if one.atlas else one.region in atlas.regions for one in features
            ),
        )

    @cached_property
    def drawn_on(self) -> Atlas:
        return load_atlas(self.atlas.drawn_on or self.atlas.name)

    @cached_property
    def hemispheres(self) -> list[Hemisphere]:
        if not self.annot:
            return [load_hemisphere(side, self.drawn_on) for side in "LR"]
        if isinstance(self.annot, str | os.PathLike) or len(self.annot) != 2:
            raise InputError(f"Two annotations are needed, lh and then rh; got {self.annot}.")
        return [read_hemisphere(side, path) for side, path in zip("LR", self.annot, strict=True)]

    @cached_property
    def segmentation(self) -> Segmentation:
        if self.volume:
            return read_segmentation(self.volume)
        return load_segmentation(self.drawn_on.volume or load_atlas(ASEG).volume)

    @cached_property
    def panels(self) -> dict[str, Owners]:
        """By cortical measure, what is drawn on the surfaces."""
        panels = {}
        for measure in MEASURES:
            if measure != DEEP and self._of(measure):
                panels[measure] = self.assign(measure, [p for one in self.hemispheres for p in one.parcels])
        return {measure: owners for measure, owners in panels.items() if owners}

    @cached_property
    def deep(self) -> Owners:
        """What is drawn on the slices."""
        return self.assign(DEEP, self.segmentation.deep.values()) if self._of(DEEP) else {}

    @cached_property
    def places(self) -> dict[str, str]:
        """Where each feature is drawn: on the "surface", in the "volume", or in the bar "chart" alone."""
        on_surface = (name for owners in self.panels.values() for name in owners.values())
        places = dict.fromkeys(self.features, "chart") | dict.fromkeys(on_surface, "surface")
        return places | dict.fromkeys(self.deep.values(), "volume")

    @cached_property
    def drawn(self) -> list[str]:
        return [name for name, place in self.places.items() if place != "chart"]

    @cached_property
    def unshown(self) -> list[str]:
        return [name for name, place in self.places.items() if place == "chart"]

    def title(self, measure: str) -> str:
        """What a panel shows: 'Surface area', or just 'Cortex' if some name on it gives no measure."""
        stated = all(self.features[name].measure for name in self.panels[measure].values())
        return MEASURES[measure].title.capitalize() if stated else "Cortex"

    def limit(self, values: Mapping[str, float], *, has_signal: bool = True) -> float:
        """Return the end of a symmetric scale that holds every value that is drawn.

        Noise stretched to the ends of the scale would look like a finding, so it gets a wider, paler one.
        """
        return largest(values[name] for name in self.drawn) * (1 if has_signal else 10)

    def assign(self, measure: str, parcels: Iterable[Parcel]) -> Owners:
        """Give each parcel its feature of this measure, if any. One with no side takes both.

        Of rivals for a parcel, whatever their order, one that states its measure wins, then one with no side.
        """
        by_region: dict[str, list[Parcel]] = {}
        for parcel in parcels:
            by_region.setdefault(name_key(parcel.name), []).append(parcel)
        owners: Owners = {}
        for one in sorted(self._of(measure), key=lambda one: (not one.measure, one.hemisphere, one.name)):
            side = one.hemisphere[:1].upper()
            wanted = [
                parcel for parcel in by_region.get(name_key(one.region), []) if side in ("", parcel.side)
            ]
            if owners.keys().isdisjoint(wanted):
                owners |= dict.fromkeys(wanted, one.name)
        return owners

    def _of(self, measure: str) -> list[Feature]:
        return [one for one in self.features.values() if one.region and (one.measure or USUAL) == measure]


def largest(values: Iterable[float]) -> float:
    """Return the end of a symmetric scale that holds these values, or 1 if they are all 0."""
    return float(np.nanmax(np.abs([0.0, *values]))) or 1.0
