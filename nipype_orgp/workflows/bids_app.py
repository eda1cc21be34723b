"""The BIDS App's two levels."""

import hashlib
import logging
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import bids, recon
from ..cohort import Cohort, read_scans
from ..errors import Exclusion, InputError, refuse_unusable
from ..options import Dataset, Evaluation, Prediction, Segmentation, Study
from ..output import staged
from ..paths import EXCLUDED_FILE
from ..progress import track
from ..steps.contact_sheet import CONTACT_SHEET, scan_folders, write_contact_sheet
from ..steps.outputs import check_study
from ..steps.predict import Scored, predict_scans
from ..tables import match_ids, read_table, write_excluded, write_table
from ..targets import check_targets
from .participant_files import PREVIEWS, draw_pages, listed_scans, result_files, write_people
from .preflight import checked_model, checked_study
from .publish import publish
from .segment import Running, run_jobs
from .workspace import work_folder

logger = logging.getLogger(__name__)

_SCORES = "predictions.tsv"


@dataclass(frozen=True, kw_only=True)
class App:
    """What both levels are given."""

    dataset: Path
    out: Path
    #: Without `participants`, the sheet is the dataset's own.
    study: Study
    evaluation: Evaluation = field(default_factory=Evaluation)
    prediction: Prediction = field(default_factory=Prediction)
    segmentation: Segmentation = field(default_factory=Segmentation)
    images: Dataset = field(default_factory=Dataset)
    running: Running = field(default_factory=Running)
    participant_label: Sequence[str] = ()
    session_label: Sequence[str] = ()
    model: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        return [Path(file) for file in (self.dataset, self.model, *self.study.files) if file]

    @property
    def subjects_dir(self) -> Path | None:
        return Path(self.images.fs_subjects_dir) if self.images.fs_subjects_dir else None

    @property
    def previews(self) -> Path:
        """Where the slices of subjects that were made without us are kept."""
        return self.out / PREVIEWS


def run_participants(app: App) -> list[Exclusion]:
    """Segment, and write each person's folder. Scans that fail are an error only once that is done."""
    blank, scans = _find(app)
    chosen = bids.in_sessions(scans, app.session_label)
    people = list(dict.fromkeys(scan.participant_id for scan in chosen))
    check_targets([app.out / CONTACT_SHEET, *result_files(app.out, people)], app.inputs)
    with _work(app, "participant") as work:
        prediction = replace(app.prediction, participants=_sheet(app, scans, work) if app.model else None)
        model = checked_model(app.model, prediction, blank.segmenter) if app.model else None
        study = app.study if model else checked_study(app.study, blank.segmenter)
        planned = bids.plan(chosen, app.dataset, app.out, blank, app.subjects_dir)
        recon.check_ready([one.job for one in planned if one.status.state == "todo"])
        bids.describe(app.out)
        jobs, statuses = [one.job for one in planned], [one.status for one in planned]
        statuses = run_jobs(jobs, statuses, app.segmentation, app.running, work)
        planned = [one._replace(status=status) for one, status in zip(planned, statuses, strict=True)]
        if app.session_label:  # a person's files keep the sessions that earlier runs put there
            earlier = listed_scans(app.out, people) - {scan.name for scan in chosen}
            others = [scan for scan in scans if scan.name in earlier]
            planned += bids.plan(others, app.dataset, app.out, blank, app.subjects_dir)
        planned = _inspected(app, planned)
        sources, excluded = _sources(planned, work)
        tables, pages, read = {}, {}, None
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            if sources and model and app.model:
                scored = Scored.of(model, sources, prediction)
                read, excluded = scored.scans, [*excluded, *scored.cohort.excluded]
                if len(scored.cohort):
                    tables["predictions"] = predictions = scored.predictions()
                    pages = draw_pages(scored, predictions, app.model, app.out, Path(scratch))
            elif sources:
                read = read_scans(sources, study)
                excluded += read.excluded
            if read is not None:
                tables["features"] = read.table
            write_people(app.out, people, tables, excluded, pages, app.inputs)
        if not (app.participant_label or app.session_label):
            _draw(app, planned, sources, work, read)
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
    tables = (_SCORES, EXCLUDED_FILE) if app.model else ()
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
        planned = bids.plan(scans, app.dataset, app.out, blank, app.subjects_dir)
        recon.note_differences([one.job for one in planned if one.status.state == "finished"])
        planned = _inspected(app, planned)
        sources, excluded = _sources(planned, work)
        if not sources:
            refuse_unusable(excluded, usable=0, where=str(app.dataset), skip_invalid=False)
        bids.describe(app.out)
        _draw(app, planned, sources, work)
        earlier = write_excluded(excluded, work / "excluded.tsv")
        if app.model:
            with tempfile.TemporaryDirectory(dir=work) as scratch:
                options = {**vars(app.prediction), "participants": sheet}
                predict_scans(app.model, sources, Path(scratch, _SCORES), excluded_file=earlier, **options)
                publish({file.name: file for file in Path(scratch).glob("*.tsv")}, app.out, app.inputs)
            return app.out / _SCORES
        from .run import run_study

        study = replace(checked_study(app.study, blank.segmenter), participants=sheet)
        if app.participant_label or app.session_label:
            study = _narrowed(study, planned, work)
        running: dict[str, Any] = {"plugin": app.running.plugin, "plugin_args": app.running.plugin_args}
        return run_study(
            sources, study, app.out / "group", app.evaluation, excluded_file=earlier, work_dir=work, **running
        )


def _find(app: App) -> tuple[recon.Job, list[bids.Scan]]:
    """Return what the jobs share, and the chosen people's scans from every session."""
    blank = recon.blank_job(app.segmentation, app.out)
    filters = bids.read_filters(Path(file)) if (file := app.images.bids_filter_file) else None
    scans = bids.find_scans(
        app.dataset,
        app.participant_label,
        app.images.t1w_prefer,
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


def _draw(
    app: App, planned: list[bids.Planned], sources: list[Path], work: Path, read: Cohort | None = None
) -> None:
    failed = {one.scan.name: one.status for one in planned if one.status.state != "finished"}
    folders = scan_folders(sources)
    if page := write_contact_sheet(work / CONTACT_SHEET, folders, app.previews, scans=read, failed=failed):
        with staged(app.out, inputs=app.inputs) as folder:
            (folder / CONTACT_SHEET).write_bytes(page.read_bytes())
        logger.info("Look at the segmentations in %s.", app.out / CONTACT_SHEET)


@contextmanager
def _work(app: App, level: str) -> Iterator[Path]:
    """Yield a work folder for these people and this OUT, so that jobs on others can share --work-dir."""
    who = sorted(label.removeprefix("sub-") for label in app.participant_label), sorted(app.session_label)
    name = f"{level}_{hashlib.sha256(ascii((app.out.resolve(), who)).encode()).hexdigest()[:12]}"
    inputs = [*app.inputs, *filter(None, [app.subjects_dir])]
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


def _narrowed(study: Study, planned: list[bids.Planned], work: Path) -> Study:
    """Return the study with only the chosen people in its sheet; the others would count as lacking a scan."""
    sheet = read_table(study.participants, id_column=study.id, session=study.session)
    people = list(dict.fromkeys(one.scan.participant_id for one in planned))
    chosen = match_ids(
        people, sheet.ids.tolist(), wanted_from="--participant-label", known_from=str(sheet.path)
    )
    rows = sheet.take(sheet.ids.isin(list(chosen.values())).to_numpy()).cells
    return replace(study, participants=write_table(rows, work / "participants.tsv"))
