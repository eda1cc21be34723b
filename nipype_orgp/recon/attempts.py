"""Reconstructing in a private folder, and renaming the result into place.

A subject's folder therefore appears whole or not at all. An attempt that was killed stays where it is, with
its IsRunning file, and the next starts beside it: nothing has to be deleted or unlocked.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..freesurfer import subject_state
from .job import Job
from .record import Record
from .status import FAILED, is_occupied, is_whole


@contextmanager
def exclusive(job: Job) -> Iterator[None]:
    """Wait for any other process that is making this subject. The lock goes when its holder dies."""
    job.staging.mkdir(parents=True, exist_ok=True)
    with (job.staging / "lock").open("a") as lock:
        with suppress(OSError):  # without locks, work may be done twice, but only one rename succeeds
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def attempt(job: Job) -> Path:
    """Return a SUBJECTS_DIR to run recon-all in; the subject is in it already if only the rename was lost."""
    for earlier in job.attempts():
        if _succeeded(earlier / job.name) and (record := Record.read(earlier)) and record.has_inputs(job):
            return earlier
    record = Record.of(job)
    folder = _new_folder(job.staging, "attempt")
    record.write(folder)
    for name in job.needs:
        (folder / name).symlink_to(job.subjects_dir / name)
    return folder


def conclude(job: Job, folder: Path, exit_status: int = 0) -> None:
    """Put the subject that recon-all made in `folder` in its place, or note that recon-all gave up."""
    made = folder / job.name
    record = Record.read(folder)
    if exit_status or not record or not _succeeded(made):
        # A signal leaves the lock or a status of its own. That is no fault of the scan, which is tried again.
        if exit_status in (0, 1) and subject_state(made) not in ("running", "absent"):
            (folder / FAILED).touch()
        return
    record.write(made / "scripts")
    if is_occupied(job.folder):
        if not job.retry_failed or is_whole(job.folder) or subject_state(job.folder) == "running":
            return  # someone else has taken the name meanwhile
        job.folder.rename(_new_folder(job.staging, "replaced") / job.name)
    made.rename(job.folder)


def _succeeded(made: Path) -> bool:
    return subject_state(made) == "finished" and is_whole(made)


def _new_folder(parent: Path, kind: str) -> Path:
    numbers = count(1 + max((int(one.name[-4:]) for one in parent.glob(f"{kind}-{'[0-9]' * 4}")), default=0))
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"{kind}-{next(numbers):04}").mkdir()
            return folder
