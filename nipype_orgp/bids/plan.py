"""Choosing the segmentation that stands for each scan: a finished one, or one to make."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, listing
from ..freesurfer import name_scans
from ..freesurfer.folders import all_subject_folders, scan_name
from ..recon import Job, Status, arguments, assess_all
from ..recon.segmenter import is_writable
from .dataset import Scan

logger = logging.getLogger(__name__)


class Planned(NamedTuple):
    scan: Scan
    job: Job
    status: Status


def plan(scans: Sequence[Scan], dataset: Path, out: Path, blank: Job, named: Path | None) -> list[Planned]:
    """Say where each scan stands. `named` is the user's SUBJECTS_DIR, if any. Nothing is written."""
    own = out.resolve() / "sourcedata" / blank.segmenter.home
    searched = [named.resolve(), own] if named else [own, dataset.resolve()]
    home = searched[0] if is_writable(searched[0]) else own
    blank = replace(blank, subjects_dir=home, notes=out / ".orgp" / "reused")
    found: dict[str, list[Path]] = defaultdict(list)
    for folder in (folder for place in searched for folder in all_subject_folders(place)):
        found[scan_name(folder).removesuffix("_T1w")].append(Path(folder))

    def finished(*names: str) -> Path | None:
        return next((one for name in names for one in found[name] if blank.segmenter.is_whole(one)), None)

    choices = [
        _jobs(scan, blank, finished(scan.name, *[scan.participant_id] * scan.only_visit)) for scan in scans
    ]
    statuses = iter(assess_all([job for jobs in choices for job in jobs]))
    planned = [
        _choose(scan, jobs, list(islice(statuses, len(jobs))))
        for scan, jobs in zip(scans, choices, strict=True)
    ]
    if unchecked := [
        one.scan.name for one in planned if one.status.state == "finished" and one.status.reason
    ]:
        logger.info("Reused without a comparison with the T1, for lack of an image: %s.", listing(unchecked))
    people = dict.fromkeys(one.scan.participant_id for one in planned if one.status.state == "todo")
    if averaged := list(filter(finished, people)):
        logger.info(
            "One reconstruction cannot stand for several sessions, so not reused: %s.", listing(averaged)
        )
    return planned


def _jobs(scan: Scan, blank: Job, finished: Path | None) -> list[Job]:
    """Return a job for each kind of T1 that the scan has, at its finished segmentation if there is one."""
    folder = finished or blank.subjects_dir / scan.name
    return [
        replace(blank, subjects_dir=folder.parent, name=folder.name, images=tuple(map(Path.absolute, images)))
        for images in scan.kinds.values() or [()]
    ]


def _choose(scan: Scan, jobs: list[Job], statuses: list[Status]) -> Planned:
    job, status = min(
        zip(jobs, statuses, strict=True),
        key=lambda pair: ("finished", "todo", "refused").index(pair[1].state),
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
