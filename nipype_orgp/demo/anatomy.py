"""A made-up elderly brain: round typical sizes, how regions vary together, and how they waste."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Typical(NamedTuple):
    """One region of a healthy 75-year-old."""

    size: float  # mm of thickness, or mm3 (one side of a paired structure)
    spread: float  # SD of the log size between people
    system: str  # the regions of one system vary together
    atrophy: float  # change from control to Alzheimer's, in SDs


TYPICAL_ICV = 1_520_000.0

THICKNESS = {
    "bankssts": Typical(2.38, 0.060, "temporal", -0.80),
    "caudalanteriorcingulate": Typical(2.62, 0.085, "cingulate", -0.05),
    "caudalmiddlefrontal": Typical(2.42, 0.055, "frontal", -0.55),
    "cuneus": Typical(1.82, 0.060, "occipital", -0.15),
    "entorhinal": Typical(3.35, 0.090, "medial temporal", -1.90),
    "fusiform": Typical(2.60, 0.050, "temporal", -1.05),
    "inferiorparietal": Typical(2.32, 0.055, "parietal", -0.95),
    "inferiortemporal": Typical(2.70, 0.052, "temporal", -1.20),
    "isthmuscingulate": Typical(2.32, 0.070, "cingulate", -0.70),
    "lateraloccipital": Typical(2.10, 0.058, "occipital", -0.35),
    "lateralorbitofrontal": Typical(2.55, 0.052, "frontal", -0.45),
    "lingual": Typical(1.94, 0.052, "occipital", -0.30),
    "medialorbitofrontal": Typical(2.35, 0.058, "frontal", -0.45),
    "middletemporal": Typical(2.74, 0.050, "temporal", -1.30),
    "parahippocampal": Typical(2.62, 0.095, "medial temporal", -0.85),
    "paracentral": Typical(2.26, 0.065, "central", -0.15),
    "parsopercularis": Typical(2.44, 0.050, "frontal", -0.40),
    "parsorbitalis": Typical(2.58, 0.065, "frontal", -0.35),
    "parstriangularis": Typical(2.30, 0.052, "frontal", -0.35),
    "pericalcarine": Typical(1.56, 0.072, "occipital", 0.00),
    "postcentral": Typical(1.94, 0.058, "central", -0.20),
    "posteriorcingulate": Typical(2.40, 0.056, "cingulate", -0.50),
    "precentral": Typical(2.38, 0.062, "central", -0.25),
    "precuneus": Typical(2.24, 0.055, "parietal", -0.85),
    "rostralanteriorcingulate": Typical(2.78, 0.070, "cingulate", -0.20),
    "rostralmiddlefrontal": Typical(2.24, 0.050, "frontal", -0.55),
    "superiorfrontal": Typical(2.56, 0.050, "frontal", -0.60),
    "superiorparietal": Typical(2.08, 0.062, "parietal", -0.50),
    "superiortemporal": Typical(2.62, 0.055, "temporal", -0.95),
    "supramarginal": Typical(2.40, 0.052, "parietal", -0.80),
    "frontalpole": Typical(2.66, 0.085, "frontal", -0.25),
    "temporalpole": Typical(3.58, 0.075, "medial temporal", -1.10),
    "transversetemporal": Typical(2.24, 0.085, "central", -0.25),
    "insula": Typical(2.90, 0.050, "temporal", -0.60),
}
PAIRED = {
    "Cerebral-Cortex": Typical(212_000, 0.055, "parietal", -0.85),
    "Cerebral-White-Matter": Typical(218_000, 0.070, "white", -0.30),
    "Lateral-Ventricle": Typical(15_500, 0.400, "fluid", 0.75),
    "Inf-Lat-Vent": Typical(640, 0.450, "fluid", 1.40),
    "Cerebellum-White-Matter": Typical(13_200, 0.120, "hindbrain", 0.00),
    "Cerebellum-Cortex": Typical(50_500, 0.085, "hindbrain", -0.05),
    "Thalamus": Typical(6_450, 0.080, "deep", -0.35),
    "Caudate": Typical(3_400, 0.120, "deep", -0.05),
    "Putamen": Typical(4_450, 0.105, "deep", -0.35),
    "Pallidum": Typical(1_850, 0.105, "deep", 0.00),
    "Hippocampus": Typical(3_700, 0.110, "medial temporal", -1.90),
    "Amygdala": Typical(1_480, 0.125, "medial temporal", -1.55),
    "Accumbens-area": Typical(450, 0.170, "deep", -0.60),
    "VentralDC": Typical(3_750, 0.080, "deep", -0.25),
}
MIDLINE = {
    "3rd-Ventricle": Typical(1_650, 0.280, "fluid", 0.60),
    "4th-Ventricle": Typical(1_850, 0.260, "hindbrain", 0.10),
    "Brain-Stem": Typical(20_600, 0.085, "hindbrain", -0.10),
    "CSF": Typical(1_300, 0.220, "fluid", 0.70),
    "CC_Anterior": Typical(790, 0.160, "white", -0.30),
    "CC_Mid_Anterior": Typical(430, 0.190, "white", -0.40),
    "CC_Central": Typical(440, 0.180, "white", -0.40),
    "CC_Mid_Posterior": Typical(450, 0.200, "white", -0.35),
    "CC_Posterior": Typical(960, 0.150, "white", -0.20),
}

_TABLE = pd.DataFrame(
    [*THICKNESS.values(), *PAIRED.values(), *MIDLINE.values()],
    index=[f"{name}_thickness" for name in THICKNESS] + [f"{name}_volume" for name in PAIRED | MIDLINE],
)
# Shares of a region's variance: the whole brain, its system, and the region alone.
_SHARES = (0.20, 0.30, 0.50)
_AGEING = -0.04  # SDs a year
_SCANNER = 0.15  # SD of a site's shift of each region, in SDs


def simulate_features(
    severity: NDArray[np.float64], age: NDArray[np.float64], site: NDArray[np.intp], rng: np.random.Generator
) -> pd.DataFrame:
    """Draw the paper's features for people of `severity` (0 a typical control, 1 typical Alzheimer's)."""
    n, d = len(severity), len(_TABLE)
    system, systems = pd.factorize(_TABLE["system"])
    tissue = np.where(_TABLE["system"] == "fluid", -1.0, 1.0)  # fluid takes the room that tissue leaves
    brain, shared, own = np.sqrt(_SHARES)
    z = own * rng.standard_normal((n, d))
    z += shared * rng.standard_normal((n, len(systems)))[:, system]
    z += np.outer(brain * rng.standard_normal(n) + _AGEING * (age - 75), tissue)
    z += np.outer(severity, _TABLE["atrophy"])
    z += _SCANNER * rng.standard_normal((site.max(initial=0) + 1, d))[site]
    sizes = _TABLE["size"].to_numpy() * np.exp(z * _TABLE["spread"].to_numpy())
    sizes[:, : len(THICKNESS)] = sizes[:, : len(THICKNESS)].clip(1.0, 4.6)
    sizes[:, len(THICKNESS) :] /= TYPICAL_ICV
    return pd.DataFrame(sizes, columns=_TABLE.index)
