"""Finding scans' folders in a SUBJECTS_DIR or a dataset, and telling how far the work in each has got.

Paths are text here, because `Path` is several times slower over thousands of folders.
"""

import logging
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from .. import limits
from ..errors import InputError, listing
from ..paths import PathLike
from .programs import ERROR_MARKERS, FOLDER_PROGRAMS, FREESURFER, LOCKS, Program
from .sessions import ScanName, name_scans

logger = logging.getLogger(__name__)

SIMULATED_NOTICE = "Simulated by nipype-orgp. This is not a real person."
State = Literal["finished", "failed", "running", "incomplete", "stats-only", "absent"]

_TEMPLATE_PROGRAMS = [program for program in FOLDER_PROGRAMS if program.timepoints_file]
#: Files and folders that show that a program has started on a scan.
_SIGNS = (
    *("stats", "mri", "lh.aparc.stats", "sbtiv.stats"),
    *(name for program in FOLDER_PROGRAMS for name in program.volumes_files + program.own_files),
    *(program.timepoints_file for program in _TEMPLATE_PROGRAMS),
)
_NOT_PEOPLE = (".", "fsaverage", "cvs_avg35", "lh.EC_average", "rh.EC_average", "V1_average")
#: Where a BIDS dataset or a pipeline's output keeps a SUBJECTS_DIR, or a folder `subjects` that is one.
_SUBJECTS_DIR_PATTERNS = (
    *(
        f"{parent}{program.dataset_folder}*"
        for program in FOLDER_PROGRAMS
        if program.dataset_folder
        for parent in ("sourcedata/", "", "derivatives/", "derivatives/*/sourcedata/", "derivatives/*/")
    ),
    "derivatives/*/subjects",
)
_CLINICA_FOLDER = "t1/freesurfer_cross_sectional"
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_USUAL_STATS_BYTES = 32 * 1024


def find_subjects(source: PathLike) -> list[Path]:
    """Return the scans' folders in a SUBJECTS_DIR or in a dataset, or `source` alone if it is one."""
    return [Path(folder) for folder in subject_folders(source)]


def require_subjects(source: PathLike) -> list[str]:
    """Return a source's folders, logging what was passed over, or refuse a source that has none."""
    folders = subject_folders(source, quiet=False)
    if not folders:
        raise InputError(
            f"{source} holds no FreeSurfer results, or cannot be read. Name a SUBJECTS_DIR, whose folders "
            "each have stats/aseg.stats, or one such folder, or a table."
        )
    return folders


def subject_folders(source: PathLike, *, quiet: bool = True) -> list[str]:
    """Return what `find_subjects` does, as text. Of a dataset's SUBJECTS_DIRs only the first is used."""
    root = os.path.abspath(source)
    if os.path.basename(root) == "stats" and _holds_stats(root):
        return [os.path.dirname(root)]
    if _holds_stats(f"{root}/stats"):
        return [root]
    if scans := _scans_in_subjects_dir(root, quiet=quiet):
        return scans
    found = [one for one in _possible_subjects_dirs(root) if _scans_in_subjects_dir(one)]
    if len(found) > 1 and not quiet:
        logger.warning("Read %s, and not %s. Name the folder that you mean.", found[0], listing(found[1:]))
    if found:
        return _scans_in_subjects_dir(found[0], quiet=quiet)
    return [root] if _is_scan(root) else []


def _holds_stats(folder: str) -> bool:
    programs = [program for program in FOLDER_PROGRAMS if program.results_folder == "stats"]
    return any(exists(f"{folder}/{name}") for one in programs for name in one.volumes_files + one.other_files)


def all_subject_folders(dataset: PathLike) -> list[str]:
    """Return the scans' folders in every SUBJECTS_DIR of a dataset."""
    root = os.path.abspath(dataset)
    return [scan for one in (root, *_possible_subjects_dirs(root)) for scan in _scans_in_subjects_dir(one)]


def _possible_subjects_dirs(root: str) -> list[str]:
    """List the places below `root` where a SUBJECTS_DIR may be, the likeliest first."""
    places = [os.path.join(root, "subjects")]
    for pattern in _SUBJECTS_DIR_PATTERNS:
        for match in sorted(Path(root).glob(pattern)):
            places += [str(match), str(match / "subjects")]
    return list(dict.fromkeys(places))


