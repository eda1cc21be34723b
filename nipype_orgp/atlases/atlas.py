"""An atlas's regions, aliases, plausible ranges and geometry, loaded from `data/NAME.toml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).parent / "data"
#: The atlas of subcortical volumes, which goes with any parcellation of the cortex.
ASEG = "aseg"


class Limits(NamedTuple):
    """Bounds on one measure of a region, as multiples of its typical size; for thickness, in mm."""

    #: Outside these a scan cannot be used.
    possible: Sequence[float]
    #: Outside these it is flagged.
    plausible: Sequence[float]
    #: The larger side over the smaller, above which it is flagged.
    asymmetry: float


class Region(NamedTuple):
    name: str
    title: str
    limits: Mapping[str, Limits]
    #: By measure, a round figure for one side of an adult, in mm2 or mm3.
    typical: Mapping[str, float]
    midline: bool = False
    #: Its ids in the atlas's volume: left, then right.
    labels: Sequence[int] = ()
    #: The numbers of its ST codes in ADNI's tables: left, then right, for each release that renumbered it.
    adni: Sequence[int] = ()
    #: Other spellings. In those of aseg, {h}, {L} and {Left} stand for the side.
    aliases: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Atlas:
    name: str
    title: str
    citation: str
    #: Of several atlases that the sources have, the lowest is used.
    rank: int
    regions: Mapping[str, Region]
    #: What FreeSurfer calls it, as in `?h.aparc.stats`. Only an atlas of the cortex has any.
    parcellations: Sequence[str] = ()
    #: Its labels on fsaverage5 are `data/?h.ANNOT.annot`.
    annot: str | None = None
    #: Its labels in MNI space, in `data`.
    volume: str | None = None
    #: The atlas whose geometry is shown, for want of its own.
    drawn_on: str | None = None
    #: The regions that a total must include to stand for head size. Unset, it must include half of them.
    bulk: Sequence[str] = ()

    @property
    def measures(self) -> list[str]:
        return list(next(iter(self.regions.values())).limits)


@cache
def load_atlas(name: str) -> Atlas:
    import tomllib  # which `orgp --help` does without

    document = tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))
    sets = document.pop("limits")

    def region(name: str, limits: str = "usual", **rest: Any) -> Region:
        own = {key: Limits(**usual | sets[limits].get(key, {})) for key, usual in sets["usual"].items()}
        return Region(name=name, limits=own, **rest)

    regions = {key: region(key, **fields) for key, fields in document.pop("regions").items()}
    return Atlas(name=name, regions=regions, **document)


def atlas_names() -> list[str]:
    """Name the atlases of the cortex without loading them."""
    return sorted(path.stem for path in DATA.glob("*.toml") if path.stem != ASEG)


@cache
def cortical_atlases() -> tuple[Atlas, ...]:
    """Return the atlases of the cortex, the default first."""
    return tuple(sorted(map(load_atlas, atlas_names()), key=lambda atlas: atlas.rank))
