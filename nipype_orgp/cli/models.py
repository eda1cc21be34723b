"""The commands that make, apply and adapt a model: `fit`, `predict` and `adapt`."""

from pathlib import Path
from typing import Any

import click

from ..options import Evaluation, Study
from . import options
from .checks import check_file, check_folder


@click.command(short_help="Train a model.")
@options.sources
@options.out_file("model.json")
@options.study
@options.seed
@options.test
@options.gathered("evaluation", Evaluation)
def fit(sources: tuple[Path, ...], out: Path, study: Study, evaluation: Evaluation) -> None:
    """Train the ordinal Gaussian process on the labelled people in each SOURCE."""
    check_file(out, [*sources, *study.files], with_excluded=study.skip_invalid)
    from ..steps.fit import fit_study

    fit_study(sources, study, out, evaluation=evaluation)
    click.echo(f"Wrote {out}")


@click.command(short_help="Stage and score scans with a model.")
@options.model
@options.sources
@options.out_file("predictions.tsv")
@options.participants("the covariates and the site, if the model uses them", required=False)
@options.id_column
@options.extra
@options.prevalence
@click.option("--report", type=options.NEW_FOLDER, help="Also write a printable page per person here.")
@options.skip_invalid
def predict(model: Path, sources: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Give each scan in each SOURCE a stage, an ORCHID score and class probabilities from MODEL."""
    _check(out, model, sources, settings)
    if settings["report"]:
        check_folder(settings["report"])
    from ..steps.predict import predict_scans

    predict_scans(model, sources, out, **settings)
    click.echo(f"Wrote {out}" + (f" and the pages in {settings['report']}" if settings["report"] else ""))


@click.command(short_help="Teach a model a new site from that site's controls.")
@options.model
@options.sources
@options.out_file("adapted.json")
@options.participants("each person's site, label and covariates")
@options.id_column
@click.option("--label", metavar="COLUMN", help="The sheet's column of classes. Default: the model's.")
@options.extra
@options.skip_invalid
def adapt(model: Path, sources: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Write a copy of MODEL that also knows the new sites in each SOURCE. Nothing is retrained."""
    _check(out, model, sources, settings)
    from ..steps.adapt import adapt_model

    adapt_model(model, sources, out, **settings)
    click.echo(f"Wrote {out}")


def _check(out: Path, model: Path, sources: tuple[Path, ...], settings: dict[str, Any]) -> None:
    inputs = [model, *sources, settings["participants"], *settings["extra"].values()]
    check_file(out, inputs, with_excluded=settings["skip_invalid"])
