"""The BIDS App's two levels."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import bids, recon
from ..errors import Exclusion, InputError, listing, refuse_unusable
from ..freesurfer import read_scans
from ..model import Model, load_model
from ..options import Evaluation, Study
from ..steps.predict import read_extras
from ..tables import match_ids, read_table, write_excluded, write_table
from .participant_files import write_people
from .predict import init_predict_wf
from .publish import publish
from .recon import init_recon_wf
from .run import run_study, work_folder
from .running import run_workflow

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class App:
    """What both levels are given."""

    dataset: Path
    out: Path
    #: Its `participants` need not exist unless a study is run, or the model needs a sheet.
    study: Study
    evaluation: Evaluation = field(default_factory=Evaluation)
    reconstruction: bids.Reconstruction = field(default_factory=bids.Reconstruction)
    participant_label: Sequence[str] = ()
    t1w_prefer: Sequence[str] = ()
    model: Path | None = None
    prevalence: Sequence[float] | None = None
    plugin: str = "MultiProc"
    plugin_args: dict[str, Any] | None = None
    work_dir: Path | None = None

    @property
    def sheet(self) -> Path | None:
        return Path(self.study.participants) if Path(self.study.participants).is_file() else None

    @property
    def inputs(self) -> list[Path]:
        return [Path(file) for file in (self.dataset, self.model, *self.study.files) if file]


def run_participants(app: App) -> list[Exclusion]:
    """Reconstruct, and write each person's folder. Scans that fail are an error only once that is done."""
    model = _checked_model(app, app.model) if app.model else None
    planned = _plan(app)
    todo = [one for one in planned if one.status.state == "todo"]
    recon.check_ready([one.job for one in todo])
    with _work(app, "participant") as work:
        bids.describe(app.out)
        for one in planned:
            if one.status.state == "finished":
                recon.remember(one.job)
        if todo:
            after = _reconstruct(app, todo, planned, work)
            planned = [after.get(one.scan.name, one) for one in planned]
        sources, excluded = _sources(planned, work)
        tables, pages = {}, None
        if sources:
            scans = read_scans(sources, model.blocks["mri"] if model else app.study.features)
            tables["features"] = scans.table
            excluded += scans.excluded
        if model and sources and len(scans.table):
            sheet = app.sheet and read_table(app.sheet, id_column=app.study.id)
            admitted, refused = model.admit(scans.table, sheet, read_extras(app.study.extra, app.study.id))
            excluded += refused
            if len(admitted):
                scored = _predict(app, sources, work, report=True, skip_invalid=True)
                tables["predictions"] = read_table(scored.predictions_file).cells
                pages = Path(scored.report_dir)
        people = list(dict.fromkeys(one.scan.participant_id for one in planned))
        write_people(app.out, people, tables, excluded, pages, app.inputs)
    usable = len(planned) - len(excluded)
    logger.info("The results of %d of %d scans are in %s.", usable, len(planned), app.out)
    refuse_unusable(excluded, usable=usable, where=str(app.dataset), skip_invalid=app.study.skip_invalid)
    return excluded


def run_group(app: App) -> Path:
    """Run the study on the finished reconstructions or, with a model, gather everyone's scores."""
    if not (app.model or app.sheet):
        raise InputError(
            f"{app.study.participants} is missing. Name a sheet of labels with --participants, or a --model."
        )
    planned = _plan(app)
    with _work(app, "group") as work:
        sources, excluded = _sources(planned, work)
        if not sources:
            refuse_unusable(excluded, usable=0, where=str(app.dataset), skip_invalid=False)
        earlier = write_excluded(excluded, work / "excluded.tsv")
        if app.model:
            scored = _predict(app, sources, work, excluded_file=earlier, skip_invalid=app.study.skip_invalid)
            files = [Path(file) for file in (scored.predictions_file, scored.excluded_file) if file]
            bids.describe(app.out)
            publish({file.name: file for file in files}, app.out, app.inputs)
            return app.out / "predictions.tsv"
        study = _narrowed(app.study, planned, work) if app.participant_label else app.study
        running: dict[str, Any] = {"plugin": app.plugin, "plugin_args": app.plugin_args, "work_dir": work}
        bids.describe(app.out)
        return run_study(sources, study, app.out / "group", app.evaluation, excluded_file=earlier, **running)


