"""Score scans with a model: `orgp predict` and the ORGPPredict interface."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..cohort import Cohort, read_sheets
from ..cohort.values import says_simulated
from ..model import Model, load_model
from ..model.predictions import class_shares
from ..options import Prediction
from ..output import staged
from ..paths import PathLike
from ..shipped import model_path
from ..tables import Table, read_excluded, write_table
from ..targets import check_targets
from .contact_sheet import CONTACT_SHEET, scan_folders, scan_names, write_contact_sheet
from .outputs import staged_with_excluded

logger = logging.getLogger(__name__)


class Scored(NamedTuple):
    """Scans that a model has read and joined, before anything is refused or written."""

    model: Model
    sources: Sequence[PathLike]
    options: Prediction
    sheet: Table | None
    #: Every scan whose features could be read, and then those that can also be scored.
    scans: Cohort
    cohort: Cohort

    @classmethod
    def of(cls, model: Model, sources: Sequence[PathLike], options: Prediction) -> "Scored":
        class_shares(options.prevalence, model.classes)
        sheets = read_sheets(options)
        scans = model.read(sources)
        simulated = sheets[0] is not None and says_simulated(sheets[0])
        cohort = replace(model.complete(scans, sheets), simulated=simulated)
        return cls(model, sources, options, sheets[0], scans, cohort)

    def predictions(self) -> pd.DataFrame:
        if self.cohort.simulated and not self.model.simulated:
            logger.warning(
                "The sheet says that these scans are simulated, so their scores are of no real person."
            )
        return self.model.stage(self.cohort, self.options.prevalence)

    def write_pages(self, predictions: pd.DataFrame, folder: Path, cache: Path | None = None) -> None:
        """Write a page per person. Slices of their images are kept in the folder `cache`, if it is given."""
        from ..cohort import visit_years
        from ..recon import load_preview
        from ..report import write_personal_pages

        shares = class_shares(self.options.prevalence, self.model.classes)
        homes = list(map(scan_folders(self.sources).get, scan_names(self.cohort)))
        write_personal_pages(
            folder,
            model=self.model,
            cohort=self.cohort,
            predictions=predictions,
            years=visit_years(self.cohort.table, self.sheet),
            prevalence=None if shares is None else shares.tolist(),
            preview_of=lambda row: load_preview(home, cache) if (home := homes[row]) else None,
        )


def predict_scans(
    model_file: PathLike,
    sources: Sequence[PathLike],
    out: PathLike,
    *,
    report: PathLike | None = None,
    excluded_file: PathLike | None = None,
    **options: Any,
) -> Path:
    """Write each scan's stage, score and class probabilities.

    Parameters
    ----------
    model_file : path, or "oasis1"
    sources : list of paths
    out : path
    report : path, optional
        A folder for a page per person and, if the scans' images are there, a contact sheet.
    excluded_file : path, optional
        The scans that an earlier step left out of `sources`.
    **options
        The other options of `orgp predict`, such as `participants` and `prevalence`.

    Returns
    -------
    pathlib.Path
        `out`.

    Examples
    --------
    >>> predict_scans("oasis1", ["subjects"], "scores.tsv", participants="ages.csv")  # doctest: +SKIP
    """
    settings = Prediction(**options)
    scored = Scored.of(load_model(model_file), sources, settings)
    excluded = sorted({*(read_excluded(excluded_file) if excluded_file else []), *scored.cohort.excluded})
    replace(scored.cohort, excluded=excluded).refuse_unusable(skip_invalid=settings.skip_invalid)
    predictions = scored.predictions()

    inputs = [model_path(model_file), *sources, *settings.files, excluded_file]
    listed = excluded if settings.skip_invalid else None
    with tempfile.TemporaryDirectory() as cache, staged_with_excluded(out, listed, inputs) as path:
        write_table(predictions, path)
        if report is not None:
            from ..report.page_names import page_names

            names = page_names(predictions["participant_id"].unique().tolist()).values()
            check_targets([Path(report, name) for name in names], inputs)
            with staged(report, inputs=inputs) as folder:
                write_contact_sheet(
                    folder / CONTACT_SHEET, scan_folders(sources), Path(cache), scans=scored.scans
                )
                scored.write_pages(predictions, folder, Path(cache))
    return Path(out)
