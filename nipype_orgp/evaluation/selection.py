"""What `--test`, `--group` and `--clinical` select in the participants' sheet."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..cohort import Cohort, categories, identical_scans, match_class, measurements
from ..errors import InputError, hint, listing
from ..options import Training


def training_rows(cohort: Cohort, evaluation: Training | None) -> NDArray[np.bool_]:
    """Return the mask of the people outside the `--test` cohort: everyone, if there is none."""
    if evaluation is None or evaluation.test is None:
        return np.ones(len(cohort.table), dtype=bool)
    column, value = evaluation.test
    values = _categories(cohort, column, "--test")
    try:
        training = values != match_class(value, sorted(set(values.tolist())))
    except InputError:
        raise InputError(
            f"--test: no labelled person with a scan has {column} = {value} in {cohort.sheet.path}. "
            f"The column holds {listing(np.unique(values))}.{hint(value, values.tolist())} "
            "To score people who have no label, use `orgp fit` and `orgp predict`."
        ) from None
    if not training.any():
        raise InputError(
            f"--test: everyone in {cohort.sheet.path} has {column} = {value}, so nobody is left to train on."
        )
    _refuse_shared_scans(cohort, training)
    return training


def group_names(cohort: Cohort, column: str) -> NDArray[np.str_]:
    """Return each person's `--group`."""
    return _categories(cohort, column, "--group")


def clinical_values(cohort: Cohort, column: str, minimum: int = 0) -> NDArray[np.float64]:
    """Return each person's `--clinical` measure, NaN where it is missing."""
    values = np.asarray(measurements(cohort.sheet, column), dtype=float)
    if np.isfinite(values).sum() < minimum:
        raise InputError(
            f"--clinical: fewer than {minimum} people have a number under {column!r} in {cohort.sheet.path}. "
            "Fill the column in, or name another."
        )
    return values


def _categories(cohort: Cohort, column: str, option: str) -> NDArray[np.str_]:
    text = np.asarray(categories(cohort.sheet, column), dtype=str)
    if (blank := text == "").any():
        raise InputError(
            f"{option}: {column!r} is empty in {cohort.sheet.path} for "
            f"{listing(cohort.table['participant_id'][blank])}. Fill it in, or remove those rows."
        )
    return text


def _refuse_shared_scans(cohort: Cohort, training: NDArray[np.bool_]) -> None:
    """Catch a person who is in both cohorts under two IDs, by their scan."""
    features = cohort.table[[one.name for one in cohort.feature_types if one.of_scan]]
    scans = identical_scans(features.to_numpy(dtype=float))
    people = pd.DataFrame({"id": cohort.table["participant_id"], "scan": scans})
    shared = people[training].merge(people[~training].drop_duplicates("scan"), on="scan")
    if len(shared):
        raise InputError(
            "--test: the same scan is in both the training and the test cohort, under two IDs: "
            f"{listing(shared['id_x'] + ' = ' + shared['id_y'])}. Keep one of each in {cohort.sheet.path}."
        )
