"""Choosing the reconstruction that stands for each scan: a finished one, or one to make."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, listing
from ..freesurfer import name_scans
from ..recon import Job, Status, arguments, assess_all, licence_variables
from ..recon.installation import is_writable
from ..recon.status import is_whole
from .dataset import Scan

logger = logging.getLogger(__name__)

_OTHER_PIPELINES = ("derivatives/*/sourcedata/freesurfer", "derivatives/freesurfer*")


@dataclass(frozen=True, kw_only=True)
class Reconstruction:
    """The options of `orgp bids` that say how scans are reconstructed."""

    fs_subjects_dir: Path | None = None
    fs_license_file: Path | None = None
    omp_nthreads: int = 1
    recon_mem_gb: float = 8
    recon_flags: str = ""
    retry_failed: bool = False


class Planned(NamedTuple):
    scan: Scan
    job: Job
    status: Status


def plan(scans: Sequence[Scan], dataset: Path, out: Path, settings: Reconstruction) -> list[Planned]:
    """Say where each scan stands. Nothing is written."""
    own = out.resolve() / "sourcedata" / "freesurfer"
    if settings.fs_subjects_dir:
        searched = [settings.fs_subjects_dir.resolve(), own]
    else:
        searched = [
            own,
            *(one.resolve() for where in _OTHER_PIPELINES for one in sorted(dataset.glob(where))),
        ]
    blank = Job(
        searched[0] if is_writable(searched[0]) else own,
        "",
        options=arguments.split_flags([settings.recon_flags]),
        variables=licence_variables(settings.fs_license_file),
        retry_failed=settings.retry_failed,
        notes=out / ".orgp" / "reused",
    )
    visits = Counter(scan.participant_id for scan in scans)
    choices = [_jobs(scan, blank, searched, only_visit=visits[scan.participant_id] == 1) for scan in scans]
    statuses = iter(assess_all([job for jobs in choices for job in jobs]))
    planned = [
        _choose(scan, jobs, list(islice(statuses, len(jobs))))
        for scan, jobs in zip(scans, choices, strict=True)
    ]
    if unchecked := [
        one.scan.name for one in planned if one.status.state == "finished" and one.status.reason
    ]:
        logger.info("Reused without a comparison with the T1, for lack of an image: %s.", listing(unchecked))
    averaged = {
        one.scan.participant_id: None
        for one in planned
        if one.status.state == "todo" and any(is_whole(home / one.scan.participant_id) for home in searched)
    }
    if averaged:
        logger.info(
            "One reconstruction cannot stand for several sessions, so not reused: %s.", listing(averaged)
        )
    return planned


def _jobs(scan: Scan, blank: Job, searched: Sequence[Path], *, only_visit: bool) -> list[Job]:
    """Return a job for each kind of T1 that the scan has, at its finished reconstruction if there is one."""
    spellings = [scan.name, scan.participant_id] if only_visit else [scan.name]
    folders = (home / name for home in searched for name in spellings)
    folder = next(filter(is_whole, folders), blank.subjects_dir / scan.name)
    return [
        replace(blank, subjects_dir=folder.parent, name=folder.name, images=tuple(map(Path.absolute, images)))
        for images in scan.kinds.values() or [()]
    ]


def _choose(scan: Scan, jobs: list[Job], statuses: list[Status]) -> Planned:
    job, status = next(
        (pair for pair in zip(jobs, statuses, strict=True) if pair[1].state == "finished"),
        (jobs[0], statuses[0]),
    )
    if name_scans([scan.name]) != [(scan.participant_id, scan.session_id, "cross")]:
        status = Status("refused", "its name reads as another person's session. Use letters and digits alone")
    elif status.state == "todo":
        try:
            arguments.check_subject(job.name)
        except InputError as error:
            return Planned(scan, job, Status("refused", str(error)))
        if len(jobs) > 1:
            reason = f"it has several kinds of T1 ({listing(scan.kinds)}). Choose one with --t1w-prefer"
            status = Status("refused", reason)
    return Planned(scan, job, status)
