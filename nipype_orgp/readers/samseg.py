"""The folders that SAMSEG made."""

import os
import re
from collections.abc import Sequence

from ..atlases import ICV, atlas_features
from ..freesurfer.programs import SAMSEG
from ..freesurfer.stats import Stats, StatsError, pick_rows
from .measurements import Measurements, Request, describe
from .stats_files import Collector

READS, RANK = str, 50

_LINE = re.compile(rb"# Measure ([^,\n]+), *([^,\s]+), mm\^3")
_ICV_ALONE = (ICV,)


def claims(folder: str) -> bool:
    return os.access(f"{folder}/samseg.stats", os.F_OK)


def read(folders: Sequence[str], request: Request) -> Measurements:
    scans = Collector(folders)
    volumes = atlas_features("dk", ["volume"], separate=True)
    for row, folder in scans.folders:
        scans.read(row, folder, {"samseg.stats": _parse}, volumes)
        # FreeSurfer 7's SAMSEG has the intracranial volume in this file alone.
        scans.read(row, folder, {"sbtiv.stats": _parse_icv}, _ICV_ALONE)
    return Measurements("", describe(scans.names, program=SAMSEG), scans.values(), scans.gaps)


def _parse(data: bytes) -> Stats:
    # Its CSF is all the fluid around the brain: another structure than aseg's.
    rows = [row for row in _LINE.findall(data) if row[0] != b"CSF"]
    return pick_rows(tuple(name for name, _ in rows), [cell for _, cell in rows])


def _parse_icv(data: bytes) -> Stats:
    try:
        return Stats(_ICV_ALONE, [float(_LINE.findall(data)[0][1])])
    except (IndexError, ValueError):
        raise StatsError("is cut off or damaged") from None
