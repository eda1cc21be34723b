"""The commands that make what goes into a paper: `evaluate` and `maps`."""

from pathlib import Path
from typing import Any

import click

from ..options import Drawing, Evaluation, Study
from . import options
from .checks import check_folder


def show_results(folder: Path) -> None:
    """Print the table of results of the evaluation in `folder`."""
    import json

    from ..evaluation import summary

    click.echo(summary(json.loads((folder / "metrics.json").read_bytes())))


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


@click.command(short_help="Draw a model's weights on the brain.")
@options.model
@options.out_folder
@click.option(
    "--fold-weights", type=options.FILE, help="An evaluation's fold_weights.tsv, to show stability."
)
@options.declared(Drawing)
def maps(model: Path, out: Path, **settings: Any) -> None:
    """Write MODEL's weights and activation pattern as figures, GIFTI, NIfTI and a table."""
    check_folder(out)
    from ..steps.maps import export_maps

    export_maps(model, out, **settings)
    click.echo(f"Wrote the maps in {out}")
