"""Columns that look like numbers, but only count or name the rows."""

import re

import numpy as np
from numpy.typing import NDArray

from .names import id_rank, is_counter_heading
from .table import Table

# "amyloid" and "FLUID" are no IDs.
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:u?id|date)|(?:image|scan|site|series|study|record|loni|exam|user|run|vis)"
    r"(?:[us]?id|date)\d?|.*[ _.-](?:no|nr)\.?)|.*[a-z](?:U?ID|Id|Date)"
)
_FEWEST_TO_JUDGE = 20


def row_labels(table: Table) -> list[str]:
    """Return the columns that hold row numbers or identifiers, by their heading or by their values.

    A sheet sorted by diagnosis gives the diagnosis away in its row numbers, so these are never features.
    """
    found = []
    for column, written in zip(table.columns, table.header, strict=True):
        if is_counter_heading(written) or id_rank(written) is not None or _IDENTIFIER.fullmatch(written):
            found.append(column)
        elif len(table) >= _FEWEST_TO_JUDGE and _are_distinct_integers(table.sample(column)):
            found += [column] * _counts(table.try_numbers(column)[0])
    return found


def _are_distinct_integers(cells: list[str]) -> bool:
    return all(cell.removesuffix(".0").isdigit() for cell in cells) and len(set(cells)) == len(cells)


def _counts(values: NDArray[np.float64]) -> bool:
    """Whole numbers that never repeat, and either run in order or lie closer than measurements could."""
    if (values % 1 != 0).any() or len(np.unique(values)) < len(values):
        return False
    steps, span = np.diff(values), np.ptp(values) + 1
    in_order = 1 in (steps.min(), -steps.max())
    # n measurements spread over `span` values hold about n^2 / (2 span) ties, and e^-7 is 1 in 1,000.
    return bool(len(values) ** 2 / (2 * span) > 7 or (in_order and span < 10 * len(values)))
