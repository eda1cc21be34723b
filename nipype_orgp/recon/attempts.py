"""Segmenting in a private folder, and renaming the result into place.

A subject's folder therefore appears whole or not at all. An attempt that was killed stays where it is, with
its IsRunning file, and the next starts beside it: nothing has to be deleted or unlocked.
"""

import fcntl
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..errors import InputError
from ..freesurfer import subject_state
from . import t1
from .job import Job
from .logs import read_end
from .preview import load_preview
from .record import Record
from .segmenter import check_ready
from .status import CONSOLE, FAILED, OUT_OF_MEMORY, Status, assess, holds_a_result, is_occupied

#: Given an attempt's folder and an image for each run, prepares the folder and returns the command line.
Command = Callable[[Path, list[Path]], list[str]]


def run_job(job: Job, command: Command) -> Status:
    """Make what `job` asks for unless it is there or refused, and return where it then stands."""
    status = assess(job)
    if status.state != "todo":
        return status
    check_ready([job])
    with _exclusive(job):
        if assess(job).state == "todo":
            _conclude(job, _unclaimed(job) or _attempt(job, command))
    return assess(job)


@contextmanager
def _exclusive(job: Job) -> Iterator[None]:
    """Wait for any other process that is making this subject. The lock goes when its holder dies."""
    job.staging.mkdir(parents=True, exist_ok=True)
    with (job.staging / "lock").open("a") as lock:
        with suppress(OSError):  # without locks, work may be done twice, but only one rename succeeds
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _unclaimed(job: Job) -> Path | None:
    """Return an attempt that succeeded, and was killed before its result was put in place."""
    for earlier in job.attempts():
        record = _succeeded(job, earlier) and not (earlier / FAILED).exists() and Record.read(earlier)
        if record and record.has_inputs(job):
            return earlier
    return None


def _attempt(job: Job, command: Command) -> Path:
    record = Record.of(job)
    folder = _new_folder(job.staging, "attempt")
    record.write(folder)
    try:
        if problem := t1.voxel_problem(job.images):
            raise InputError(problem)
        runs = t1.combine_echoes(job.images, folder)
    except InputError as error:
        _reject(folder, str(error))
        return folder
    words, environment = command(folder, runs), {**os.environ, **job.variables, "SUBJECTS_DIR": str(folder)}
    with (folder / CONSOLE).open("wb") as console:
        exit_status = subprocess.call(
            words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=console, stderr=console
        )
    if exit_status or not _succeeded(job, folder):
        _note_failure(job, folder, exit_status)
    return folder


def _note_failure(job: Job, folder: Path, exit_status: int) -> None:
    made = folder / job.working_name
    output = "\n".join(
        line for log in (made / job.segmenter.log, folder / CONSOLE) for line in read_end(log)[-30:]
    )
    if job.segmenter.lacked_memory(exit_status, output):
        (folder / OUT_OF_MEMORY).touch()
    # A signal leaves the lock or a status of its own. That is no fault of the scan, which is tried again.
    elif exit_status in (0, 1) and subject_state(made) not in ("running", "absent"):
        (folder / FAILED).touch()


def _reject(folder: Path, problem: str) -> None:
    (folder / FAILED).write_text(problem, errors="backslashreplace")


def _conclude(job: Job, folder: Path) -> None:
    """Put the subject that was made in `folder` in its place, if it is whole and shows a usable T1."""
    made, record = folder / job.working_name, Record.read(folder)
    if not (record and _succeeded(job, folder)) or (folder / FAILED).exists():
        return
    (made / "scripts").mkdir(exist_ok=True)
    record.write(made / "scripts")
    if not (made / job.segmenter.log).exists():
        (folder / CONSOLE).rename(made / job.segmenter.log)
    if (preview := load_preview(made, keep=True)) and preview.problem:
        _reject(folder, preview.problem)
        return
    if is_occupied(job.folder):
        if not job.retry_failed or holds_a_result(job.folder) or subject_state(job.folder) == "running":
            return  # someone else has taken the name meanwhile
        job.folder.rename(_new_folder(job.staging, "replaced") / job.name)
    made.rename(job.folder)


def _succeeded(job: Job, attempt: Path) -> bool:
    made = attempt / job.working_name
    return subject_state(made) == "finished" and job.segmenter.is_whole(made)


def _new_folder(parent: Path, kind: str) -> Path:
    numbers = count(1 + max((int(one.name[-4:]) for one in parent.glob(f"{kind}-{'[0-9]' * 4}")), default=0))
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"{kind}-{next(numbers):04}").mkdir()
            return folder
