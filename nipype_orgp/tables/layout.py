"""Finding the table on a sheet: its header, and the rows around it that are not subjects."""

import logging
import re
from collections.abc import Sequence

from .. import limits
from ..errors import InputError
from .names import id_rank, name_key
from .numbers import MISSING_TEXT, looks_numeric

logger = logging.getLogger(__name__)

_HEADER_WITHIN = 60
_SUMMARY = ("total", "totals", "grand total", "mean", "average")
_STATISTICS = ("sum", "median", "sd", "std", "min", "max", "count", "n")
_UNIT = re.compile(
    r"[(\[].*[)\]]|-*|%|[cmµk]?[mlg](?:\^?[23²³])?|units?|years?|yrs?|months?|days?|points?|score|text|date",
    re.IGNORECASE,
)


def find_table(
    rows: list[list[str]], where: object, id_column: str | None
) -> tuple[list[str], list[list[str]], list[int]]:
    """Return the header, the rows of data at the header's width, and each one's row number in the file."""
    numbers = [number for number, row in enumerate(rows, 1) if any(row) and not row[0].startswith("```")]
    if not numbers:
        raise InputError(f"{where} is empty. Export it again.")
    start = _header_position([rows[number - 1] for number in numbers[:_HEADER_WITHIN]], id_column)
    header = rows[numbers[start] - 1]
    # Files joined end to end repeat their header.
    numbers = [number for number in numbers[start + 1 :] if rows[number - 1] != header]
    if len(numbers) > 1 and all(map(_UNIT.fullmatch, rows[numbers[0] - 1])):
        logger.info("%s: row %d holds units, and is left out.", where, numbers.pop(0))
    while len(numbers) > 1 and _is_leftover(rows[numbers[-1] - 1]):
        logger.info("%s: row %d names nobody and holds no data, and is left out.", where, numbers.pop())
    for _ in range(_summary_rows([rows[number - 1] for number in numbers[1:][-6:]])):
        logger.warning("%s: row %d sums up the others, and is left out.", where, numbers.pop())
    body = [rows[number - 1] for number in numbers]
    if body and id_rank(header[0]) is None and all(len(row) == len(header) + 1 and row[-1] for row in body):
        header = ["", *header]  # R's write.table gives the row names no heading
    width = len(header)
    limits.check_limit(
        width * len(body), limits.TABLE_BYTES // 8, "cells", where, "Keep the columns that matter."
    )
    for position, row in enumerate(body):
        if len(row) == width:
            continue
        if any(row[width:]):
            raise InputError(
                f"{where}, row {numbers[position]} ({row[0]}), has {len(row)} cells under a header of "
                f"{width}. Put quotation marks around a value that holds the separator, or head each column."
            )
        body[position] = (row + [""] * width)[:width]
    return header, body, numbers


def names_ids(row: Sequence[str], id_column: str | None) -> bool:
    """Say whether a row holds the heading of the IDs."""
    if id_column is not None:
        return name_key(id_column) in map(name_key, row)
    return any(id_rank(cell) is not None for cell in row)


def _header_position(rows: list[list[str]], id_column: str | None) -> int:
    """The header is the first wide row that names the IDs; failing that, the first to cover the data."""
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled)
    for position, row in enumerate(rows):
        if filled[position] > widest / 2 and names_ids(row, id_column):
            return position
    # The IDs may have no heading, and a stray note may widen one row.
    first = filled.index(widest)
    if not any(map(looks_numeric, rows[first])):
        return first
    return next((position for position in range(first) if filled[position] >= max(1, widest - 1)), first)


def _is_leftover(row: list[str]) -> bool:
    """A formula that was dragged past the last subject leaves a 0 or an error in an otherwise empty row."""
    filled = [cell.casefold() for cell in row if cell]
    return not row[0] and 4 * len(filled) <= len(row) and {*MISSING_TEXT, "0", "false"}.issuperset(filled)


def _summary_rows(last_rows: list[list[str]]) -> int:
    """Count the rows at the end that sum up the others. 'SD' alone could be someone's initials."""
    words = [next(filter(None, row)).casefold().rstrip(":") for row in last_rows]
    counts = range(len(words), 0, -1)
    return next(
        (n for n in counts if words[-n] in _SUMMARY and {*_SUMMARY, *_STATISTICS} >= {*words[-n:]}), 0
    )
