"""Which columns may feed a model. The label, IDs and the numbers of rows never do."""

import logging
import re
from collections.abc import Sequence

from .. import limits
from ..errors import InputError, listing
from ..freesurfer import SESSION_COLUMNS, session_column
from ..tables import Table, row_labels
from .cohort import PREDICTORS, Variable

logger = logging.getLogger(__name__)

# SES is a session only where `session_column` finds it to be one.
_BOOKKEEPING = (*(name for name in SESSION_COLUMNS if name != "ses"), "simulated")


def check_roles(sheet: Table, label: str, variables: Sequence[Variable]) -> None:
    """Refuse the label or the ID as a covariate, a site or a predictor, and one column in two roles."""
    names = [one.column for one in variables]
    for name in names:
        if name in (label, sheet.named_id and sheet.id_column):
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
    limits.check_limit(len(table.columns) - 1, limits.FEATURES, "columns", table.path, "Pass fewer of them.")
    table.expect(numbers=table.columns)
    keys = {table.id_column, session_column(table)}
    columns = [name for name in table.columns if name not in keys]
    taken = {*map(table.find, (*named, *_BOOKKEEPING)), *row_labels(table)}
    features = [name for name in columns if name not in taken and table.is_numeric(name)]
    if not features:
        raise InputError(
            f"{table.path} (--extra {block}) has no column of numbers to use, in: {listing(table.columns)}."
        )
    if rest := [name for name in columns if name not in features]:
        logger.info(
            "Not features of %s, as they hold no measurements or have another role: %s.", block, listing(rest)
        )
    return features


def refuse_many_categories(variables: Sequence[Variable], where: object) -> None:
    for one in variables:
        remedy = f"It holds {listing(one.levels or (), 4)}. Pass a scanner or centre as --site instead."
        limits.check_limit(len(one.levels or ()), 100, "categories", f"{one.column!r} of {where}", remedy)
