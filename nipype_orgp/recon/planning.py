"""From the options of a command to the job that they ask for."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError, hint, listing
from ..options import Segmentation
from .installation import licence_variables
from .job import Job
from .recon_flags import as_options, split_flags
from .run_samseg import SAMSEG, mode_options
from .segmenter import Segmenter
from .status import SEGMENTERS


def choose_segmenter(name: str, *, coarse: bool, flags: Iterable[str]) -> Segmenter:
    """Return the segmenter called `name`, and refuse the options that belong to the other."""
    if name not in SEGMENTERS:
        raise InputError(f"{name!r} is not one of {listing(SEGMENTERS)}.{hint(name, SEGMENTERS)}")
    segmenter = SEGMENTERS[name]
    if segmenter is SAMSEG and any(flags):
        raise InputError(
            "--recon-flags has no effect on SAMSEG. Leave it out, or pass --segmenter recon-all."
        )
    if segmenter is not SAMSEG and coarse:
        raise InputError("--coarse has no effect on recon-all. Leave it out, or pass --segmenter samseg.")
    return segmenter


def blank_job(settings: Segmentation, subjects_dir: Path) -> Job:
    """Return what all of a command's jobs share: everything but a name and images."""
    flags = split_flags([settings.recon_flags or ""], shared=True, has_threads=True)
    segmenter = choose_segmenter(settings.segmenter, coarse=settings.coarse, flags=flags)
    return Job(
        segmenter,
        subjects_dir,
        "",
        flags=flags,
        options=mode_options(settings.coarse) if segmenter is SAMSEG else as_options(flags),
        variables=licence_variables(settings.fs_license_file),
        retry_failed=settings.retry_failed,
    )
