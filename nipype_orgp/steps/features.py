"""`orgp features`: sources to features.tsv."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from ..freesurfer import note_flags, read_scans, source_files
from ..output import PathLike
from ..tables import write_table
from .outputs import staged_with_excluded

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
    scans = read_scans(sources, features, ignore=ignore)
    scans.refuse_unusable(skip_invalid=skip_invalid)
    # Listing every stats file again is worth it only if something could be overwritten.
    inputs = source_files(sources) if out.exists() and out.suffix not in (".tsv", ".csv") else sources
    with staged_with_excluded(out, scans.excluded if skip_invalid else None, inputs) as path:
        write_table(scans.table, path)
    logger.info(
        "Scans: %d. Features: %d. Left out: %d.", len(scans.table), len(scans.features), len(scans.excluded)
    )
    note_flags(scans.table["flags"])
    return out
