"""The commands that make a study's two tables: `features` and `labels`."""

from pathlib import Path
from typing import Any

import click

from ..options import Labelling, Selection
from . import options
from .checks import check_file


@click.command(short_help="Read FreeSurfer results into one table of features.")
@options.sources
@options.out_file("features.tsv")
@options.declared(Selection)
def features(sources: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Read each SOURCE into one table: a row per scan, in mm, in mm2 and as fractions of the ICV.

    A SOURCE is a SUBJECTS_DIR, one subject's folder, or a table. FreeSurfer need not be installed.
    """
    check_file(out, sources, with_excluded=settings["skip_invalid"])
    from ..steps.features import export_features

    export_features(sources, out, **settings)
    click.echo(f"Wrote {out}")


@click.command(short_help="Turn visit histories into the paper's groups.")
@click.argument("visits", type=options.FILE)
@options.out_file("participants.tsv")
@options.declared(Labelling)
def labels(visits: Path, out: Path, **settings: Any) -> None:
    """Give each person in VISITS, a table with a row per visit, a group such as CTL, MCI-s, MCI-c or AD."""
    check_file(out, [visits], with_excluded=settings["skip_invalid"])
    from ..steps.labels import export_labels

    export_labels(visits, out, **settings)
    click.echo(f"Wrote {out}")
