"""Finding subjects' folders, and reading the markers that recon-all and SAMSEG leave in them."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from .. import limits
from ..errors import InputError, listing
from ..output import PathLike

logger = logging.getLogger(__name__)

State = Literal["finished", "failed", "running", "incomplete", "stats-only", "absent"]

#: The names that each kind of stats file may have: FreeSurfer's, then those of FastSurfer's releases.
STATS_FILES = {
    "aseg": ("aseg.stats",),
    "lh": ("lh.aparc.stats", "lh.aparc.DKTatlas.mapped.stats", "lh.aparc.mapped.stats"),
    "rh": ("rh.aparc.stats", "rh.aparc.DKTatlas.mapped.stats", "rh.aparc.mapped.stats"),
}
TIMEPOINTS_FILE = "base-tps"
#: SAMSEG writes these into the scan's folder itself.
SAMSEG_FILES = ("samseg.stats", "sbtiv.stats")
#: While one of these is in scripts/, recon-all is at work. Other tools' IsRunning files are not its locks.
LOCKS = ("IsRunning.lh+rh", "IsRunning.lh", "IsRunning.rh")
_STATS_NAMES = (
    *(name for names in STATS_FILES.values() for name in names),
    "aseg+DKT.stats",
    *(f"{side}h.aparc.{atlas}.stats" for side in "lr" for atlas in ("a2009s", "DKTatlas", "DKTatlas40")),
)
_SAMSEG_LOG = "cost.txt"
_SIGNS = ("stats", "mri", "aseg.stats", "lh.aparc.stats", *SAMSEG_FILES, "template_transforms.mat")
_NOT_PEOPLE = (".", "fsaverage", "cvs_avg35", "lh.EC_average", "rh.EC_average", "V1_average")
# Where a BIDS dataset or a pipeline's output keeps a SUBJECTS_DIR, or a folder `subjects` that is one.
_HOMES = (
    *(
        f"{parent}{program}*"
        for program in ("freesurfer", "fastsurfer", "samseg")
        for parent in ("sourcedata/", "", "derivatives/", "derivatives/*/sourcedata/", "derivatives/*/")
    ),
    "derivatives/*/subjects",
)
_CLINICA = "t1/freesurfer_cross_sectional"
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_USUAL_BYTES = 32 * 1024
_LOGS = {"recon-all.log", "recon-all-status.log"}
_ENDINGS = ("recon-all.done", "recon-all.error", "recon-surf.done", "recon-surf.error")


def subject_state(folder: PathLike) -> State:
    """Say how far recon-all or SAMSEG got. 'stats-only' is a folder of results copied without the markers."""
    folder = os.fspath(folder)
    markers = _entries(f"{folder}/scripts")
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


def find_subjects(source: PathLike) -> list[Path]:
    """Return the scans' folders in a SUBJECTS_DIR, in a dataset that holds one, or the one that this is."""
    return list(map(Path, subject_folders(source)))


def subject_folders(source: PathLike, *, quiet: bool = True) -> list[str]:
    """`find_subjects` as text, which is much quicker for thousands."""
    root = os.path.abspath(source)
    if os.path.basename(root) == "stats" and os.path.exists(f"{root}/aseg.stats"):
        return [os.path.dirname(root)]
    if any(os.path.exists(f"{root}/stats/{name}") for name in _STATS_NAMES):
        return [root]
    if scans := _scans_of(root, quiet=quiet):
        return scans
    homes = iter(_homes(root)[1:])
    for home in homes:
        if scans := _scans_of(home, quiet=quiet):
            if not quiet and (others := [other for other in homes if _scans_of(other)]):
                logger.warning("Read %s, and not %s. Name the folder that you mean.", home, listing(others))
            return scans
    return [root] if _is_subject(root) else []


def all_subject_folders(dataset: PathLike) -> list[str]:
    """Return the scans' folders in every SUBJECTS_DIR of a dataset; `subject_folders` has the first's."""
    return [scan for home in _homes(os.path.abspath(dataset)) for scan in _scans_of(home)]


