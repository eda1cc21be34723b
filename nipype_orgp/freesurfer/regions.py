"""The one table of regions: the paper's 57 features, and what each is called in each kind of source."""

from typing import Literal, NamedTuple


class Region(NamedTuple):
    """A feature. A paired region's left and right are averaged; tuples hold left, then right."""

    name: str  #: as FreeSurfer spells it
    kind: Literal["thickness", "volume"]
    title: str
    labels: tuple[int, ...]  #: its ids in aparc+aseg
    adni: tuple[int, ...]  #: the numbers of its ST codes
    typical: float = 0.0  #: a round figure for an adult's volume on one side, in mm3

    @property
    def feature(self) -> str:
        return f"{self.name}_{self.kind}"

    @property
    def paired(self) -> bool:
        return len(self.adni) == 2

    @property
    def fluid(self) -> bool:
        """Ventricles grow manyfold with age and disease, and are often lopsided."""
        return self.name.endswith(("Ventricle", "-Vent", "CSF"))

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of its raw measurements, one a side."""
        sides = ("lh ", "rh ") if self.kind == "thickness" else ("Left-", "Right-") if self.paired else ("",)
        return tuple(side + self.name for side in sides)


def _cortex(name: str, title: str, label: int, *adni: int) -> Region:
    return Region(name, "thickness", title, (1000 + label, 2000 + label), adni)


REGIONS = (
    _cortex("bankssts", "Banks of the superior temporal sulcus", 1, 13, 72),
    _cortex("caudalanteriorcingulate", "Caudal anterior cingulate", 2, 14, 73),
    _cortex("caudalmiddlefrontal", "Caudal middle frontal", 3, 15, 74),
    _cortex("cuneus", "Cuneus", 5, 23, 82),
    _cortex("entorhinal", "Entorhinal", 6, 24, 83),
    _cortex("fusiform", "Fusiform", 7, 26, 85),
    _cortex("inferiorparietal", "Inferior parietal", 8, 31, 90),
    _cortex("inferiortemporal", "Inferior temporal", 9, 32, 91),
    _cortex("isthmuscingulate", "Isthmus of the cingulate", 10, 34, 93),
    _cortex("lateraloccipital", "Lateral occipital", 11, 35, 94),
    _cortex("lateralorbitofrontal", "Lateral orbitofrontal", 12, 36, 95),
    _cortex("lingual", "Lingual", 13, 38, 97),
    _cortex("medialorbitofrontal", "Medial orbitofrontal", 14, 39, 98),
    _cortex("middletemporal", "Middle temporal", 15, 40, 99),
    _cortex("parahippocampal", "Parahippocampal", 16, 44, 103),
    _cortex("paracentral", "Paracentral", 17, 43, 102),
    _cortex("parsopercularis", "Pars opercularis", 18, 45, 104),
    _cortex("parsorbitalis", "Pars orbitalis", 19, 46, 105),
    _cortex("parstriangularis", "Pars triangularis", 20, 47, 106),
    _cortex("pericalcarine", "Pericalcarine", 21, 48, 107),
    _cortex("postcentral", "Postcentral", 22, 49, 108),
    _cortex("posteriorcingulate", "Posterior cingulate", 23, 50, 109),
    _cortex("precentral", "Precentral", 24, 51, 110),
    _cortex("precuneus", "Precuneus", 25, 52, 111),
    _cortex("rostralanteriorcingulate", "Rostral anterior cingulate", 26, 54, 113),
    _cortex("rostralmiddlefrontal", "Rostral middle frontal", 27, 55, 114),
    _cortex("superiorfrontal", "Superior frontal", 28, 56, 115),
    _cortex("superiorparietal", "Superior parietal", 29, 57, 116),
    _cortex("superiortemporal", "Superior temporal", 30, 58, 117),
    _cortex("supramarginal", "Supramarginal", 31, 59, 118),
    _cortex("frontalpole", "Frontal pole", 32, 25, 84),
    _cortex("temporalpole", "Temporal pole", 33, 60, 119),
    _cortex("transversetemporal", "Transverse temporal", 34, 62, 121),
    _cortex("insula", "Insula", 35, 129, 130),
    # In aparc+aseg the cortex is given over to the regions above, so it has no label of its own.
    Region("Cerebral-Cortex", "volume", "Cerebral cortex", (), (19, 78), 240_000),
    Region("Cerebral-White-Matter", "volume", "Cerebral white matter", (2, 41), (20, 79), 230_000),
    Region("Lateral-Ventricle", "volume", "Lateral ventricle", (4, 43), (37, 96), 10_000),
    Region("Inf-Lat-Vent", "volume", "Inferior lateral ventricle", (5, 44), (30, 89), 600),
    Region("Cerebellum-White-Matter", "volume", "Cerebellar white matter", (7, 46), (18, 77), 14_000),
    Region("Cerebellum-Cortex", "volume", "Cerebellar cortex", (8, 47), (17, 76), 54_000),
    Region("Thalamus", "volume", "Thalamus", (10, 49), (61, 120), 7_000),
    Region("Caudate", "volume", "Caudate", (11, 50), (16, 75), 3_700),
    Region("Putamen", "volume", "Putamen", (12, 51), (53, 112), 5_300),
    Region("Pallidum", "volume", "Pallidum", (13, 52), (42, 101), 1_800),
    Region("Hippocampus", "volume", "Hippocampus", (17, 53), (29, 88), 4_000),
    Region("Amygdala", "volume", "Amygdala", (18, 54), (12, 71), 1_500),
    Region("Accumbens-area", "volume", "Nucleus accumbens", (26, 58), (11, 70), 600),
    Region("VentralDC", "volume", "Ventral diencephalon", (28, 60), (65, 124), 4_000),
    Region("3rd-Ventricle", "volume", "Third ventricle", (14,), (127,), 1_200),
    Region("4th-Ventricle", "volume", "Fourth ventricle", (15,), (9,), 1_800),
    Region("Brain-Stem", "volume", "Brainstem", (16,), (1,), 21_000),
    Region("CSF", "volume", "Cerebrospinal fluid", (24,), (7,), 1_200),
    Region("CC_Anterior", "volume", "Anterior corpus callosum", (255,), (2,), 900),
    Region("CC_Mid_Anterior", "volume", "Mid-anterior corpus callosum", (254,), (4,), 480),
    Region("CC_Central", "volume", "Central corpus callosum", (253,), (3,), 480),
    Region("CC_Mid_Posterior", "volume", "Mid-posterior corpus callosum", (252,), (5,), 450),
    Region("CC_Posterior", "volume", "Posterior corpus callosum", (251,), (6,), 950),
)
BY_FEATURE = {region.feature: region for region in REGIONS}
PAPER_FEATURES = tuple(BY_FEATURE)

ICV = "icv"
#: The regions of Desikan-Killiany whose land the DKT atlas gives to their neighbours.
NOT_IN_DKT = ("bankssts", "frontalpole", "temporalpole")
#: The one region that can truly be empty. Anywhere else, 0 is how FreeSurfer writes 'missing'.
MAY_BE_EMPTY = BY_FEATURE["Inf-Lat-Vent_volume"]


def feature_title(name: str) -> str:
    """Return 'Entorhinal thickness' for entorhinal_thickness, and any other name as it is."""
    region = BY_FEATURE.get(name)
    return f"{region.title} {region.kind}" if region else name
