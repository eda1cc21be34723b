"""Segmenting a command's scans, whatever the program and the plugin; and `orgp segment` as a function."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import recon
from ..errors import Exclusion, InputError, listing, refuse_unusable
from ..options import QuickSegmentation, Segmentation
from ..paths import EXCLUDED_FILE
from ..recon import Job, Status
from ..recon.naming import name_images
from ..steps.contact_sheet import CONTACT_SHEET, scan_folders, write_contact_sheet
from ..tables import write_excluded
from ..targets import check_targets
from .publish import publish
from .workspace import work_folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Running:
    """Where and how many at a time."""

    plugin: str = "MultiProc"
    plugin_args: dict[str, Any] | None = None
    nprocs: int | None = None
    work_dir: Path | None = None


def segment_images(
    images: Sequence[Path], out: Path, settings: QuickSegmentation, running: Running
) -> list[Exclusion]:
    """Give each image a folder in `out`, and draw them all. Failures are an error only once that is done."""
    check_targets([out / CONTACT_SHEET, out / EXCLUDED_FILE], images)
    blank = replace(recon.blank_job(settings, out.resolve()), notes=out / ".orgp" / ".reused")
    jobs = [replace(blank, name=name, images=echoes) for name, echoes in name_images(images).items()]
    statuses = recon.assess_all(jobs)
    recon.check_ready([job for job, status in zip(jobs, statuses, strict=True) if status.state == "todo"])
    with work_folder(running.work_dir, "recon_wf", out, images, plugin=running.plugin) as work:
        statuses = run_jobs(jobs, statuses, settings, running, work)
    failed = {job.name: one for job, one in zip(jobs, statuses, strict=True) if one.state != "finished"}
    excluded = [Exclusion(name, status.reason) for name, status in failed.items()]
    # The sheet shows earlier runs' scans too.
    folders = scan_folders([out] if out.is_dir() else [])
    folders = {name: folder for name, folder in folders.items() if folder.name not in failed}
    with tempfile.TemporaryDirectory() as scratch:
        cache = out / ".orgp" / ".previews"
        sheet = write_contact_sheet(Path(scratch, CONTACT_SHEET), folders, cache, failed=failed)
        files = {CONTACT_SHEET: sheet, EXCLUDED_FILE: write_excluded(excluded, Path(scratch, EXCLUDED_FILE))}
        publish({name: file for name, file in files.items() if file}, out, images)
    if sheet:
        logger.info("Look at the segmentations in %s.", out / CONTACT_SHEET)
    usable = len(jobs) - len(excluded)
    logger.info("%d of %d scans are segmented in %s.", usable, len(jobs), out)
    refuse_unusable(excluded, usable=usable, where=str(out), skip_invalid=settings.skip_invalid)
    return excluded


def run_jobs(
    jobs: Sequence[Job], statuses: Sequence[Status], settings: Segmentation, running: Running, work: Path
) -> list[Status]:
    """Run those of `jobs` that are to do, and return where all then stand: finished or refused."""
    standing = dict(enumerate(statuses))
    for job, status in zip(jobs, statuses, strict=True):
        if status.state == "finished":
            recon.remember(job)
    if todo := [number for number, status in standing.items() if status.state == "todo"]:
        first = jobs[todo[0]]
        for job, status in zip(jobs, statuses, strict=True):
            if status.state == "refused":
                logger.warning("%s is left out: %s", job.name, status.reason.partition("\n")[0])
        logger.info(
            "%s %d of %d scans in %s.", first.segmenter.doing, len(todo), len(jobs), first.subjects_dir
        )

        def run(numbers: list[int], mem_gb: float) -> None:
            after = _run([jobs[number] for number in numbers], settings, running, mem_gb, work)
            standing.update(zip(numbers, after, strict=True))

        mem_gb = settings.recon_mem_gb or first.segmenter.mem_gb(first.variables)
        run(todo, mem_gb)
        starved = [number for number in todo if standing[number].needs_memory]
        # On one machine, a scan gets more memory only by having fewer beside it.
        crowded = running.plugin == "MultiProc" and running.nprocs != 1 and len(todo) > 1
        if starved and (crowded or running.plugin == "SLURM"):
            names = listing(jobs[number].name for number in starved)
            logger.warning("Out of memory, so trying again with %g GB each: %s.", 2 * mem_gb, names)
            try:
                run(starved, 2 * mem_gb)
            except InputError as error:  # no node may have so much; the others' results are still written
                logger.warning("%s", error)
    recon.note_differences([jobs[number] for number, one in standing.items() if one.state == "finished"])
    return list(standing.values())


def _run(
    jobs: list[Job], settings: Segmentation, running: Running, mem_gb: float, work: Path
) -> list[Status]:
    from .recon import init_recon_wf
    from .running import run_workflow

    wf = init_recon_wf(
        [job.name for job in jobs],
        t1_files=[job.images for job in jobs],
        subjects_dir=jobs[0].subjects_dir,
        segmenter=settings.segmenter,
        coarse=settings.coarse,
        license_file=settings.fs_license_file,
        omp_nthreads=settings.omp_nthreads,
        mem_gb=mem_gb,
        flags=jobs[0].flags,
        retry_failed=settings.retry_failed,
        skip_invalid=True,
    )
    problems: dict[str, str] = {}

    def note(node: Any, status: str) -> None:
        if status == "end" and node.name.startswith("recon_") and (outputs := _outputs(node)):
            name = node.inputs.subject_id
            problems[name] = outputs.problem
            ending = "failed" if outputs.problem else "finished"
            logger.info("%s: %s (%d of %d)", name, ending, len(problems), len(jobs))

    memory = {"memory_gb": settings.mem_gb} if settings.mem_gb else {}
    arguments = {**(running.plugin_args or {}), **memory, "status_callback": note}
    try:
        run_workflow(wf, plugin=running.plugin, nprocs=running.nprocs, work_dir=work, plugin_args=arguments)
    except InputError:
        if sum(map(bool, problems.values())) < len(jobs):
            raise  # or else it says that all these failed; those finished earlier are still written
    return [
        recon.assess(job)._replace(state="refused", reason=why)
        if (why := problems[job.name])
        else Status("finished")
        for job in jobs
    ]


def _outputs(node: Any) -> Any:
    try:
        return node.result.outputs
    except FileNotFoundError:  # Nipype also says "end" of a node that was interrupted
        return None
