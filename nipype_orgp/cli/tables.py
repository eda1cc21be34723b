"""The commands that make a study's two tables: `features` and `labels`."""

from pathlib import Path
from typing import Any

import click

from . import options
from .checks import check_file


@click.command(short_help="Read FreeSurfer results into one table of features.")
@options.sources
@options.out_file("features.tsv")
@options.features
@click.option(
    "--ignore", metavar="A,B,...", callback=options.comma_list, help="Columns that are never features."
)
@options.skip_invalid
def features(
    sources: tuple[Path, ...], out: Path, features: str, ignore: tuple[str, ...] | None, skip_invalid: bool
) -> None:
    """Read each SOURCE into one table: a row per scan, with thicknesses in mm and volumes over ICV.

    A SOURCE is a SUBJECTS_DIR, one subject's folder, or a table. FreeSurfer need not be installed.
    """
    check_file(out, sources, with_excluded=skip_invalid)
    from ..steps.features import export_features

    export_features(sources, out, features=features, ignore=ignore or (), skip_invalid=skip_invalid)
    click.echo(f"Wrote {out}")


@click.command(short_help="Turn visit histories into the paper's groups.")
@click.argument("visits", type=options.FILE)
@options.out_file("participants.tsv")
@click.option(
    "--horizon",
    metavar="MONTHS",
    type=click.FloatRange(0, min_open=True),
    default=12,
    show_default=True,
    help="A conversion within this time counts as MCI-c.",
)
@click.option(
    "--window", metavar="MONTHS", type=click.FloatRange(0), help="How far a visit may miss the horizon."
)
@options.id_column
@click.option("--time", metavar="COLUMN", help="The column of visit codes, months or dates. Default: found.")
@click.option(
    "--diagnosis", metavar="COLUMN", multiple=True, help="A column of diagnoses. Repeatable. Default: found."
)
@click.option(
    "--code",
    "codes",
    metavar="VALUE=CN|MCI|AD",
    multiple=True,
    callback=options.mapping,
    help="What a diagnosis of your own means. Repeatable.",
)
@click.option(
    "--clinical",
    metavar="COLUMN",
    multiple=True,
    help="A measure to carry over, as it stood at the horizon. Repeatable. Default: MMSE.",
)
@options.skip_invalid
def labels(visits: Path, out: Path, **settings: Any) -> None:
    """Give each person in VISITS, a table with a row per visit, a group such as CTL, MCI-s, MCI-c or AD."""
    check_file(out, [visits], with_excluded=settings["skip_invalid"])
    from ..steps.labels import export_labels

    export_labels(visits, out, **settings)
    click.echo(f"Wrote {out}")
