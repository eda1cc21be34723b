"""Score scans with a model: `orgp predict` and the ORGPPredict interface."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..errors import refuse_unusable
from ..freesurfer import note_flags, read_scans
from ..model import Model, load_model
from ..output import PathLike, check_targets, staged
from ..tables import Table, read_excluded, read_table, write_table
from .outputs import staged_with_excluded

logger = logging.getLogger(__name__)


def predict_scans(
    model_file: PathLike,
    sources: Sequence[PathLike],
    out: PathLike,
    *,
    participants: PathLike | None = None,
    id: str | None = None,
    extra: Mapping[str, PathLike] | None = None,
    prevalence: Sequence[float] | None = None,
    report: PathLike | None = None,
    skip_invalid: bool = False,
    excluded_file: PathLike | None = None,
) -> Path:
    """Write predictions to `out`, and a page per person into the folder `report` if it is given.

    `excluded_file` lists the scans that an earlier step left out of `sources`.
    """
    model = load_model(model_file)
    model.check_prevalence(prevalence)
    sheet = read_table(participants, id_column=id) if participants else None
    scans = read_scans(sources, model.blocks["mri"])
    table, refused = model.admit(scans.table, sheet, read_extras(extra, id))
    excluded = sorted({*(read_excluded(excluded_file) if excluded_file else []), *scans.excluded, *refused})
    refuse_unusable(excluded, usable=len(table), where=scans.where, skip_invalid=skip_invalid)
    predictions = model.score(table, prevalence)
    _note(model, predictions, len(excluded))

    inputs = [model_file, *sources, participants, *(extra or {}).values(), excluded_file]
    with staged_with_excluded(out, excluded if skip_invalid else None, inputs) as path:
        write_table(predictions, path)
        if report is not None:
            from ..report.page_names import page_names

            names = page_names(table["participant_id"].unique().tolist()).values()
            check_targets([Path(report, name) for name in names], inputs)
            with staged(report, inputs=inputs) as folder:
                _write_pages(folder, model, table, predictions, sheet, prevalence)
    return Path(out)


def read_extras(extra: Mapping[str, PathLike] | None, id: str | None) -> dict[str, Table]:
    if not extra:
        return {}
    from ..cohort import read_extra

    return {block: read_extra(path, id) for block, path in extra.items()}


def _write_pages(
    folder: Path,
    model: Model,
    table: pd.DataFrame,
    predictions: pd.DataFrame,
    sheet: Table | None,
    prevalence: Sequence[float] | None,
) -> None:
    from ..cohort import visit_years
    from ..report import write_personal_pages

    shares = model.check_prevalence(prevalence)
    write_personal_pages(
        folder,
        model=model,
        table=table,
        predictions=predictions,
        years=visit_years(table, sheet),
        prevalence=None if shares is None else shares.tolist(),
    )


def _note(model: Model, predictions: pd.DataFrame, excluded: int) -> None:
    if model.simulated:
        logger.warning("This model was trained on simulated data. Its scores say nothing about real people.")
    if not model.has_signal:
        logger.warning("This model found no signal in its training data, so its scores mean nothing.")
    note_flags(predictions["flags"])
    if excluded:
        logger.warning("Left out as unusable: %s.", f"{excluded:,}")
