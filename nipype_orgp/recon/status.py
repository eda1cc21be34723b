"""Where a job stands, from its folders alone. The SUBJECTS_DIR is the only cache of reconstructions."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from ..freesurfer import subject_state
from ..output import staged
from ..progress import track
from .job import Job
from .record import RECORD, Record, checksum

#: In an attempt's folder: what recon-all printed, and our note that it gave up of its own accord.
CONSOLE = "output.nipype"
FAILED = "failed"

_RETRY = "Pass --retry-failed to reconstruct it afresh"


class Status(NamedTuple):
    state: Literal["finished", "todo", "refused"]
    #: Why it is refused; for "todo", what became of the last try; for "finished", a doubt that remains.
    reason: str = ""


def is_whole(folder: Path) -> bool:
    """Tell whether recon-all ran to its end. Its first stage alone also signs off, but leaves no stats."""
    stats = folder / "stats"
    written = (stats / "aseg.stats").is_file() and all(
        any(stats.glob(f"{side}h.aparc*.stats")) for side in "lr"
    )
    return written and subject_state(folder) in ("finished", "stats-only")


def is_occupied(folder: Path) -> bool:
    return os.path.lexists(folder) and (not folder.is_dir() or folder.is_symlink() or any(folder.iterdir()))


def assess(job: Job) -> Status:
    try:
        return _assess(job)
    except OSError as error:
        return Status("refused", f"{error.filename} cannot be read: {error.strerror}")


def assess_all(jobs: Sequence[Job]) -> list[Status]:
    # The time goes on reading and inflating images, which releases the interpreter's lock.
    with ThreadPoolExecutor(4) as pool:
        return list(track(pool.map(assess, jobs), "Checking reconstructions", len(jobs)))


def _assess(job: Job) -> Status:
    folder = job.folder
    if is_whole(folder):
        return _reusable(job)
    if subject_state(folder) == "running":
        lock = next(folder.glob("scripts/IsRunning*"), folder / "scripts")
        return Status(
            "refused",
            f"recon-all is running or was interrupted ({lock} exists). If you are sure that it has "
            "stopped, delete that file and pass --retry-failed",
        )
    if is_occupied(folder) and not job.retry_failed:
        # It may lie between two stages of someone's pipeline, or hold their manual edits.
        what = "recon-all failed" if subject_state(folder) == "failed" else "recon-all did not finish"
        return Status("refused", f"{what} in {folder}. {_RETRY}; that folder is kept.{log_end(folder)}")
    if unfinished := [name for name in job.needs if not is_whole(job.subjects_dir / name)]:
        return Status("refused", f"it is made from {', '.join(unfinished)}, which must be finished first")
    if not (job.images or job.needs):
        return Status("refused", f"it has no T1 image, and no finished reconstruction in {job.subjects_dir}")
    for image in job.images:
        if not image.is_file():
            return Status("refused", f"{image} is missing. If it is a DataLad link, get its content")
    return _last_try(job)


def _reusable(job: Job) -> Status:
    record = Record.read(job.folder / "scripts")
    if record and (unused := [word for word in job.options if word not in record.options]):
        return _made_otherwise(job.folder, f"without {' '.join(unused)}")
    same = record.has_images(job) if record and _is_at_hand(job) else _seems_the_same(job)
    if same is None:
        return Status("finished", "it could not be compared with a T1 image")
    if same:
        return Status("finished")
    return _made_otherwise(job.folder, f"from a different T1 than {job.images[0]}")


def _is_at_hand(job: Job) -> bool:
    return bool(job.images) and all(image.is_file() for image in job.images)


def _seems_the_same(job: Job) -> bool | None:
    """Tell whether another program's reconstruction is of the job's images; None if nothing can show it."""
    if not _is_at_hand(job):
        return None
    noted = Record.read(_note_folder(job, job.notes)) if job.notes else None
    if noted and noted.has_images(job):
        return True
    from .image_match import shows

    same = shows(job.folder / "mri" / "orig" / "001.mgz", job.images)
    return False if same is None and noted else same  # the image has changed, and the stats have not


def remember(job: Job) -> None:
    """Note the images that another program's reconstruction is being reused for."""
    if job.notes and _is_at_hand(job) and not (job.folder / "scripts" / RECORD).exists():
        folder = _note_folder(job, job.notes)
        if not Record.read(folder):
            with staged(folder) as scratch:
                Record.of(job).write(scratch)


def _note_folder(job: Job, notes: Path) -> Path:
    return notes / f"{job.name}.{checksum(job.folder / 'stats' / 'aseg.stats')[:16]}"


def _made_otherwise(folder: Path, how: str) -> Status:
    return Status("refused", f"{folder} was made {how}. Move that folder away, or use another SUBJECTS_DIR")


def _last_try(job: Job) -> Status:
    tries = [
        (one, record) for one in job.attempts() if (record := Record.read(one)) and record.has_inputs(job)
    ]
    if not tries:
        return Status("todo", "it has not been reconstructed")
    attempt, record = tries[-1]
    end = log_end(attempt / job.name, attempt / CONSOLE)
    if not (attempt / FAILED).exists():
        return Status("todo", f"recon-all has not finished.{end}")
    if job.retry_failed or not record.has_installation(job):
        return Status("todo", f"recon-all failed.{end}")
    return Status("refused", f"recon-all failed. {_RETRY}, or mend its image.{end}")


def log_end(subject: Path, *others: Path) -> str:
    """Return the last lines of a subject's log, or else of another file, indented to follow a reason."""
    for log in (subject / "scripts" / "recon-all.log", *others):
        if log.is_file() and (lines := last_lines(log)):
            return f" The end of {log}:{lines}"
    return ""


def last_lines(log: Path, count: int = 10) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 8192))
        lines = [line.strip() for line in stream.read().decode(errors="replace").splitlines()]
    return "".join(f"\n      | {line[:300]}" for line in list(filter(None, lines))[-count:])
