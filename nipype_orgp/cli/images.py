"""The commands that start from T1 images."""

from pathlib import Path
from typing import Any

import click

from ..errors import Exclusion
from ..options import Evaluation, Prediction, Skipping, Study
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


def _segmentation(default: str) -> Any:
    return options.together(
        click.option(
            "--segmenter",
            type=click.Choice(["recon-all", "samseg"]),
            default=default,
            show_default=True,
            help="The program.",
        ),
        click.option("--coarse", is_flag=True, help="SAMSEG's quicker mode."),
        click.option(
            "--fs-license-file", type=options.NEW_FILE, help="FreeSurfer's licence. Default: $FS_LICENSE."
        ),
        click.option(
            "--omp-nthreads", metavar="N", type=click.IntRange(1), default=1, help="Threads for each scan."
        ),
        click.option(
            "--recon-mem-gb",
            metavar="GB",
            type=click.FloatRange(0, min_open=True),
            help="Memory for each scan.",
        ),
        click.option(
            "--mem-gb", metavar="GB", type=click.FloatRange(0, min_open=True), help="Memory for all scans."
        ),
        click.option("--recon-flags", metavar="TEXT", default="", help="More flags for recon-all, as '-3T'."),
        click.option("--retry-failed", is_flag=True, help="Try again the scans that failed."),
        options.plugin("MultiProc"),
        click.option(
            "-w", "--work-dir", type=options.NEW_FOLDER, help="Keep Nipype's work here, outside OUT."
        ),
    )


@click.command(short_help="Segment T1 images, and draw the results for checking.")
@click.argument("images", metavar="T1...", nargs=-1, required=True, type=options.FILE)
@options.out_folder
@_segmentation("samseg")
@options.declared(Evaluation, Skipping, only=["nprocs", "skip_invalid"])
def segment(images: tuple[Path, ...], out: Path, skip_invalid: bool, **given: Any) -> None:
    """Give each T1 image a folder in OUT, which is then a SOURCE for the other commands.

    Finished scans are reused. Look at OUT/segmentations.html before you trust them.
    """
    check_folder(out)
    from ..recon import Segmentation
    from ..workflows.segment import Running, segment_images

    settings, running = options.take(Segmentation, given), options.take(Running, given)
    _list(segment_images(images, out, settings, running, skip_invalid=skip_invalid))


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
@click.option(
    "--bids-filter-file", type=options.FILE, help="Which T1 images count, as JSON in fMRIPrep's form."
)
@click.option(
    "--t1w-prefer",
    metavar="ENTITY,...",
    help="The kind of T1 to take where a visit has several, as acq-mprage.",
)
@click.option(
    "--fs-subjects-dir",
    type=options.NEW_FOLDER,
    help="Reconstructions to reuse, and the place for new ones. Default: OUT/sourcedata/freesurfer.",
)
@_segmentation("recon-all")
@click.option(
    "--model",
    metavar="FILE",
    callback=options.model_file,
    help="Score with this model instead of training one.",
)
@click.option(
    "--participants",
    type=options.FILE,
    help="Sheet with labels, covariates and sites. Default: participants.tsv.",
)
@options.declared(Study, Prediction, but=["participants"])
@options.gathered("evaluation", Evaluation)
@click.option("--skip-bids-validator", "--skip_bids_validator", is_flag=True, expose_value=False, hidden=True)
def bids(dataset: Path, out: Path, level: str, evaluation: Evaluation, **given: Any) -> None:
    """Reconstruct each T1 scan in BIDS_DIR, or reuse its reconstruction, and write results to OUT.

    The participant level writes each person's features and, with --model, their scores. The group level
    runs a study on participants.tsv, as `orgp run` does, or with --model gathers everyone's scores.
    """
    check_folder(out)
    from ..recon import Segmentation
    from ..workflows.bids_app import App, run_group, run_participants
    from ..workflows.segment import Running

    given["participants"] = given["participants"] or ""
    given["t1w_prefer"] = tuple(filter(None, map(str.strip, (given["t1w_prefer"] or "").split(","))))
    given["nprocs"] = evaluation.nprocs
    groups = {"study": Study, "segmentation": Segmentation, "running": Running}
    taken = {name: options.take(kind, given) for name, kind in groups.items()}
    app = App(dataset=dataset, out=out, evaluation=evaluation, **taken, **given)
    if level == "participant":
        _list(run_participants(app))
    elif app.model:
        click.echo(f"Scores: {run_group(app)}")
    else:
        results = run_group(app)
        show_results(results)
        click.echo(f"\nReport: {results / 'report.html'}")
