"""The commands that start from T1 images."""

from pathlib import Path
from typing import Any

import click

from ..errors import Exclusion
from ..options import Dataset, Evaluation, Prediction, QuickSegmentation, Segmentation, Study
from ..settings import options_of
from . import options
from .checks import check_folder
from .results import show_results

_LABEL_FLAGS = ("--participant-label", "--participant_label")
_SESSION_FLAGS = ("--session-label", "--session_label")
_LEVELS = ("participant", "group")


class _BidsCommand(click.Command):
    """BIDS Apps take several labels after one flag, which click has no form for."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word if word in (*_LABEL_FLAGS, *_SESSION_FLAGS) else ""
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        # Labels before the three arguments would have swallowed them.
        if flag and len(args) > 4 and args[-1] in _LEVELS and spread[-6::2] == [flag] * 3:
            spread[-6:] = args[-3:]
        return super().parse_args(ctx, spread)


_running = options.together(
    options.plugin("MultiProc"),
    click.option("-w", "--work-dir", type=options.NEW_FOLDER, help="Keep Nipype's work here, outside OUT."),
)


@click.command(short_help="Segment T1 images, and draw the results for checking.")
@click.argument("images", metavar="T1...", nargs=-1, required=True, type=options.FILE)
@options.out_folder
@options.gathered("settings", QuickSegmentation)
@options.declared(Evaluation, but=options_of(Evaluation).keys() - {"nprocs"})
@_running
def segment(images: tuple[Path, ...], out: Path, settings: QuickSegmentation, **given: Any) -> None:
    """Give each T1 image a folder in OUT, which is then a SOURCE for the other commands.

    Finished scans are reused. Look at OUT/segmentations.html before you trust them.
    """
    check_folder(out)
    from ..workflows.segment import Running, segment_images

    _list(segment_images(images, out, settings, options.take(Running, given)))


def _list(excluded: list[Exclusion]) -> None:
    for one in excluded:
        click.echo(f"Left out {one.name}: {one.reason}", err=True)


@click.command(cls=_BidsCommand, short_help="Run as a BIDS App: from T1 images to scores, or to a study.")
@click.argument("dataset", metavar="BIDS_DIR", type=options.FOLDER)
@click.argument("out", type=options.NEW_FOLDER)
@click.argument("level", metavar="participant|group", type=click.Choice(_LEVELS))
@click.option(
    *_LABEL_FLAGS, metavar="LABEL...", multiple=True, help="Only these people, with or without sub-."
)
@click.option(
    *_SESSION_FLAGS, metavar="LABEL...", multiple=True, help="Only these sessions, with or without ses-."
)
@options.gathered("images", Dataset)
@options.gathered("segmentation", Segmentation)
@_running
@click.option(
    "--model",
    metavar="FILE",
    callback=options.model_file,
    help="Score with this model, or with oasis1, instead of training one.",
)
@click.option(
    "--participants",
    type=options.FILE,
    help="Sheet with labels, covariates and sites. Default: participants.tsv, sessions.tsv and phenotype/.",
)
@options.declared(Study, Prediction, but=["participants"])
@options.gathered("evaluation", Evaluation)
@click.option("--skip-bids-validator", "--skip_bids_validator", is_flag=True, expose_value=False, hidden=True)
def bids(dataset: Path, out: Path, level: str, evaluation: Evaluation, **given: Any) -> None:
    """Segment each T1 scan in BIDS_DIR, or reuse its segmentation, and write results to OUT.

    The participant level writes each person's features and, with --model, their scores. The group level
    runs a study on participants.tsv, as `orgp run` does, or with --model gathers everyone's scores.
    """
    check_folder(out)
    from ..workflows.bids_app import App, run_group, run_participants
    from ..workflows.segment import Running

    prediction = Prediction.among(given)
    study = options.take(Study, given | {"participants": given["participants"] or ""})
    running = options.take(Running, given | {"nprocs": evaluation.nprocs})
    rest = {
        name: given[name]
        for name in ("images", "segmentation", "participant_label", "session_label", "model")
    }
    app = App(
        dataset=dataset,
        out=out,
        study=study,
        evaluation=evaluation,
        prediction=prediction,
        running=running,
        **rest,
    )
    if level == "participant":
        _list(run_participants(app))
    elif app.model:
        click.echo(f"Scores: {run_group(app)}")
    else:
        results = run_group(app)
        show_results(results)
        click.echo(f"\nReport: {results / 'report.html'}")
