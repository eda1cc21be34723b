"""The BIDS App."""

from pathlib import Path
from typing import Any

import click

from ..options import Evaluation, Study
from . import options
from .checks import check_folder
from .results import show_results

_LABEL_FLAGS = ("--participant-label", "--participant_label")
_LEVELS = ("participant", "group")


class _BidsCommand(click.Command):
    """BIDS Apps take several labels after one flag, which click has no form for."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        labels = False
        for word in args:
            if word.startswith("-"):
                labels = word in _LABEL_FLAGS
            elif labels and spread[-1] not in _LABEL_FLAGS:
                spread.append(_LABEL_FLAGS[0])
            spread.append(word)
        # Labels before the three arguments would have swallowed them.
        if labels and len(args) > 4 and args[-1] in _LEVELS and spread[-6::2] == [_LABEL_FLAGS[0]] * 3:
            spread[-6:] = args[-3:]
        return super().parse_args(ctx, spread)


@click.command(cls=_BidsCommand, short_help="Run as a BIDS App: from T1 images to scores, or to a study.")
@click.argument("dataset", metavar="BIDS_DIR", type=options.FOLDER)
@click.argument("out", type=options.NEW_FOLDER)
@click.argument("level", metavar="participant|group", type=click.Choice(_LEVELS))
@click.option(
    *_LABEL_FLAGS, metavar="LABEL...", multiple=True, help="Only these people, with or without sub-."
)
@click.option(
    "--t1w-prefer",
    metavar="ENTITY,...",
    callback=options.comma_list,
    help="The kind of T1 to take where a visit has several, as acq-mprage.",
)
@click.option(
    "--fs-subjects-dir",
    type=options.NEW_FOLDER,
    help="Reconstructions to reuse, and the place for new ones. Default: OUT/sourcedata/freesurfer.",
)
@click.option("--fs-license-file", type=options.NEW_FILE, help="FreeSurfer's licence. Default: $FS_LICENSE.")
@click.option(
    "--omp-nthreads", metavar="N", type=click.IntRange(1), default=1, help="Threads for each reconstruction."
)
@click.option(
    "--recon-mem-gb",
    metavar="GB",
    type=click.FloatRange(0, min_open=True),
    default=8,
    show_default=True,
    help="Memory for each reconstruction.",
)
@click.option("--recon-flags", metavar="TEXT", default="", help="More flags for recon-all, as '-3T -cw256'.")
@click.option("--retry-failed", is_flag=True, help="Reconstruct again the scans on which recon-all failed.")
@click.option("--model", type=options.FILE, help="Score with this model instead of training one.")
@options.prevalence
@options.participants("labels, covariates and sites. Default: participants.tsv", required=False)
@options.study_settings
@options.evaluation
@options.plugin("MultiProc")
@click.option("-w", "--work-dir", type=options.NEW_FOLDER, help="Keep Nipype's work here, outside OUT.")
@click.option("--skip-bids-validator", "--skip_bids_validator", is_flag=True, expose_value=False, hidden=True)
def bids(dataset: Path, out: Path, level: str, evaluation: Evaluation, **given: Any) -> None:
    """Reconstruct each T1 scan in BIDS_DIR, or reuse its reconstruction, and write results to OUT.

    The participant level writes each person's features and, with --model, their scores. The group level
    runs a study on participants.tsv, as `orgp run` does, or with --model gathers everyone's scores.
    """
    check_folder(out)
    from ..bids import Reconstruction
    from ..workflows.bids_app import App, run_group, run_participants

    given["participants"] = given["participants"] or dataset / "participants.tsv"
    given["t1w_prefer"] = given["t1w_prefer"] or ()
    study, reconstruction = options.take(Study, given), options.take(Reconstruction, given)
    app = App(
        dataset=dataset, out=out, study=study, evaluation=evaluation, reconstruction=reconstruction, **given
    )
    if level == "participant":
        for one in run_participants(app):
            click.echo(f"Left out {one.name}: {one.reason}", err=True)
    elif app.model:
        click.echo(f"Scores: {run_group(app)}")
    else:
        results = run_group(app)
        show_results(results)
        click.echo(f"\nReport: {results / 'report.html'}")
