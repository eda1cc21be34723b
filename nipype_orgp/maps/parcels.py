"""Which feature belongs on which piece of an atlas, by name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..freesurfer.spellings import measure_named
from ..tables import name_key

_NAME = re.compile(
    r"(?:ctx[-_. ])?(?:(?P<side>lh|left|l|rh|right|r)[-_. ])?"
    r"(?P<region>.*?)(?:[-_. ](?P<kind>thickness|volume))?",
    re.IGNORECASE | re.DOTALL,
)


class Values(Protocol):
    """A number per feature name: a mapping, or a pandas Series."""

    def items(self) -> Iterable[tuple[str, float]]: ...


class Parcel(NamedTuple):
    """One side of one region of an atlas."""

    name: str
    side: str  # "L", "R", or "" on the midline
    kind: Literal["thickness", "volume"]


@lru_cache(maxsize=4096)
def _read_name(feature: str) -> tuple[str, str, str]:
    """Split a feature's name into a region's key, a side and a kind; the last two may be empty."""
    match = _NAME.fullmatch(measure_named(feature) or feature.strip())
    assert match is not None  # every part may be empty
    return name_key(match["region"]), (match["side"] or "")[:1].upper(), (match["kind"] or "").lower()


def locate(features: Iterable[str], parcels: Iterable[Parcel]) -> dict[Parcel, str]:
    """Give each parcel the feature that names it, if any.

    `entorhinal_thickness` and `entorhinal` take both sides; `lh_entorhinal` and `Left-Hippocampus` take
    one. Of features that name the same parcel, the fullest name wins, whatever their order.
    """
    by_name: dict[str, list[Parcel]] = {}
    for parcel in parcels:
        by_name.setdefault(name_key(parcel.name), []).append(parcel)
    claims = []
    for feature in features:
        region, side, kind = _read_name(feature)
        wanted = [one for one in by_name.get(region, []) if side in ("", one.side) and kind in ("", one.kind)]
        claims.append((not kind, side, feature, wanted))
    owners: dict[Parcel, str] = {}
    for *_, feature, wanted in sorted(claims):
        if owners.keys().isdisjoint(wanted):
            owners.update(dict.fromkeys(wanted, feature))
    return owners


def parcel_values(values: Values, parcels: Sequence[Parcel]) -> NDArray[np.float32]:
    """Return each parcel's value, with NaN for those that no feature names."""
    numbers: Mapping[str, float] = dict(values.items())
    owners = locate(numbers, parcels)
    return np.array([numbers[owners[one]] if one in owners else np.nan for one in parcels], np.float32)
