"""Finding the table on a sheet: its header, and the rows around it that are not subjects."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from .. import limits
from ..errors import InputError
from .names import id_rank, name_key
from .numbers import MISSING_TEXT, looks_numeric
from .storage import SAMPLE_ROWS

logger = logging.getLogger(__name__)

_HEADER_WITHIN = 60
_SUMMARY = ("total", "totals", "grand total", "mean", "average")
_STATISTICS = ("sum", "median", "sd", "std", "min", "max", "count", "n")
_UNIT = re.compile(
    r"[(\[].*[)\]]|-*|%|[cmµk]?[mlg](?:\^?[23²³])?|units?|years?|yrs?|months?|days?|points?|score|text|date",
    re.IGNORECASE,
)


class Row(NamedTuple):
    """What the layout needs of every row, and a way to the cells that it needs of a few."""

    first: str
    #: The number of cells up to the last that is filled.
    size: int
    cells: Callable[[], list[str]]

    @classmethod
    def of(cls, cells: list[str], tidy: Callable[[list[str]], list[str]] = list) -> "Row":
        size = len(cells)
        while size and not cells[size - 1].strip():
            size -= 1
        return cls(cells[0].strip() if cells else "", size, partial(tidy, cells))

    def padded(self, width: int) -> list[str]:
        return (self.cells() + [""] * width)[:width]


def find_table(
    rows: Iterable[Row], where: object, id_column: str | None
) -> tuple[list[str], list[int], list[list[str]]]:
    """Return the header, the number in the file of each row of data, and a sample of those rows."""
    filled = ((number, row) for number, row in enumerate(rows, 1) if row.size and row.first[:3] != "```")
    if not (head := list(islice(filled, _HEADER_WITHIN))):
        raise InputError(f"{where} is empty. Export it again.")
    start = _header_position([row.cells() for _, row in head], id_column)
    top, header = head[start][1], head[start][1].cells()

    body: list[tuple[int, str, int, bool]] = []
    sample: dict[int, Row] = {}
    step = 1
    for number, row in chain(head[start + 1 :], filled):
        if row.first == top.first and row.cells() == header:
            continue  # files joined end to end repeat their header
        if len(body) % step == 0:
            sample[number] = row
        if len(sample) > 2 * SAMPLE_ROWS:
            sample, step = dict(list(sample.items())[::2]), 2 * step
        word = row.first or next(filter(None, row.cells()), "")
        body.append((number, word, row.size, not row.first and _is_leftover(row.cells())))

    if len(body) > 1 and all(map(_UNIT.fullmatch, sample[body[0][0]].cells())):
        logger.info("%s: row %d holds units, and is left out.", where, body.pop(0)[0])
    while len(body) > 1 and body[-1][3]:
        logger.info("%s: row %d names nobody and holds no data, and is left out.", where, body.pop()[0])
    for _ in range(_summary_rows([word for _, word, _, _ in body[1:][-6:]])):
        logger.warning("%s: row %d sums up the others, and is left out.", where, body.pop()[0])
    if id_rank(header[0]) is None and {size for _, _, size, _ in body} == {len(header) + 1}:
        header = ["", *header]  # R's write.table gives the row names no heading
    width = len(header)
    limits.check_limit(
        width * len(body), limits.TABLE_BYTES // 8, "cells", where, "Keep the columns that matter."
    )
    for number, word, size, _ in body:
        if size > width:
            raise InputError(
                f"{where}, row {number} ({word}), has {size} cells under a header of {width}. "
                "Put quotation marks around a value that holds the separator, or head each column."
            )
    numbers = [number for number, *_ in body]
    kept = [sample[number] for number in numbers if number in sample] or list(sample.values())[: len(body)]
    return header, numbers, [row.padded(width) for row in kept]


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
    return 4 * len(filled) <= len(row) and {*MISSING_TEXT, "0", "false"}.issuperset(filled)


def _summary_rows(first_cells: list[str]) -> int:
    """Count the rows at the end that sum up the others. 'SD' alone could be someone's initials."""
    words = [cell.casefold().rstrip(":") for cell in first_cells]
    counts = range(len(words), 0, -1)
    return next(
        (n for n in counts if words[-n] in _SUMMARY and {*_SUMMARY, *_STATISTICS} >= {*words[-n:]}), 0
    )