def _homes(root: str) -> list[str]:
    found = [root, *(str(home) for pattern in _HOMES for home in sorted(Path(root).glob(pattern)))]
    return list(dict.fromkeys(one for home in found for one in (home, os.path.join(home, "subjects"))))


def _scans_of(home: str, *, quiet: bool = True) -> list[str]:
    names = sorted(name for name in _entries(home) if not name.startswith(_NOT_PEOPLE) and name != "stats")
    limits.check_limit(len(names), limits.SUBJECTS, "entries", home, "Split it into several folders.")
    found = {name: _scans_in(f"{home}{os.sep}{name}") for name in names}
    if not any(found.values()):
        return []
    bare = [name for name in names if not found[name] and not os.path.isfile(os.path.join(home, name))]
    # A person's folder with nothing in it is a scan that cannot be used; a folder of logs is not.
    found |= {name: [os.path.join(home, name)] for name in bare if name.startswith("sub-")}
    if not quiet and (others := [name for name in bare if not found[name]]):
        logger.info("%s: no FreeSurfer results in %s.", home, listing(others))
    return [scan for scans in found.values() for scan in scans]


def scan_name(folder: str) -> str:
    """A folder's name, with its parent's where the two are a person and a session."""
    parent, name = os.path.split(folder)
    parent = os.path.basename(parent)
    if name.startswith("ses-"):
        return f"{parent}_{name}"
    return f"{name}_{parent}" if parent.startswith("ses-") and "_ses-" not in name else name


def source_files(sources: Iterable[PathLike]) -> list[Path]:
    """Return every file whose presence or content can change what is read from these sources.

    A subject who has no such file yet is stood for by their folder.
    """
    files = []
    for source in sources:
        if not os.path.isdir(source):
            files.append(Path(source))
            continue
        for folder in subject_folders(source):
            files += [Path(path) for path in _files_of(folder) if os.path.isfile(path)] or [Path(folder)]
    return files


def _stats_files(folder: str) -> list[str]:
    stats = stats_folder(folder)
    return [f"{stats}/{name}" for name in _STATS_NAMES]


def _files_of(folder: str) -> Iterator[str]:
    # Listing the two folders is quicker than asking after each name.
    stats = stats_folder(folder)
    present, beside = _entries(stats), _entries(folder)
    yield from (f"{stats}/{name}" for name in _STATS_NAMES if name in present)
    yield from (
        f"{folder}/{name}" for name in (*SAMSEG_FILES, _SAMSEG_LOG, TIMEPOINTS_FILE) if name in beside
    )
    markers = sorted(_entries(f"{folder}/scripts"))
    deciding = [name for name in markers if name in LOCKS or name in _ENDINGS]
    # A log is large, and matters only until there is a marker.
    yield from (f"{folder}/scripts/{name}" for name in deciding or sorted(_LOGS))


def _is_subject(folder: str) -> bool:
    return any(os.access(f"{folder}/{sign}", os.F_OK) for sign in _SIGNS) or any(
        name.startswith(("recon-", "IsRunning")) for name in _entries(f"{folder}/scripts")
    )


def _scans_in(folder: str) -> list[str]:
    """The folder itself, or the scans in it: sub-01/ses-1, ses-1/sub-01, or Clinica's layout."""
    if _is_subject(folder):
        return [folder]
    inner = "sub-" if os.path.basename(folder).startswith("ses-") else "ses-"
    scans = [os.path.join(folder, name) for name in sorted(_entries(folder)) if name.startswith(inner)]
    if any(map(_is_subject, scans)):
        return scans
    places = [f"{scan}/{_CLINICA}" for scan in scans]
    return [f"{at}/{name}" for at in places for name in sorted(_entries(at)) if name.startswith("sub-")]


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def require_subjects(source: PathLike) -> list[str]:
    """Return a source's folders, or refuse one that has none."""
    if folders := subject_folders(source, quiet=False):
        return folders
    raise InputError(
        f"{source} holds no FreeSurfer results, or cannot be read. Name a SUBJECTS_DIR, whose folders each "
        "have stats/aseg.stats, or one such folder, or a table."
    )
