"""The surfaces and the volume together, and what they can show."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..output import PathLike
from .parcels import Parcel, Values, locate
from .surface import SIDES, Hemisphere, load_hemisphere, read_hemisphere
from .volume import Segmentation, load_segmentation, read_segmentation


@dataclass(frozen=True, eq=False)
class Atlas:
    """The packaged atlases, or in their place a user's aparc+aseg and (lh, rh) annotations."""

    volume: PathLike | None = None
    annot: Sequence[PathLike] | None = None

    @cached_property
    def hemispheres(self) -> list[Hemisphere]:
        if not self.annot:
            return [load_hemisphere(side) for side in SIDES]
        if isinstance(self.annot, str | os.PathLike) or len(self.annot) != 2:
            raise InputError(f"Two annotations are needed, lh and then rh; got {self.annot}.")
        return [read_hemisphere(side, path) for side, path in zip(SIDES, self.annot, strict=True)]

    @cached_property
    def segmentation(self) -> Segmentation:
        return read_segmentation(self.volume) if self.volume else load_segmentation()

    def locate(self, features: Iterable[str]) -> dict[Parcel, str]:
        """Give each parcel that a figure can draw its feature: cortex on the surfaces, the rest in slices."""
        features = list(features)
        owners = locate(features, [parcel for one in self.hemispheres for parcel in one.parcels])
        if rest := set(features).difference(owners.values()):
            owners |= locate(rest, self.segmentation.deep.values())
        return owners

    def places(self, features: Iterable[str]) -> dict[str, str]:
        """Say where each feature is drawn: on the "surface", in the "volume", or in the bar "chart" alone."""
        places = dict.fromkeys(features, "chart")
        for parcel, feature in self.locate(places).items():
            places[feature] = "surface" if parcel.kind == "thickness" else "volume"
        return places


def unshown(features: Iterable[str], atlas: Atlas | None = None) -> list[str]:
    """Return the features that have no place on the atlas."""
    return [feature for feature, place in (atlas or Atlas()).places(features).items() if place == "chart"]


def largest(values: Iterable[float]) -> float:
    """Return the end of a symmetric scale that holds these values, or 1 if they are all 0."""
    return float(np.nanmax(np.abs([0.0, *values]))) or 1.0


def scale_limit(values: Values, atlas: Atlas | None = None, *, has_signal: bool = True) -> float:
    """Return the end of a symmetric scale that holds every value with a place on the atlas.

    Noise stretched to the ends of the scale would look like a finding, so it gets a wider, paler one.
    """
    numbers = dict(values.items())
    drawn = (atlas or Atlas()).locate(numbers).values()
    return largest(numbers[feature] for feature in drawn) * (1 if has_signal else 10)
