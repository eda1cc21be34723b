"""One scan's folder: its stats files, and the markers that recon-all and SAMSEG leave in it."""

import os
from collections.abc import Iterator
from typing import Literal

from ..paths import PathLike

State = Literal["finished", "failed", "running", "incomplete", "stats-only", "absent"]

TIMEPOINTS_FILE = "base-tps"
#: SAMSEG writes these into the scan's folder itself.
SAMSEG_FILES = ("samseg.stats", "sbtiv.stats")
#: While one of these is in scripts/, recon-all is at work. Other tools' IsRunning files are not its locks.
LOCKS = ("IsRunning.lh+rh", "IsRunning.lh", "IsRunning.rh")
#: FreeSurfer's stats files, and those of FastSurfer's releases.
STATS_NAMES = (
    "aseg.stats",
    "aseg+DKT.stats",
    *(
        f"{side}h.aparc{atlas}.stats"
        for side in "lr"
        for atlas in ("", ".a2009s", ".DKTatlas", ".DKTatlas40", ".DKTatlas.mapped", ".mapped")
    ),
)
_SAMSEG_LOG = "cost.txt"
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_USUAL_BYTES = 32 * 1024
_LOGS = {"recon-all.log", "recon-all-status.log"}
_ENDINGS = ("recon-all.done", "recon-all.error", "recon-surf.done", "recon-surf.error")


def subject_state(folder: PathLike) -> State:
    """Say how far recon-all or SAMSEG got. 'stats-only' is a folder of results copied without the markers."""
    folder = os.fspath(folder)
    markers = list_folder(f"{folder}/scripts")
    if any(name in LOCKS for name in markers):
        return "running"
    done = read_start(f"{folder}/scripts/recon-all.done", 4096) if "recon-all.done" in markers else b""
    if "recon-all.error" in markers or "recon-surf.error" in markers or done.strip() == b"1":
        return "failed"
    if not os.access(f"{folder}/stats/aseg.stats", os.F_OK) and not any(
        map(os.path.exists, _stats_files(folder))
    ):
        return _samseg_state(folder) if os.path.isdir(folder) else "absent"
    if b"END_TIME" in done:
        return "finished"
    started = not _LOGS.isdisjoint(markers)
    return "incomplete" if started and not any(name in markers for name in _ENDINGS) else "stats-only"


def _samseg_state(folder: str) -> State:
    """SAMSEG starts its cost.txt afresh, writes its stats, and then adds a line for each resolution."""
    if not os.path.exists(f"{folder}/{SAMSEG_FILES[0]}"):
        return "incomplete"
    if not os.path.exists(f"{folder}/{_SAMSEG_LOG}"):
        return "stats-only"
    ended = b"atlasRegistrationLevel" in read_start(f"{folder}/{_SAMSEG_LOG}", 4096)
    return "finished" if ended else "incomplete"


def stats_folder(folder: str) -> str:
    """People also copy the stats files straight into the subject's folder."""
    return f"{folder}/stats" if os.access(f"{folder}/stats", os.F_OK) else folder


def read_bytes(path: PathLike, most: int) -> bytes:
    """Return a file's bytes, but no more than `most`, at a third of the cost of `open`."""
    file = os.open(path, _READ)
    try:
        data = os.read(file, min(most, _USUAL_BYTES))
        return data if len(data) < _USUAL_BYTES else data + os.read(file, most - len(data))
    finally:
        os.close(file)


def read_start(path: PathLike, most: int) -> bytes:
    """`read_bytes`, with none for a file that cannot be read."""
    try:
        return read_bytes(path, most)
    except OSError:
        return b""


def _stats_files(folder: str) -> list[str]:
    stats = stats_folder(folder)
    return [f"{stats}/{name}" for name in STATS_NAMES]


def files_of(folder: str) -> Iterator[str]:
    """Yield the files that decide what is read from a scan's folder."""
    # Listing the two folders is quicker than asking after each name.
    stats = stats_folder(folder)
    present, beside = list_folder(stats), list_folder(folder)
    yield from (f"{stats}/{name}" for name in STATS_NAMES if name in present)
    yield from (
        f"{folder}/{name}" for name in (*SAMSEG_FILES, _SAMSEG_LOG, TIMEPOINTS_FILE) if name in beside
    )
    markers = sorted(list_folder(f"{folder}/scripts"))
    deciding = [name for name in markers if name in LOCKS or name in _ENDINGS]
    # A log is large, and matters only until there is a marker.
    yield from (f"{folder}/scripts/{name}" for name in deciding or sorted(_LOGS.intersection(markers)))


def list_folder(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
