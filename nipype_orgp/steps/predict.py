"""Score scans with a model: `orgp predict` and the ORGPPredict interface."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..cohort import Scans, read_sheets, visit_years
from ..errors import refuse_unusable
from ..model import Model, ScoredScans, class_shares, load_model
from ..options import Prediction
from ..output import check_targets, staged
from ..paths import PathLike
from ..report import batch_summary
from ..shipped import model_path
from ..tables import Table, read_excluded, write_table
from .image_checks import without_unusable_images
from .outputs import Inputs, staged_with_excluded
from .pages import CONTACT_SHEET, page_names, scan_folders, write_contact_sheet, write_pages

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    """The scans of one call, read and scored, before anything is refused or written."""

    sources: Sequence[PathLike]
    options: Prediction
    sheet: Table | None
    #: Every scan whose features could be read.
    read: Scans
    #: Those of them that could be scored. All that could not are in `scored.scans.excluded`.
    scored: ScoredScans

    @classmethod
    def of(
        cls, model: Model, sources: Sequence[PathLike], options: Prediction, cache: Path | None = None
    ) -> Self:
        """Read the sources and the sheets, and score the scans.

        With a folder to `cache` their slices in, images are read too, and a scan that they fail is excluded.
        """
        class_shares(options.prevalence, model.classes)  # a mistake in it is named before the slow read
        sheets = read_sheets(options)
        sheet = sheets.participants
        read = model.read(sources)
        if cache is not None:
            read = without_unusable_images(read, sources, cache)
        scans = model.with_values(read, options.values, sheet)
        scored = model.join_and_score(scans, sheets, options.prevalence, options.site)
        return cls(sources, options, sheet, read, scored)

    def take(self, rows: np.ndarray) -> Self:
        """Return the batch with only the scored scans at these positions, or under this mask."""
        return replace(self, scored=self.scored.take(rows))

    def predictions(self) -> pd.DataFrame:
        """Return predictions.tsv, and log what the user must know of it."""
        if self.scored.scans.simulated and not self.scored.model.simulated:
            logger.warning("These scans are marked as simulated, so their scores are of no real person.")
        self.scored.log_warnings()
        return self.scored.table()

    def write_pages(
        self, folder: Path, cache: Path | None = None, *, linked: bool = False
    ) -> dict[str, Path]:
        """Write a page per person, and return them by ID. Slices of images are kept in the folder `cache`."""
        years = visit_years(self.scored.scans.table, self.sheet)
        return write_pages(
            folder,
            self.scored,
            self.sources,
            years=years,
            cache=cache,
            linked=linked,
            nprocs=self.options.nprocs,
        )


def predict_scans(
    model_file: PathLike,
    sources: Sequence[PathLike],
    out: PathLike,
    *,
    report: PathLike | None = None,
    excluded_file: PathLike | None = None,
    overwrite_outputs: bool = False,
    **options: Any,
) -> Path:
    """Write each scan's stage, score and class probabilities.

    Parameters
    ----------
    model_file : path, or "oasis1"
    sources : list of paths
    out : path
    report : path, optional
        A folder for a page per person, their overview and, if the scans' images are there, a contact sheet.
        A scan whose images show no T1 of a whole brain is then unusable.
    excluded_file : path, optional
        The scans that an earlier step left out of `sources`.
    overwrite_outputs : bool
        Whether to replace files in `report` that orgp did not write, or that have been edited since.
    **options
        The other options of `orgp predict`, such as `participants`, `prevalence` and `nprocs`.

    Returns
    -------
    pathlib.Path
        `out`.

    Examples
    --------
    >>> predict_scans("oasis1", ["subjects"], "scores.tsv", participants="ages.csv")  # doctest: +SKIP
    """
    settings = Prediction(**options)
    with tempfile.TemporaryDirectory() as cache:
        batch = Batch.of(load_model(model_file), sources, settings, None if report is None else Path(cache))
        usable = batch.scored.scans
        excluded_earlier = read_excluded(excluded_file) if excluded_file else []
        excluded = sorted({*excluded_earlier, *usable.excluded})
        refuse_unusable(excluded, usable=len(usable), where=usable.where, skip_invalid=settings.skip_invalid)
        predictions = batch.predictions()

        inputs = [model_path(model_file), *sources, *settings.files, excluded_file]
        with staged_with_excluded(out, excluded if settings.skip_invalid else None, inputs) as path:
            write_table(predictions, path)
            if report is not None:
                _write_report(batch, Path(report), Path(cache), inputs, overwrite=overwrite_outputs)
    logger.info(batch_summary(batch.scored))
    return Path(out)


def _write_report(batch: Batch, report: Path, cache: Path, inputs: Inputs, *, overwrite: bool) -> None:
    """Stage the personal pages, their overview and the contact sheet for the folder `report`."""
    from .overview import OVERVIEW_FILES, write_overview  # only a report pays for what this imports

    scored, years = batch.scored, visit_years(batch.scored.scans.table, batch.sheet)
    names = [*page_names(scored.scans.table["participant_id"].unique().tolist()).values(), *OVERVIEW_FILES]
    check_targets([report / name for name in names], inputs, overwrite=overwrite)
    with staged(report, inputs=inputs, overwrite=overwrite) as folder:
        write_contact_sheet(folder / CONTACT_SHEET, scan_folders(batch.sources), cache, scans=batch.read)
        pages = batch.write_pages(folder, cache, linked=True)
        write_overview(folder, scored, pages, years=years)