def _scans_in_subjects_dir(root: str, *, quiet: bool = True) -> list[str]:
    names = sorted(name for name in list_folder(root) if not name.startswith(_NOT_PEOPLE) and name != "stats")
    limits.check_limit(len(names), limits.SUBJECTS, "entries", root, "Split it into several folders.")
    found = {name: _scans_in_entry(f"{root}{os.sep}{name}") for name in names}
    if not any(found.values()):
        return []
    passed_over = []
    for name in names:
        if found[name] or os.path.isfile(os.path.join(root, name)):
            continue
        # A person's folder with nothing in it is a scan that cannot be used; a folder of logs is not.
        if name.startswith("sub-"):
            found[name] = [os.path.join(root, name)]
        else:
            passed_over.append(name)
    if passed_over and not quiet:
        logger.info("%s: no FreeSurfer results in %s.", root, listing(passed_over))
    return [scan for scans in found.values() for scan in scans]


def _scans_in_entry(folder: str) -> list[str]:
    """Return the folder if it is a scan, or else those in it, as in sub-01/ses-1 or ses-1/sub-01."""
    if _is_scan(folder):
        return [folder]
    inner = _entries(folder, "sub-" if os.path.basename(folder).startswith("ses-") else "ses-")
    inner = inner or [one for one in _entries(folder, "") if ".long." in _name_within_person(one)]
    if any(map(_is_scan, inner)):
        return inner
    return [scan for session in inner for scan in _entries(f"{session}/{_CLINICA_FOLDER}", "sub-")]


def _entries(folder: str, prefix: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(list_folder(folder)) if name.startswith(prefix)]


def _is_scan(folder: str) -> bool:
    if any(exists(f"{folder}/{name}") for name in _SIGNS):
        return True
    return any(name.startswith(("recon-", "IsRunning")) for name in list_folder(f"{folder}/scripts"))


def scan_name(folder: str) -> str:
    """Return a folder's name, joined to its parent's where the two are a person and a session."""
    for program in FOLDER_PROGRAMS:
        folder = folder.removesuffix(f"/{program.results_folder}")
    parent, name = os.path.split(folder)
    parent = os.path.basename(parent)
    if name.startswith("ses-"):
        return f"{parent}_{name}"
    return f"{name}_{parent}" if parent.startswith("ses-") and "_ses-" not in name else name


def name_folders(folders: Sequence[str]) -> list[ScanName | None]:
    """Say whose scan each folder holds; a longitudinal template gets None."""
    # A template lists its time points even before any `.long` run exists.
    templates: dict[str, str] = {}
    long_runs: dict[str, str] = {}
    for program in _TEMPLATE_PROGRAMS:
        for folder in folders:
            name, done = os.path.basename(folder), f"{folder}/scripts/{program.done_markers[0]}"
            if exists(listed := f"{folder}/{program.timepoints_file}"):
                timepoints = dict.fromkeys(os.fsdecode(read_start(listed, limits.STATS_BYTES)).split(), name)
                (long_runs if program.long_flag else templates).update(timepoints)
            elif program.long_flag and exists(done):
                flags = re.findall(rf"{program.long_flag} (\S+)", os.fsdecode(read_start(done, 4096)))
                long_runs.update((name, template) for template in flags)
    names = [_name_within_person(folder) or scan_name(folder) for folder in folders]
    names = [f"{name}.long.{long_runs[name]}" if name in long_runs else name for name in names]
    return name_scans(names, templates)


def _name_within_person(folder: str) -> str:
    """Name a longitudinal run or template in a person's own folder as recon-all would, or else return ""."""
    parent, _, name = folder.rpartition(os.sep)
    for program in FOLDER_PROGRAMS:
        if program.long_folders is None:
            continue
        run, template = program.long_folders
        if name == template and program_of(folder) is program:
            return scan_name(parent) if any(re.fullmatch(run, one) for one in list_folder(parent)) else ""
        if re.fullmatch(run, name):
            # A copy may lack the template. A cross-sectional run of such a name has a log to show what it is.
            is_copy = program_of(folder) is program and subject_state(folder) == "stats-only"
            if is_copy or program_of(f"{parent}/{template}") is program:
                return f"{scan_name(parent)}_{name}.long.{scan_name(parent)}"
    return ""


