"""Finding the table on a sheet: its header, and the rows around it that are not subjects."""

import logging
import re
from collections.abc import Sequence

from ..errors import InputError
from .names import id_rank, name_key

logger = logging.getLogger(__name__)

_HEADER_WITHIN = 60
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|mean|average|median|sd|std|count):?", re.IGNORECASE)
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
    while len(numbers) > 1 and _SUMMARY.fullmatch(next(filter(None, rows[numbers[-1] - 1]))):
        logger.info("%s: row %d sums up the others, and is left out.", where, numbers.pop())
    body = [rows[number - 1] for number in numbers]
    if body and id_rank(header[0]) is None and all(len(row) == len(header) + 1 and row[-1] for row in body):
        header = ["", *header]  # R's write.table gives the row names no heading
    width = len(header)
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
    filled = [{column for column, cell in enumerate(row) if cell} for row in rows]
    widest = max(map(len, filled))
    wide = [position for position, columns in enumerate(filled) if len(columns) > widest / 2]
    for position in wide:
        if names_ids(rows[position], id_column):
            return position
    # The first column may have no heading, but a title or a line of export details is narrower still.
    first = next(position for position in wide if len(filled[position]) >= widest - 1)
    return first if widest > 3 or not rows[first][0] else list(map(len, filled)).index(widest)
