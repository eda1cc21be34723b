"""The commands that make what goes into a paper: `evaluate`, `compare` and `maps`."""

from pathlib import Path
from typing import Any

import click

from ..options import Drawing, Evaluation, Skipping, Study
from . import options
from .checks import check_folder


def show_results(folder: Path) -> None:
    """Print the table of results of the evaluation in `folder`."""
    from ..evaluation import summary
    from ..steps.metrics_file import read_metrics

    click.echo(summary(read_metrics(folder / "metrics.json")))


@click.command(short_help="Measure the model on held-out people.")
@options.sources
@options.out_folder
@options.gathered("study", Study)
@options.gathered("evaluation", Evaluation)
def evaluate(sources: tuple[Path, ...], out: Path, study: Study, evaluation: Evaluation) -> None:
    """Cross-validate on the labelled people in each SOURCE, or test on a cohort of them with --test."""
    check_folder(out)
    from ..steps.evaluate import evaluate_study

    evaluate_study(sources, study, out, evaluation)
    show_results(out)
    click.echo(f"\nWrote the metrics and predictions in {out}")


@click.command(short_help="Compare two evaluations of the same people.")
@click.argument("first", type=options.FOLDER)
@click.argument("second", type=options.FOLDER)
@click.option("-o", "--out", type=options.NEW_FILE, help="Also write every metric here, as comparison.json.")
@options.declared(Skipping)
def compare(first: Path, second: Path, out: Path | None, skip_invalid: bool) -> None:
    """Print FIRST's metrics minus SECOND's, paired by person. Each is a folder from evaluate or run."""
    from ..evaluation import comparison_summary
    from ..steps.compare import compare_evaluations

    click.echo(comparison_summary(compare_evaluations(first, second, out, skip_invalid=skip_invalid)))
    if out:
        click.echo(f"Wrote {out}")


@click.command(short_help="Draw a model's weights on the brain.")
@options.model
@options.out_folder
@click.option(
    "--fold-weights", type=options.FILE, help="An evaluation's fold_weights.tsv, to show stability."
)
@click.option(
    "--metrics",
    type=options.FILE,
    help="That evaluation's metrics.json, for the pattern's intervals and p-values. Default: the one next to "
    "--fold-weights.",
)
@options.declared(Drawing)
def maps(model: Path, out: Path, **settings: Any) -> None:
    """Write MODEL's weights and activation pattern as figures, GIFTI, NIfTI and a table."""
    check_folder(out)
    if (folds := settings["fold_weights"]) and folds.with_name("metrics.json").is_file():
        settings["metrics"] = settings["metrics"] or folds.with_name("metrics.json")
    from ..steps.maps import export_maps

    export_maps(model, out, **settings)
    click.echo(f"Wrote the maps in {out}")