def _plan(app: App) -> list[bids.Planned]:
    scans = bids.find_scans(app.dataset, app.participant_label, app.t1w_prefer)
    bids.check_output(app.out, app.dataset)
    return bids.plan(scans, app.dataset, app.out, app.reconstruction)


def _checked_model(app: App, file: Path) -> Model:
    """Load the model, and make sure now of what scoring will need hours from now."""
    model = load_model(file)
    model.check_prevalence(app.prevalence)
    if lacking := [block for block in model.blocks if block not in ("mri", *app.study.extra)]:
        raise InputError(f"{file} needs the table of {listing(lacking)}. Pass --extra {lacking[0]}=TABLE.")
    if columns := [*model.covariates, *filter(None, [model.site])]:
        if not app.sheet:
            raise InputError(f"{file} needs {listing(columns)} from a sheet. Name one with --participants.")
        sheet = read_table(app.sheet, id_column=app.study.id)
        for column in columns:
            sheet.column(column)
    return model


@contextmanager
def _work(app: App, level: str) -> Iterator[Path]:
    """Yield a work folder for these people and this OUT, so that jobs on others can share --work-dir."""
    who = sorted(label.removeprefix("sub-") for label in app.participant_label)
    name = f"{level}_{hashlib.sha256(ascii((app.out.resolve(), who)).encode()).hexdigest()[:12]}"
    inputs = [*app.inputs, *filter(None, [app.reconstruction.fs_subjects_dir])]
    with work_folder(app.work_dir, name, app.out, inputs, plugin=app.plugin) as work:
        (work / name).mkdir(exist_ok=True)
        yield work / name


def _reconstruct(
    app: App, todo: list[bids.Planned], planned: list[bids.Planned], work: Path
) -> dict[str, bids.Planned]:
    """Run recon-all on `todo`, and return where each of them then stands."""
    settings = app.reconstruction
    for one in planned:
        if one.status.state == "refused":
            logger.warning("%s is left out: %s", one.scan.name, one.status.reason.partition("\n")[0])
    logger.info("Reconstructing %d of %d scans in %s.", len(todo), len(planned), todo[0].job.subjects_dir)
    wf = init_recon_wf(
        [one.job.name for one in todo],
        t1_files=[one.job.images for one in todo],
        subjects_dir=todo[0].job.subjects_dir,
        license_file=settings.fs_license_file,
        omp_nthreads=settings.omp_nthreads,
        mem_gb=settings.recon_mem_gb,
        flags=settings.recon_flags.split(),
        retry_failed=settings.retry_failed,
        skip_invalid=True,
    )
    # Each poll goes through every waiting node, for hours on end.
    wf.config["execution"] = {"poll_sleep_duration": str(min(5, len(todo) / 20))}
    problems: dict[str, str] = {}

    def note(node: Any, status: str) -> None:
        if status == "end" and node.name.startswith("recon_") and (outputs := _outputs(node)):
            name = node.inputs.subject_id
            problems[name] = outputs.problem
            ending = "failed" if outputs.problem else "finished"
            logger.info("%s: %s (%d of %d)", name, ending, len(problems), len(todo))

    arguments = {**(app.plugin_args or {}), "status_callback": note}
    try:
        run_workflow(
            wf, plugin=app.plugin, nprocs=app.evaluation.nprocs, work_dir=work, plugin_args=arguments
        )
    except InputError:
        if sum(map(bool, problems.values())) < len(todo):
            raise  # or else it says that all these failed; those finished earlier are still written
    statuses = [
        recon.Status("refused" if (why := problems[one.job.name]) else "finished", why) for one in todo
    ]
    return {one.scan.name: one._replace(status=status) for one, status in zip(todo, statuses, strict=True)}


def _outputs(node: Any) -> Any:
    try:
        return node.result.outputs
    except FileNotFoundError:  # Nipype also says "end" of a node that was interrupted
        return None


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


def _predict(app: App, sources: list[Path], work: Path, **settings: Any) -> Any:
    """Score here and now: it takes seconds, which is less than a job would wait."""
    wf = init_predict_wf(
        sources=sources,
        model_file=app.model,
        participants_file=app.sheet,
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
