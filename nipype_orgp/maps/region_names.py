"""The place on the brain of a value that comes with nothing but a name, as in a user's own mapping."""

import re

from ..atlases import ASEG, MEASURES, Feature, feature_named, load_atlas
from ..tables import name_key

_CORTICAL = {one.suffix: name for name, one in MEASURES.items() if name not in load_atlas(ASEG).measures}
_DEEP = {name_key(name): name for name in load_atlas(ASEG).regions}
_NAME = re.compile(
    r"(?:ctx[-_. ])?(?:(?P<side>lh|left|l|rh|right|r)[-_. ])?"
    rf"(?P<region>.*?)(?:[-_. ](?P<suffix>{'|'.join(_CORTICAL)}))?",
    re.IGNORECASE | re.DOTALL,
)


def match_name(name: str) -> Feature:
    """Read a region, a side and a measure from a name. The region may be on no packaged atlas.

    >>> match_name("ctx-lh-cuneus")[2:5], match_name("hippocampus")[2:5]
    (('cuneus', 'left', ''), ('Hippocampus', '', 'volume'))
    """
    if known := feature_named(name):
        return known._replace(name=name)
    match = _NAME.fullmatch(name.strip())
    assert match is not None  # every part may be empty
    region, suffix = match["region"], (match["suffix"] or "").lower()
    side = {"l": "left", "r": "right", "": ""}[(match["side"] or "")[:1].lower()]
    if name_key(region) in _DEEP and suffix in ("", "volume"):
        return Feature(name, region=_DEEP[name_key(region)], hemisphere=side, measure="volume")
    return Feature(name, region=cortical_region(region), hemisphere=side, measure=_CORTICAL.get(suffix, ""))


def cortical_region(name: str) -> str:
    """Return a region's name as the atlas that has it spells it, and any other name as it is."""
    known = feature_named(f"lh_{name}_thickness")
    return known.region if known else name
