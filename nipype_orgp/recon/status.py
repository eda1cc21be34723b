"""Where a job stands, from its folders alone. The SUBJECTS_DIR is the only cache of segmentations."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from ..errors import listing
from ..freesurfer import subject_state
from ..freesurfer.scan_folder import LOCKS
from ..manifest import checksum
from ..progress import track
from .job import Job
from .logs import log_end
from .recon_all import RECON_ALL
from .record import RECORD, Record
from .run_samseg import SAMSEG

logger = logging.getLogger(__name__)

SEGMENTERS = {segmenter.name: segmenter for segmenter in (RECON_ALL, SAMSEG)}

#: In an attempt's folder: what the program printed, and our notes on how it ended. FAILED is empty if the
#: program gave up, and otherwise says what is wrong with the image.
CONSOLE = "output.nipype"
FAILED = "failed"
OUT_OF_MEMORY = "out-of-memory"

_RETRY = "Pass --retry-failed to make it afresh"


class Status(NamedTuple):
    state: Literal["finished", "todo", "refused"]
    #: Why it is refused; for "todo", what became of the last try; for "finished", a doubt that remains.
    reason: str = ""
    #: The last try ran out of memory.
    needs_memory: bool = False
    #: What the last try made of an image that then proved unusable.
    rejected: Path | None = None


def is_occupied(folder: Path) -> bool:
    return os.path.lexists(folder) and (not folder.is_dir() or folder.is_symlink() or any(folder.iterdir()))


def holds_a_result(folder: Path) -> bool:
    return any(segmenter.is_whole(folder) for segmenter in SEGMENTERS.values())


def assess(job: Job) -> Status:
    try:
        return _assess(job)
    except OSError as error:
        return Status("refused", f"{error.filename} cannot be read: {error.strerror}")


def assess_all(jobs: Sequence[Job]) -> list[Status]:
    # The time goes on reading and inflating images, which releases the interpreter's lock.
    with ThreadPoolExecutor(4) as pool:
        return list(track(pool.map(assess, jobs), "Checking segmentations", len(jobs)))


def _assess(job: Job) -> Status:
    folder, segmenter = job.folder, job.segmenter
    if segmenter.is_whole(folder):
        return _reusable(job)
    if holds_a_result(folder):
        return _made_otherwise(folder, f"by another program than {segmenter.title}")
    if subject_state(folder) == "running":
        lock = next(filter(Path.exists, (folder / "scripts" / name for name in LOCKS)), folder / "scripts")
        return Status(
            "refused",
            f"recon-all is running or was interrupted ({lock} exists). If you are sure that it has "
            "stopped, delete that file and pass --retry-failed",
        )
    if is_occupied(folder) and not job.retry_failed:
        # It may lie between two stages of someone's pipeline, or hold their manual edits.
        what = "failed" if subject_state(folder) == "failed" else "did not finish"
        end = log_end(folder / segmenter.log)
        return Status("refused", f"{segmenter.title} {what} in {folder}. {_RETRY}; that folder is kept.{end}")
    if unfinished := [name for name in job.needs if not segmenter.is_whole(job.subjects_dir / name)]:
        return Status("refused", f"it is made from {', '.join(unfinished)}, which must be finished first")
    if not (job.images or job.needs):
        return Status("refused", f"it has no T1 image, and no finished segmentation in {job.subjects_dir}")
    for image in job.images:
        if not image.is_file():
            return Status("refused", f"{image} is missing. If it is a DataLad link, get its content")
    from .t1 import header_problem

    problem = header_problem(job.images)
    return Status("refused", problem) if problem else _last_try(job)


def _reusable(job: Job) -> Status:
    record = Record.read(job.folder / "scripts")
    if record and (how := job.segmenter.difference(record.options, job.options)):
        return _made_otherwise(job.folder, how)
    same = record.has_images(job) if record and _is_at_hand(job) else _seems_the_same(job)
    if same is None:
        return Status("finished", "it could not be compared with a T1 image")
    if same:
        return Status("finished")
    return _made_otherwise(job.folder, f"from a different T1 than {job.images[0]}")


def _is_at_hand(job: Job) -> bool:
    return bool(job.images) and all(image.is_file() for image in job.images)


def _seems_the_same(job: Job) -> bool | None:
    """Tell whether a result that was made without us is of the job's images; None if nothing can show it."""
    if not _is_at_hand(job):
        return None
    noted = Record.read(_note_folder(job, job.notes)) if job.notes else None
    if noted and noted.has_images(job):
        return True
    from .image_match import shows

    same = shows(job.folder / job.segmenter.input_copy, job.images)
    return False if same is None and noted else same  # the image has changed, and the stats have not


def remember(job: Job) -> None:
    """Note the images that a result made without us is being reused for."""
    if job.notes and _is_at_hand(job) and not (job.folder / "scripts" / RECORD).exists():
        folder = _note_folder(job, job.notes)
        if not Record.read(folder):
            folder.mkdir(parents=True, exist_ok=True)
            Record.of(job).write(folder)


def note_differences(jobs: Sequence[Job]) -> None:
    """Warn if these finished subjects were not all made alike."""
    made: dict[str, list[str]] = {}
    for job in jobs:
        if (record := Record.read(job.folder / "scripts")) and record.settings:
            how = " ".join(f"{name}={value}" for name, value in record.settings.items())
            made.setdefault(how, []).append(job.name)
    if len(made) > 1:
        groups = "; ".join(f"{how}: {listing(names, 3)}" for how, names in made.items())
        logger.warning(
            "These scans were segmented in different ways, which shifts their measures. %s.", groups
        )


def _note_folder(job: Job, notes: Path) -> Path:
    return notes / f"{job.name}.{checksum(job.folder / job.segmenter.stats)[:16]}"


def _made_otherwise(folder: Path, how: str) -> Status:
    return Status("refused", f"{folder} was made {how}. Move that folder away, or use another SUBJECTS_DIR")


def _last_try(job: Job) -> Status:
    tries = [
        (one, record) for one in job.attempts() if (record := Record.read(one)) and record.has_inputs(job)
    ]
    if not tries:
        return Status("todo", "it has not been segmented")
    attempt, record = tries[-1]
    title, made = job.segmenter.title, attempt / job.working_name
    end = log_end(made / job.segmenter.log, attempt / CONSOLE)
    if (attempt / OUT_OF_MEMORY).exists():
        return Status("todo", f"{title} ran out of memory. Raise --recon-mem-gb, and run again.{end}", True)
    if not (attempt / FAILED).exists():
        return Status("todo", f"{title} has not finished.{end}")
    unusable = (attempt / FAILED).read_text(errors="replace")
    again = job.retry_failed or not record.has_installation(job)
    if unusable:
        return Status("todo" if again else "refused", unusable, rejected=made)
    if again:
        return Status("todo", f"{title} failed.{end}")
    return Status("refused", f"{title} failed. {_RETRY}, or fix its image.{end}")
