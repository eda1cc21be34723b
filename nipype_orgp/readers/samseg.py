"""The folders that SAMSEG made."""

import os
import re
from collections.abc import Sequence

import numpy as np

from ..atlases import ICV, atlas_features
from ..freesurfer.programs import SAMSEG
from ..freesurfer.scan_folder import subject_state
from ..freesurfer.stats import Stats, StatsError, pick_rows
from .measurements import Measurements, Request, describe
from .stats_files import Collector

READS, RANK = str, 50

_LINE = re.compile(rb"# Measure ([^,\n]+), *([^,\s]+), mm\^3")
_ICV_ALONE = (ICV,)


def claims(folder: str) -> bool:
    # The second is there from SAMSEG's first step on.
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in ("samseg.stats", "template_transforms.mat"))


def read(folders: Sequence[str], request: Request) -> Measurements:
    scans = Collector(folders)
    volumes = atlas_features("dk", ["volume"], separate=True)
    for row, folder in scans.folders:
        if subject_state(folder) == "incomplete":
            scans.faults[row] = (
                "SAMSEG is running or was interrupted: its cost.txt has no end, or it has no stats"
            )
            continue
        scans.read(row, folder, {"samseg.stats": _parse}, volumes)
        # FreeSurfer 7's SAMSEG has the intracranial volume in this file alone.
        scans.read(row, folder, {"sbtiv.stats": _parse_icv}, _ICV_ALONE)
    # With no scan to read, each is still named with its own fault.
    values = scans.values() or {one.standard(unit=""): np.full(len(scans.names), np.nan) for one in volumes}
    return Measurements("", describe(scans.names, program=SAMSEG, fault=scans.faults), values, scans.gaps)


def _parse(data: bytes) -> Stats:
    # Its CSF is all the fluid around the brain: another structure than aseg's.
    rows = [row for row in _LINE.findall(data) if row[0] != b"CSF"]
    return pick_rows(tuple(name for name, _ in rows), [cell for _, cell in rows])


def _parse_icv(data: bytes) -> Stats:
    try:
        return Stats(_ICV_ALONE, [float(_LINE.findall(data)[0][1])])
    except (IndexError, ValueError):
        raise StatsError("is cut off or damaged") from None
