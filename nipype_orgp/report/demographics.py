"""The tables that describe each group of a study."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.values import codes_in, covariate_categories
from ..errors import InputError
from ..evaluation import training_rows
from ..options import Evaluation
from ..tables import Table
from .formatting import MISSING, count, number, percent

_MOST_CATEGORIES = 4
#: Columns that are summarised if the sheet has them, each under the first of its spellings that is found.
_USUAL = {
    "Age": ("age", "age_bl", "age_at_scan"),
    "Sex": ("sex", "gender", "ptgender", "m/f"),
    "Education": ("education", "educ", "pteducat"),
    "MMSE": ("mmse", "mmse_bl"),
}


class Row(NamedTuple):
    label: str
    n: int
    #: Each column's summary, and how many people lack a value.
    cells: list[tuple[str, int]]


class Demographics(NamedTuple):
    title: str
    columns: list[str]
    rows: list[Row]


def _values(sheet: Table, column: str) -> pd.Series:
    """A column as numbers, or as categories if it holds text or a two-valued code.

    A cell such as "90+" or -4 becomes NaN: a column that is only described must not stop the report.
    """
    if sheet.is_numeric(column):
        values, faults = sheet.try_numbers(column)
        values[list(faults)] = np.nan
        numbers = pd.Series(values).mask(np.isin(values, codes_in(values, sheet)))
        if numbers.nunique() > 2:
            return numbers
    return covariate_categories(sheet, column).replace("", None).astype("category")


def _describe(values: pd.Series, fewest: int) -> tuple[str, int]:
    known = values.dropna()
    if len(known) < fewest:
        return MISSING, 0
    if values.dtype != "category":
        digits = 1 if known.abs().max() >= 10 else 2 if known.abs().max() >= 0.1 else 4
        text = f"{number(known.mean(), digits)} ({number(known.std(), digits)})"
    elif len(values.cat.categories) > _MOST_CATEGORIES:
        text = f"{count(known.nunique())} distinct"
    else:
        sizes = known.value_counts(sort=False)
        shown = sizes.iloc[:1] if len(sizes) == 2 else sizes
        text = ", ".join(f"{name}: {count(n)} ({percent(n / len(known))})" for name, n in shown.items())
    return text, len(values) - len(known)


def demographics(
    cohort: Cohort, evaluation: Evaluation, labels: Sequence[str], fewest: int = 1
) -> list[Demographics]:
    """A table by group, or with a test cohort one for each cohort. No other column of the sheet is shown.

    What is known of fewer than `fewest` people is not described.
    """
    sheet = cohort.sheet
    named = {name: (name,) for name in (*cohort.covariates, evaluation.clinical, cohort.site) if name}
    titles: dict[str, str] = {}
    for title, spellings in (_USUAL | named).items():
        with suppress(InputError):  # two columns of that name disagree
            if found := sheet.find(*spellings):
                titles.setdefault(found, title)
    sheet.expect(titles)
    columns = [_values(sheet, name) for name in titles]
    training = training_rows(cohort, evaluation)
    parts = {"Demographics": training}
    if evaluation.test:
        parts = {"Training cohort": training, f"Test cohort ({' = '.join(evaluation.test)})": ~training}
    tables = []
    for title, part in parts.items():
        members = ((label, np.flatnonzero(part & (cohort.labels == label))) for label in labels)
        rows = [
            Row(label, len(people), [_describe(column.iloc[people], fewest) for column in columns])
            for label, people in members
            if len(people)
        ]
        tables.append(Demographics(title, list(titles.values()), rows))
    return tables
