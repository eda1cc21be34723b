"""The BIDS App's two levels."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import bids, recon
from ..cohort import read_scans, read_sheets
from ..errors import Exclusion, InputError, listing, refuse_unusable
from ..model import Model, load_model
from ..options import Evaluation, Study
from ..output import check_targets, staged
from ..progress import track
from ..steps.contact_sheet import CONTACT_SHEET, write_contact_sheet
from ..steps.outputs import check_study
from ..tables import match_ids, read_table, write_excluded, write_table
from .participant_files import listed_scans, result_files, write_people
from .predict import init_predict_wf
from .publish import publish
from .run import run_study, work_folder
from .running import run_workflow
from .segment import Running, run_jobs

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class App:
    """What both levels are given."""

    dataset: Path
    out: Path
    #: Without `participants`, the sheet is the dataset's own.
    study: Study
    evaluation: Evaluation = field(default_factory=Evaluation)
    segmentation: recon.Segmentation = field(default_factory=recon.Segmentation)
    running: Running = field(default_factory=Running)
    participant_label: Sequence[str] = ()
    session_label: Sequence[str] = ()
    t1w_prefer: Sequence[str] = ()
    bids_filter_file: Path | None = None
    fs_subjects_dir: Path | None = None
    model: Path | None = None
    prevalence: Sequence[float] | None = None

    @property
    def inputs(self) -> list[Path]:
        return [Path(file) for file in (self.dataset, self.model, *self.study.files) if file]

    @property
    def previews(self) -> Path:
        """Where the slices of subjects that were made without us are kept."""
        return self.out / ".orgp" / "previews"


def run_participants(app: App) -> list[Exclusion]:
    """Segment, and write each person's folder. Scans that fail are an error only once that is done."""
    blank, scans = _find(app)
    chosen = bids.in_sessions(scans, app.session_label)
    people = list(dict.fromkeys(scan.participant_id for scan in chosen))
    check_targets([app.out / CONTACT_SHEET, *result_files(app.out, people)], app.inputs)
    with _work(app, "participant") as work:
        sheet = _sheet(app, scans, work) if app.model else None
        model = _checked_model(app, app.model, sheet) if app.model else None
        planned = bids.plan(chosen, app.dataset, app.out, blank, app.fs_subjects_dir)
        recon.check_ready([one.job for one in planned if one.status.state == "todo"])
        bids.describe(app.out)
        jobs, statuses = [one.job for one in planned], [one.status for one in planned]
        statuses = run_jobs(jobs, statuses, app.segmentation, app.running, work)
        planned = [one._replace(status=status) for one, status in zip(planned, statuses, strict=True)]
        if app.session_label:  # a person's files keep the sessions that earlier runs put there
            earlier = listed_scans(app.out, people) - {scan.name for scan in chosen}
            others = [scan for scan in scans if scan.name in earlier]
            planned += bids.plan(others, app.dataset, app.out, blank, app.fs_subjects_dir)
        planned = _inspected(app, planned)
        sources, excluded = _sources(planned, work)
        tables, pages = {}, None
        if sources:
            read = model.read(sources) if model else read_scans(sources, app.study)
            tables["features"] = read.table
            excluded += read.excluded
        if model and sources and len(read.table):
            admitted = model.complete(
                replace(read, excluded=[]), read_sheets(replace(app.study, participants=sheet))
            )
            excluded += admitted.excluded
            if len(admitted):
                scored = _predict(app, sources, sheet, work, report=True, skip_invalid=True)
                tables["predictions"] = read_table(scored.predictions_file).cells
                pages = Path(scored.report_dir)
        write_people(app.out, people, tables, excluded, pages, app.inputs)
        if not (app.participant_label or app.session_label):
            _draw(app, planned, work)
    usable = len(planned) - len(excluded)
    logger.info("The results of %d of %d scans are in %s.", usable, len(planned), app.out)
    refuse_unusable(excluded, usable=usable, where=str(app.dataset), skip_invalid=app.study.skip_invalid)
    return excluded


def run_group(app: App) -> Path:
    """Run the study on the finished segmentations or, with a model, gather everyone's scores."""
    blank, scans = _find(app)
    if blank.segmenter is recon.SAMSEG and not app.segmentation.coarse:
        blank = replace(blank, options=())  # the mode need not be named again
    scans = bids.in_sessions(scans, app.session_label)
    tables = ("predictions.tsv", "excluded.tsv") if app.model else ()
    check_targets([app.out / name for name in (CONTACT_SHEET, *tables)], app.inputs)
    if not app.model:
        check_study(app.out / "group", (), app.inputs)
    with _work(app, "group") as work:
        sheet = _sheet(app, scans, work)
        if not (app.model or sheet):
            raise InputError(
                f"{app.dataset / 'participants.tsv'} is missing. Name a sheet of labels with --participants, "
                "or a --model."
            )
        planned = bids.plan(scans, app.dataset, app.out, blank, app.fs_subjects_dir)
        recon.note_differences([one.job for one in planned if one.status.state == "finished"])
        planned = _inspected(app, planned)
        sources, excluded = _sources(planned, work)
        if not sources:
            refuse_unusable(excluded, usable=0, where=str(app.dataset), skip_invalid=False)
        bids.describe(app.out)
        _draw(app, planned, work)
        earlier = write_excluded(excluded, work / "excluded.tsv")
        if app.model:
            skip = app.study.skip_invalid
            scored = _predict(app, sources, sheet, work, excluded_file=earlier, skip_invalid=skip)
            files = [Path(file) for file in (scored.predictions_file, scored.excluded_file) if file]
            publish({file.name: file for file in files}, app.out, app.inputs)
            return app.out / "predictions.tsv"
        study = replace(app.study, participants=str(sheet))
        if app.participant_label or app.session_label:
            study = _narrowed(study, planned, work)
        running: dict[str, Any] = {"plugin": app.running.plugin, "plugin_args": app.running.plugin_args}
        return run_study(
            sources, study, app.out / "group", app.evaluation, excluded_file=earlier, work_dir=work, **running
        )


