"""Which columns may feed a model. The label never does, under its own name or another."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, listing
from ..freesurfer import SESSION_COLUMNS
from ..tables import Table
from .cohort import PREDICTORS, Variable

logger = logging.getLogger(__name__)

_BOOKKEEPING = (*SESSION_COLUMNS, "participant_id", "RID", "PTID", "ID", "SITEID", "simulated")
_FEWEST_TO_JUDGE = 20


def check_roles(sheet: Table, label: str, variables: Sequence[Variable]) -> None:
    """Refuse the label or the ID as a covariate, a site or a predictor, and one column in two roles."""
    names = [one.column for one in variables]
    for name in names:
        if name in (label, sheet.id_column):
            what = "label" if name == label else "ID"
            raise InputError(
                f"{name!r} is the {what} column of {sheet.path}, and a score must not depend on it. "
                "Remove it from --covariates, --site or --predictors."
            )
    adjusted = [one.column for one in variables if one.role != "feature"]
    predictors = [one.column for one in variables if one.role == "feature"]
    if twice := [name for some in (adjusted, predictors) for name in some if some.count(name) > 1]:
        raise InputError(
            f"{twice[0]!r} is named twice in --covariates, --site or --predictors. Give it one role."
        )


def block_columns(block: str, table: Table, label: str, named: Sequence[str]) -> list[str]:
    """The features of an extra table: its columns of numbers, less IDs, visits and the `named` columns."""
    if block.casefold() in ("mri", PREDICTORS) or not re.fullmatch(r"[^:]+", block):
        raise InputError(
            f"--extra cannot be named {block!r}. Choose a name without ':', other than mri and predictors."
        )
    if column := table.find(label):
        raise InputError(
            f"{table.path} (--extra {block}) has the column {column!r}, which is the label. "
            "A model must not be given its own answer. Pass a table without that column."
        )
    limits.check_limit(
        table.cells.shape[1] - 1, limits.FEATURES, "columns", table.path, "Pass fewer of them."
    )
    bookkeeping = {table.id_column, *map(table.find, _BOOKKEEPING)}
    taken = set(map(table.find, named))
    columns = [name for name in table.cells if name not in bookkeeping]
    features = [name for name in columns if name not in taken and table.is_numeric(name)]
    if not features:
        raise InputError(
            f"{table.path} (--extra {block}) has no column of numbers to use, in: {listing(table.cells)}."
        )
    if rest := [name for name in columns if name not in features]:
        logger.info(
            "Not features of %s, as they hold no numbers or have another role: %s.", block, listing(rest)
        )
    return features


def refuse_leaks(table: pd.DataFrame, columns: Sequence[str], stages: np.ndarray, label: str) -> None:
    """Refuse any of `columns` that is the label in other words: one value per class, each its own."""
    trained = np.flatnonzero(stages >= 0)
    if len(trained) < _FEWEST_TO_JUDGE:
        return
    classes, first, which = np.unique(stages[trained], return_index=True, return_inverse=True)
    copies = []
    for name in columns:
        values = table[name].to_numpy()[trained]
        if (values == values[first][which]).all() and len(set(values[first])) == len(classes):
            copies.append(name)
    if copies:
        raise InputError(
            f"{listing(map(repr, copies))} has one value for each class of {label!r}, so it is the "
            "label under another name. A model must not be given its own answer: remove it from the table or "
            "the options."
        )


def refuse_many_categories(variables: Sequence[Variable], where: object) -> None:
    for one in variables:
        remedy = f"It holds {listing(one.levels or (), 4)}. Pass a scanner or centre as --site instead."
        limits.check_limit(len(one.levels or ()), 100, "categories", f"{one.column!r} of {where}", remedy)
