"""`orgp run --pages`: each person's page, from the model that they were held out from."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import YEARS, Cohort
from ..errors import InputError
from ..evaluation import training_rows
from ..evaluation.heldout import fold_model
from ..evaluation.plans import plan_cross_validation, plan_independent
from ..model import Model
from ..options import Evaluation
from ..paths import PathLike
from ..progress import track
from ..recon import load_preview
from ..report.person import HeldOut, visits_by_person, write_personal_pages
from .contact_sheet import CONTACT_SHEET, scan_folders, scan_names, write_contact_sheet


def write_held_out_pages(
    folder: Path,
    *,
    model: Model,
    cohort: Cohort,
    evaluation: Evaluation,
    scores: pd.Series,
    names: Mapping[str, str],
    report: str,
    sources: Sequence[PathLike],
) -> bool:
    """Write the pages, and the contact sheet if `sources` has the images. Return whether it has.

    The folds' models are not saved, so they are fitted again, and must give the evaluation's `scores`.
    `names` has each ID's page, and `report` is the name of the report in the folder above.
    """
    folder.mkdir()
    homes = scan_folders(sources)
    with tempfile.TemporaryDirectory() as temporary:
        cache = Path(temporary)
        own = {name: homes[name] for name in scan_names(cohort) if name in homes}
        sheet = write_contact_sheet(folder / CONTACT_SHEET, own, cache, scans=cohort)
        parts = list(_held_out(model, cohort, evaluation, set(scores.index)))
        for fitted, people in track(parts, "Writing personal pages", len(parts)):
            predictions = fitted.score(people)
            ids, repeated = predictions["participant_id"], cohort.repeated
            if not np.allclose(predictions["orchid"], scores.reindex(ids), rtol=1e-3, atol=1e-3):
                raise InputError(
                    "The folds do not give the evaluation's scores again, so no pages can be written. "
                    "Give the report the sources and options that the evaluation was given."
                )
            visits = {}
            if repeated and len(scans := repeated.take(repeated.table["participant_id"].isin(ids))):
                visits = visits_by_person(scans, fitted.score(scans), scans.table[YEARS])
            images = dict(enumerate(map(own.get, scan_names(people))))
            write_personal_pages(
                folder,
                model=fitted,
                cohort=people,
                predictions=predictions,
                years=pd.Series(0.0, people.table.index),
                preview_of=lambda row, images=images: images[row] and load_preview(images[row], cache),  # type: ignore
                held_out=HeldOut(report, names, visits),
            )
    return sheet is not None


def _held_out(
    model: Model, cohort: Cohort, evaluation: Evaluation, scored: set[str]
) -> Iterator[tuple[Model, Cohort]]:
    """Yield each model of the independent test and of the first cross-validation, with those it held out."""
    training = training_rows(cohort, evaluation)
    if evaluation.test:
        (fold,) = plan_independent("", cohort, training, evaluation).folds
        yield fold_model(cohort, fold, evaluation.seed, evaluation.horizons, model), cohort.take(fold.test)
    people = cohort.take(training)
    if scored.isdisjoint(people.table["participant_id"]):  # their cross-validation could not be run
        return
    for fold in plan_cross_validation("", people, evaluation).repeats[0]:
        if len(fold.test):
            yield fold_model(people, fold, evaluation.seed, evaluation.horizons), people.take(fold.test)
