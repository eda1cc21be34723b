"""Subjects' folders to a batch of raw measurements."""

import os
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import limits
from ..progress import track
from .batch import Batch, describe
from .folders import (
    STATS_FILES,
    TIMEPOINTS_FILE,
    read_bytes,
    read_start,
    scan_name,
    stats_folder,
    subject_state,
)
from .regions import ICV, REGIONS
from .sessions import ScanName, name_scans
from .stats import StatsError, parse_aparc, parse_aseg, parse_version

_MEASURES_IN = {
    "aseg": [*(name for region in REGIONS if region.kind == "volume" for name in region.measures), ICV],
    "lh": [region.measures[0] for region in REGIONS if region.kind == "thickness"],
    "rh": [region.measures[1] for region in REGIONS if region.kind == "thickness"],
}
_MEASURES = [name for names in _MEASURES_IN.values() for name in names]
_FAULTS = {
    "running": "recon-all is running or was interrupted (scripts/IsRunning.* is there); let it finish",
    "failed": "recon-all failed: see scripts/recon-all.log",
    "incomplete": "recon-all has not finished: there is no scripts/recon-all.done, or no stats file",
    "absent": "its folder is a broken link",
}


def read_folders(folders: Sequence[str], where: str, kinds: Collection[str]) -> Batch:
    """Read each folder's aseg.stats and, if `kinds` has 'thickness', its two aparc files."""
    names = name_folders(folders)
    scans = [(name, folder) for name, folder in zip(names, folders, strict=True) if name]
    parts = list(STATS_FILES) if "thickness" in kinds else ["aseg"]
    values = np.full((len(scans), len(_MEASURES)), np.nan)
    versions, faults = [""] * len(scans), [""] * len(scans)
    gaps: dict[ScanName, dict[str, str]] = {}
    for row, (name, folder) in enumerate(track(scans, "Reading stats files", len(scans))):
        faults[row] = _FAULTS.get(subject_state(folder), "")
        if faults[row]:
            continue
        stats = stats_folder(folder)
        for part in parts:
            try:
                versions[row] += _read_part(stats, part, values[row])
            except StatsError as error:
                gaps.setdefault(name, {}).update(dict.fromkeys(_MEASURES_IN[part], str(error)))
    about = describe([name for name, _ in scans], freesurfer_version=versions, fault=faults)
    return Batch(where, about, pd.DataFrame(values, columns=_MEASURES, copy=False), gaps)


def _read_part(stats: str, part: str, row: NDArray[np.float64]) -> str:
    """Fill `row` from one of a subject's files, and return the FreeSurfer version if that file tells it."""
    for name in STATS_FILES[part]:
        try:
            data = read_bytes(f"{stats}/{name}", limits.STATS_BYTES + 1)
            if len(data) > limits.STATS_BYTES:
                raise StatsError(f"is over {limits.STATS_BYTES:,} bytes, too large for a stats file")
            parsed = parse_aseg(data) if part == "aseg" else parse_aparc(data, part)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise StatsError(f"stats/{name} cannot be read: {error.strerror}") from error
        except StatsError as error:
            raise StatsError(f"stats/{name} {error}") from error
        row[_columns(parsed.measures)] = parsed.values
        return parse_version(data) if part == "aseg" else ""
    raise StatsError(f"stats/{STATS_FILES[part][0]} is missing")


@lru_cache(maxsize=256)
def _columns(measures: tuple[str, ...]) -> NDArray[np.intp]:
    return np.array([_MEASURES.index(name) for name in measures])


def name_folders(folders: Sequence[str]) -> list[ScanName | None]:
    """Say whose scan each folder holds; a longitudinal template gets None."""
    return name_scans(map(scan_name, folders), _timepoints(folders))


def _timepoints(folders: Sequence[str]) -> dict[str, str]:
    """Map time points to their templates, which list them even before any `.long` run exists."""
    lists = {folder: f"{folder}/{TIMEPOINTS_FILE}" for folder in folders}
    return {
        os.fsdecode(timepoint): os.path.basename(folder)
        for folder, path in lists.items()
        if os.access(path, os.F_OK)
        for timepoint in read_start(path, limits.STATS_BYTES).split()
    }