def program_of(folder: str) -> Program:
    """Return the program whose results are read from a scan's folder. By default it is recon-all."""
    for program in FOLDER_PROGRAMS:
        for name in program.own_files:
            if exists(f"{folder}/{name}"):
                return program
    for program in FOLDER_PROGRAMS:
        results = stats_folder(folder, program)
        if any(exists(f"{results}/{name}") for name in program.volumes_files):
            return program
    return FREESURFER


def stats_folder(folder: str, program: Program = FREESURFER) -> str:
    """Return where a scan's results are: where the program puts them, or copied straight into its folder."""
    results = f"{folder}/{program.results_folder}"
    return results if exists(results) else folder


def is_simulated(stats: bytes) -> bool:
    """Say whether a stats file begins with the notice that the demo's simulated scans have."""
    return SIMULATED_NOTICE.encode() in stats[:256]


def subject_state(folder: PathLike, program: Program | None = None) -> State:
    """Say how far the work on a scan has got. 'stats-only' means results copied without their markers."""
    folder = os.fspath(folder)
    program = program or program_of(folder)
    markers = set(list_folder(f"{folder}/scripts"))
    if not markers.isdisjoint(LOCKS):
        return "running"
    # recon-all writes "1" into its done marker if it fails, and its times if it succeeds.
    done = read_start(f"{folder}/scripts/recon-all.done", 4096) if markers else b""
    if not markers.isdisjoint(ERROR_MARKERS) or done.strip() == b"1":
        return "failed"
    results = stats_folder(folder, program)
    if not any(exists(f"{results}/{name}") for name in program.volumes_files) and not _holds_stats(results):
        return "incomplete" if os.path.isdir(folder) else "absent"
    if _unfinished_logs(markers):
        return "incomplete"
    if program.closing_words:
        log, words = program.closing_words
        if exists(f"{results}/{log}"):
            return "finished" if words in read_start(f"{results}/{log}", 4096) else "incomplete"
    return "finished" if b"END_TIME" in done else "stats-only"


def _unfinished_logs(markers: Collection[str]) -> list[str]:
    """Return the logs, among a scan's markers, of the programs that have started on it and not finished."""
    unfinished = [one for one in FOLDER_PROGRAMS if not any(name in markers for name in one.done_markers)]
    return [name for program in unfinished for name in program.logs if name in markers]


def source_files(sources: Iterable[PathLike]) -> list[str]:
    """Return every file whose presence or content can change what is read from these sources.

    For a scan that has no such file yet, its folder is listed.
    """
    files = []
    for source in sources:
        if os.path.isdir(source):
            for folder in subject_folders(source):
                files += _files_of_scan(folder) or [folder]
        else:
            files.append(os.fspath(source))
    return files


def _files_of_scan(folder: str) -> list[str]:
    # Listing the folders is quicker than asking after each name.
    program = program_of(folder)
    results = stats_folder(folder, program)
    in_results, in_scripts = list_folder(results), list_folder(f"{folder}/scripts")
    markers = [name for name in (*LOCKS, *FREESURFER.done_markers, *ERROR_MARKERS) if name in in_scripts]
    return [
        *(f"{results}/{name}" for name in program.volumes_files + program.other_files if name in in_results),
        *filter(exists, (f"{folder}/{one.timepoints_file}" for one in _TEMPLATE_PROGRAMS)),
        # A log is large, and matters only until there is a marker.
        *(f"{folder}/scripts/{name}" for name in sorted(markers + _unfinished_logs(in_scripts))),
    ]


def exists(path: str) -> bool:
    """Say whether a path exists, at less cost than `os.path.exists`."""
    return os.access(path, os.F_OK)


def list_folder(folder: str) -> list[str]:
    """Return the names in a folder, or none if it cannot be listed."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_bytes(path: PathLike, most: int) -> bytes:
    """Return a file's bytes, but no more than `most`, at a third of the cost of `open`."""
    file = os.open(path, _READ_FLAGS)
    try:
        data = os.read(file, min(most, _USUAL_STATS_BYTES))
        return data if len(data) < _USUAL_STATS_BYTES else data + os.read(file, most - len(data))
    finally:
        os.close(file)


def read_start(path: PathLike, most: int) -> bytes:
    """Return up to `most` bytes of a file, or none if it cannot be read."""
    try:
        return read_bytes(path, most)
    except OSError:
        return b""
