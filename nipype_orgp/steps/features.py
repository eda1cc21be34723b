"""`orgp features`: sources to features.tsv."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from ..errors import InputError
from ..freesurfer import read_scans, source_files
from ..output import PathLike, staged
from ..tables import write_excluded, write_table

logger = logging.getLogger(__name__)


def export_features(
    sources: Sequence[PathLike],
    out: PathLike,
    *,
    features: str | Sequence[str] | None = "paper",
    ignore: Collection[str] = (),
    skip_invalid: bool = False,
) -> Path:
    """Write a row per usable scan to `out` and, with `skip_invalid`, the others to excluded.tsv beside it."""
    out = Path(out)
    if skip_invalid and out.name == "excluded.tsv":
        raise InputError(f"{out} is where the excluded subjects go. Give the features another name.")
    scans = read_scans(sources, features, ignore=ignore)
    scans.refuse_unusable(skip_invalid=skip_invalid)
    # Listing every stats file again is worth it only if something could be overwritten.
    inputs = source_files(sources) if out.exists() and out.suffix not in (".tsv", ".csv") else sources
    with staged(out.parent, inputs=inputs) as folder:
        write_table(scans.table, folder / out.name)
        if skip_invalid:
            write_excluded(scans.excluded, folder / "excluded.tsv")
    logger.info(
        "%d scans, %d features; %d left out.", len(scans.table), len(scans.features), len(scans.excluded)
    )
    flags = Counter(flag for flags in scans.table["flags"] if flags for flag in flags.split(";"))
    if flags:
        logger.info("Flagged, and kept: %s.", ", ".join(f"{count} {flag}" for flag, count in flags.items()))
    return out
