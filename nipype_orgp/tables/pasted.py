"""Two tables that were pasted side by side, so that one row describes two people."""

import logging
from collections.abc import Iterable
from itertools import pairwise

from .ids import contradicting_row
from .names import name_key, person_columns
from .numbers import MISSING_TEXT

logger = logging.getLogger(__name__)

Layout = tuple[list[str], list[list[str]], list[int]]


def one_table(
    header: list[str], rows: list[list[str]], numbers: list[int], where: object, id_column: str | None
) -> Layout:
    """Cut at an empty column between two columns of IDs that contradict each other.

    The part with the `id_column` is kept, or else the first. With no empty column there is no telling where
    the second table starts, and `Table.id_column` asks.
    """
    wanted = name_key(id_column or "")
    named = [column for column, name in enumerate(header) if wanted and name_key(name) == wanted]
    columns = sorted({*person_columns(header), *named})
    for left, right in pairwise(columns):
        empty = (n for n in range(right - 1, left, -1) if _is_empty(row[n] for row in rows))
        gap = next(empty, None)
        if gap is None or contradicting_row([r[left] for r in rows], [r[right] for r in rows]) is None:
            continue
        second = bool(named) and named[0] > gap
        part = slice(gap + 1, None) if second else slice(gap)
        kept, other = (right, left) if second else (left, right)
        logger.warning(
            "%s holds two tables side by side, whose rows describe different people. The one with the "
            "column %r is read, and the one with %r is not.",
            *(where, header[kept], header[other]),
        )
        filled = [n for n, row in enumerate(rows) if not _is_empty(row[part])]
        return one_table(
            header[part], [rows[n][part] for n in filled], [numbers[n] for n in filled], where, id_column
        )
    return header, rows, numbers


def _is_empty(cells: Iterable[str]) -> bool:
    return all(cell.casefold() in MISSING_TEXT for cell in cells)
