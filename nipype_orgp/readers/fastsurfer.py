"""The folders of FastSurfer's segmentation alone (--seg_only), which have no surfaces and seldom an eTIV."""

import os
from collections.abc import Sequence

import numpy as np

from ..atlases import SIDES, Feature, atlas_features
from ..freesurfer.programs import FREESURFER
from ..freesurfer.scan_folder import stats_folder
from ..freesurfer.stats import parse_aseg_dkt, parse_version
from .measurements import Measurements, Request, describe
from .stats_files import Collector

READS, RANK = str, 60

_FILE = "aseg+DKT.stats"


def claims(folder: str) -> bool:
    if os.access(f"{folder}/stats/aseg.stats", os.F_OK):
        return False
    stats = stats_folder(folder)
    return os.access(f"{stats}/{_FILE}", os.F_OK) and not os.access(f"{stats}/aseg.stats", os.F_OK)


def read(folders: Sequence[str], request: Request) -> Measurements:
    scans = Collector(folders)
    volumes = atlas_features("dkt", ["volume", "cortical-volume"], separate=True)
    # The file lists the corpus callosum, as 0, but only the surface pipeline segments it.
    callosum = [one.standard(unit="") for one in volumes if one.region.startswith("CC_")]
    unmeasured = [*callosum, *atlas_features(request.atlas or "dk", ["thickness", "area"], separate=True)]
    versions = [""] * len(scans.names)
    for row, folder in scans.finished():
        versions[row] = parse_version(scans.read(row, stats_folder(folder), {_FILE: parse_aseg_dkt}, volumes))
        scans.note(row, unmeasured, "FastSurfer made its segmentation alone; pass --features available")
    values = {one: column for one, column in scans.values(volumes).items() if one not in callosum}
    for side in SIDES:
        regions = [one for one in values if one.is_cortical and one.hemisphere == side]
        total = np.sum([values[one] for one in regions], axis=0)
        values[Feature.of("aseg", "Cerebral-Cortex", side, "volume")] = total
    values = {one: values[one] for one in values if not one.is_cortical or one.measure in request.measures}
    described = describe(scans.names, program=FREESURFER, freesurfer_version=versions, fault=scans.faults)
    return Measurements("", described, values, scans.gaps)
