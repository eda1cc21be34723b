"""Every name that FreeSurfer's versions, ENIGMA, ADNI and R give to each measurement."""

from collections.abc import Iterator
from functools import cache

from ..tables.names import name_key
from .atlas import ASEG, Region, cortical_atlases, load_atlas
from .feature import FRACTION, SIDES, Feature

ICV = Feature("icv", measure="icv", unit="mm3")
#: aparcstats2table's eTIV, which can be 0 or stale, so that it serves only where there is no other ICV.
SPARE_ICV = ICV._replace(name="eTIV")
_ICV_NAMES = (
    "ICV",
    "IntraCranialVol",
    "EstimatedTotalIntraCranialVol",
    "ST10CV",
    "Intra-Cranial",
    "total intracranial",
)
_ICVS = dict.fromkeys(map(name_key, _ICV_NAMES), ICV) | {"etiv": SPARE_ICV}

#: By how a name ends, once `name_key` has been applied: the measure, and its unit if not FreeSurfer's.
#: "volume" is how features.tsv spells a fraction; other tables use it for mm3, which their values show.
_CORTEX_ENDINGS = {
    **dict.fromkeys(("thickness", "thickavg"), ("thickness", "")),
    **dict.fromkeys(("area", "surfavg", "surfarea"), ("area", "")),
    **dict.fromkeys(("volumemm3", "grayvol", "gmvol"), ("cortical-volume", "")),
    "volume": ("cortical-volume", FRACTION),
}
_ASEG_ENDINGS = {"volumemm3": ("volume", ""), "volume": ("volume", FRACTION), "": ("volume", "")}
_ADNI_ENDINGS = {"ta": "thickness", "sa": "area", "cv": "cortical-volume", "sv": "volume"}


def feature_named(name: str, atlas: str | None = None) -> Feature | None:
    """Return the measurement that a column or a row of a stats file holds, if it is a known one.

    A region that several atlases of the cortex have is taken for the default's, unless `atlas` names one.

    >>> feature_named("Lhippo").name, feature_named("ST24TA").name
    ('Left-Hippocampus_volume_mm3', 'lh_entorhinal_thickness')
    """
    key = name_key(name)
    if found := _ICVS.get(key) or _find(key, ASEG):
        return found
    # The default is tried before the others are even loaded.
    if found := _find(key, atlas or "dk"):
        return found
    if atlas or not key.endswith(tuple(_CORTEX_ENDINGS)):
        return None
    return next(filter(None, (_find(key, other.name) for other in cortical_atlases())), None)


def _find(key: str, atlas: str) -> Feature | None:
    stems, codes = _index(atlas)
    if key[:-2] in codes and (measure := _ADNI_ENDINGS.get(key[-2:])) in load_atlas(atlas).measures:
        return Feature.of(atlas, *codes[key[:-2]], str(measure))
    for ending, (measure, unit) in (_ASEG_ENDINGS if atlas == ASEG else _CORTEX_ENDINGS).items():
        place = key.endswith(ending) and stems.get(key.removesuffix(ending))
        # A bare "Hippocampus" may be one side, the sum or the mean.
        if place and (ending or place[1] or load_atlas(atlas).regions[place[0]].midline):
            return Feature.of(atlas, *place, measure, unit)
    return None


@cache
def _index(atlas: str) -> tuple[dict[str, tuple[str, str]], dict[str, tuple[str, str]]]:
    """Map names without their endings, and ADNI's codes without theirs, to a region and a side."""
    stems: dict[str, tuple[str, str]] = {}
    codes = {}
    for region in load_atlas(atlas).regions.values():
        stems |= {name_key(name): (region.name, side) for name, side in _spellings(region, atlas)}
        for position, number in enumerate(region.adni):
            codes[f"st{number}"] = (region.name, "" if region.midline else SIDES[position % 2])
    return stems, codes


def _spellings(region: Region, atlas: str) -> Iterator[tuple[str, str]]:
    yield region.name, ""
    if atlas != ASEG:
        forms = [side + name for side in ("{h}", "{L}", "{Left}") for name in (region.name, *region.aliases)]
    else:
        forms = [*region.aliases] if region.midline else ["{Left}" + region.name, *region.aliases]
    for side in ("",) if region.midline else SIDES:
        yield from ((form.format(h=f"{side[:1]}h", L=side[:1], Left=side), side) for form in forms)