def _find(app: App) -> tuple[recon.Job, list[bids.Scan]]:
    """Return what the jobs share, and the chosen people's scans from every session."""
    blank = recon.blank_job(app.segmentation, app.out)
    filters = bids.read_filters(app.bids_filter_file) if app.bids_filter_file else None
    scans = bids.find_scans(
        app.dataset,
        app.participant_label,
        app.t1w_prefer,
        filters,
        average_runs=blank.segmenter.averages_runs,
    )
    bids.check_output(app.out, app.dataset)
    return blank, scans


def _sheet(app: App, scans: list[bids.Scan], work: Path) -> Path | None:
    named = app.study.participants
    return Path(named) if named else bids.dataset_sheet(app.dataset, scans, work)


def _inspected(app: App, planned: list[bids.Planned]) -> list[bids.Planned]:
    """Refuse the reused results whose images show that they are not of a whole brain's T1."""

    def inspect(one: bids.Planned) -> bids.Planned:
        preview = recon.load_preview(one.job.folder, app.previews) if one.status.state == "finished" else None
        if preview and preview.problem:
            return one._replace(status=recon.Status("refused", preview.problem, rejected=one.job.folder))
        return one

    with ThreadPoolExecutor(4) as pool:
        return list(track(pool.map(inspect, planned), "Checking images", len(planned)))


def _draw(app: App, planned: list[bids.Planned], work: Path) -> None:
    folders = {one.scan.name: one.job.folder for one in planned if one.status.state == "finished"}
    failed = {one.scan.name: one.status for one in planned if one.status.state != "finished"}
    if page := write_contact_sheet(work / CONTACT_SHEET, folders, failed, app.previews):
        with staged(app.out, inputs=app.inputs) as folder:
            (folder / CONTACT_SHEET).write_bytes(page.read_bytes())
        logger.info("Look at the segmentations in %s.", app.out / CONTACT_SHEET)


def _checked_model(app: App, file: Path, sheet_file: Path | None) -> Model:
    """Load the model, and make sure now of what scoring will need hours from now."""
    model = load_model(file)
    model.check_prevalence(app.prevalence)
    if lacking := [
        block
        for block in {one.block for one in model.variables}
        if block not in ("", "predictors", *app.study.extra)
    ]:
        raise InputError(f"{file} needs the table of {listing(lacking)}. Pass --extra {lacking[0]}=TABLE.")
    if columns := [*model.covariates, *filter(None, [model.site])]:
        if not sheet_file:
            raise InputError(f"{file} needs {listing(columns)} from a sheet. Name one with --participants.")
        sheet = read_table(sheet_file, id_column=app.study.id)
        for column in columns:
            sheet.column(column)
    return model


@contextmanager
def _work(app: App, level: str) -> Iterator[Path]:
    """Yield a work folder for these people and this OUT, so that jobs on others can share --work-dir."""
    who = sorted(label.removeprefix("sub-") for label in app.participant_label), sorted(app.session_label)
    name = f"{level}_{hashlib.sha256(ascii((app.out.resolve(), who)).encode()).hexdigest()[:12]}"
    inputs = [*app.inputs, *filter(None, [app.fs_subjects_dir])]
    with work_folder(app.running.work_dir, name, app.out, inputs, plugin=app.running.plugin) as work:
        (work / name).mkdir(exist_ok=True)
        yield work / name


def _sources(planned: list[bids.Planned], work: Path) -> tuple[list[Path], list[Exclusion]]:
    """Return the finished scans' folders, each under its scan's name, and why the others have none."""
    sources, excluded = [], []
    for scan, job, status in planned:
        if status.state != "finished":
            advice = "run the participant level: " if status.state == "todo" else ""
            excluded.append(scan.excluded(advice + status.reason))
        elif job.name == scan.name:
            sources.append(job.folder)
        else:  # fMRIPrep leaves the session out of the name
            link = work / "subjects" / scan.name
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(job.folder)
            sources.append(link)
    return sources, excluded


def _predict(app: App, sources: list[Path], sheet: Path | None, work: Path, **settings: Any) -> Any:
    """Score here and now: it takes seconds, which is less than a job would wait."""
    wf = init_predict_wf(
        sources=sources,
        model_file=app.model,
        participants_file=sheet,
        id=app.study.id,
        extra=dict(app.study.extra),
        prevalence=list(app.prevalence) if app.prevalence else None,
        **settings,
    )
    return run_workflow(wf, work_dir=work)["predict"].result.outputs


def _narrowed(study: Study, planned: list[bids.Planned], work: Path) -> Study:
    """Return the study with only the chosen people in its sheet; the others would count as lacking a scan."""
    sheet = read_table(study.participants, id_column=study.id)
    people = list(dict.fromkeys(one.scan.participant_id for one in planned))
    chosen = match_ids(
        people, sheet.ids.tolist(), wanted_from="--participant-label", known_from=str(sheet.path)
    )
    rows = sheet.cells[sheet.ids.isin(list(chosen.values())).to_numpy()]
    return replace(study, participants=write_table(rows, work / "participants.tsv"))
