"""The commands that do a whole study: `run`, and `demo`, which calls it on simulated data."""

from pathlib import Path
from typing import Any

import click

from ..options import Drawing, Evaluation, Reporting, Study, Training
from ..paths import PAGES_FOLDER, PAGES_INDEX, SUMMARY_FILE
from . import options
from .checks import check_folder
from .results import show_results


@click.command(short_help="Do a whole study: features, model, evaluation, maps and report.")
@options.sources
@options.out_folder
@options.gathered("study", Study)
@options.gathered("evaluation", Evaluation)
@options.declared(Drawing, Reporting)
@click.option(
    "--extractor",
    type=click.Choice(["builtin", "freesurfer"], case_sensitive=False),
    default="builtin",
    show_default=True,
    help="Read stats files directly, or through FreeSurfer's table tools.",
)
@options.plugin("Linear")
@click.option(
    "--work-dir",
    type=options.NEW_FOLDER,
    help="Keep Nipype's work here, so that a rerun repeats only what changed. Default: a temporary folder.",
)
def run(sources: tuple[Path, ...], out: Path, study: Study, evaluation: Evaluation, **settings: Any) -> None:
    """Run every step on each SOURCE as one Nipype workflow. The results arrive together, or not at all."""
    check_folder(out)
    if settings["work_dir"]:
        check_folder(settings["work_dir"])
    from ..workflows.run import run_study

    run_study(sources, study, out, evaluation, **settings)
    click.echo(err=True)
    show_results(out)
    click.echo(f"\nReport:         {out / 'report.html'}")
    click.echo(f"To share:       {out / SUMMARY_FILE} (no participant's ID or result)")
    if settings["pages"]:
        click.echo(f"People's pages: {out / PAGES_FOLDER / PAGES_INDEX}")
    click.echo(f"Brain figures:  {out / 'weights.png'}, {out / 'pattern.png'}")
    click.echo(f"Other figures:  {out / 'figures'}")


@click.command(short_help="Simulate a two-cohort study, and run it.")
@click.argument("out", type=options.NEW_FOLDER)
@options.declared(Training, only=["seed"])
@click.pass_context
def demo(ctx: click.Context, out: Path, seed: int) -> None:
    """Write a simulated study to OUT/study, and its results to OUT/results. No real person is in it."""
    import shlex

    check_folder(out / "study")
    check_folder(out / "results")
    from ..demo import simulate_study
    from ..steps.outputs import check_study

    check_study(out / "results", (), ())  # before the study that the old results are of is replaced
    out = out.absolute() if str(out).startswith("-") else out
    study = out / "study"
    simulate_study(study, seed=seed)
    arguments = [
        *(str(study / "subjects"), "--participants", str(study / "participants.tsv")),
        *("--test", "cohort=B", "--clinical", "mmse_12m", "--permutations", "199"),
        *("-o", str(out / "results")),
    ]
    click.echo(f"Wrote a simulated study to {study}. Now running:\n  orgp run {shlex.join(arguments)}\n")
    with run.make_context("run", arguments, parent=ctx) as inner:
        run.invoke(inner)
    click.echo(
        "\nThese data are simulated: the results show how the tool works, and nothing about the disease."
    )
