"""Every name that FreeSurfer's versions, ENIGMA, ADNI and R give to each raw measurement."""

from ..tables import name_key
from .regions import ICV, REGIONS, Region

#: aparcstats2table's eTIV, which can be 0 or stale, so that it serves only where there is no other ICV.
SPARE_ICV = "eTIV"

# Further names for the left and the right side.
_OTHERS = {
    "Cerebral-Cortex": [("lhCortexVol", "rhCortexVol"), ("lhCortex", "rhCortex"), ("ST147SV", "ST148SV")],
    "Cerebral-White-Matter": [
        ("lhCerebralWhiteMatterVol", "rhCerebralWhiteMatterVol"),
        ("lhCorticalWhiteMatterVol", "rhCorticalWhiteMatterVol"),
        ("lhCerebralWhiteMatter", "rhCerebralWhiteMatter"),
        ("lhCorticalWhiteMatter", "rhCorticalWhiteMatter"),
        ("ST150SV", "ST151SV"),
    ],
    "Lateral-Ventricle": [("LLatVent", "RLatVent")],
    "Thalamus": [("Left-Thalamus-Proper", "Right-Thalamus-Proper"), ("Lthal", "Rthal")],
    "Caudate": [("Lcaud", "Rcaud")],
    "Putamen": [("Lput", "Rput")],
    "Pallidum": [("Lpal", "Rpal")],
    "Hippocampus": [("Lhippo", "Rhippo")],
    "Amygdala": [("Lamyg", "Ramyg")],
    "Accumbens-area": [("Laccumb", "Raccumb")],
}
_ICV_NAMES = ("ICV", "IntraCranialVol", "EstimatedTotalIntraCranialVol", "ST10CV")


def _names(region: Region, side: int) -> list[str]:
    if region.kind == "thickness":
        # ENIGMA's scripts once deleted every 'na' from their tables, and 'entorhil' has stuck.
        enigma = [f"{'LR'[side]}_{name}_thickavg" for name in (region.name, region.name.replace("na", ""))]
        return [f"{region.measures[side]}_thickness", f"ST{region.adni[side]}TA", *enigma]
    name = region.measures[side]
    from_r = ["X" + name] if name[0].isdigit() else []
    return [name, f"ST{region.adni[side]}SV", *from_r, *(pair[side] for pair in _OTHERS.get(region.name, []))]


_MEASURES = {
    name_key(name): measure
    for region in REGIONS
    for side, measure in enumerate(region.measures)
    for name in _names(region, side)
}
_MEASURES |= dict.fromkeys(map(name_key, _ICV_NAMES), ICV) | {"etiv": SPARE_ICV}
_FEATURES = {name_key(region.feature): region.feature for region in REGIONS}


def measure_named(name: str) -> str | None:
    """Return the raw measurement that a column or a row of a stats file holds, if it is one of ours."""
    return _MEASURES.get(name_key(name))


def feature_named(name: str) -> str | None:
    """Return the paper's feature that a column holds, if it holds one."""
    return _FEATURES.get(name_key(name))
