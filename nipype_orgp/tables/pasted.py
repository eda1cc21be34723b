"""Two tables that were pasted side by side, so that one row describes two people."""

import logging
from collections.abc import Iterable
from itertools import pairwise

from .ids import contradicting_row
from .names import name_key, person_columns
from .numbers import MISSING_TEXT
from .table import Table

logger = logging.getLogger(__name__)


def one_table(table: Table) -> Table:
    """Cut at an empty column between two columns of IDs that contradict each other, and drop blank columns.

    The part with the named column of IDs is kept, or else the first. With no empty column there is no telling
    where the second table starts, and `Table.id_column` asks.
    """
    names, header, wanted = table.columns, table.header, name_key(table.named_id or "")
    named = [column for column, name in enumerate(header) if wanted and name_key(name) == wanted]
    ids = sorted({*person_columns(header), *named})
    blank = [name for name, written in zip(names, header, strict=True) if not written]
    table.expect([names[0], *(names[column] for column in ids), *blank, table.named_session or ""])
    for left, right in pairwise(ids):
        gaps = [name for name in names[right - 1 : left : -1] if _is_empty(table.sample(name))]
        if not gaps or contradicting_row(table[names[left]].tolist(), table[names[right]].tolist()) is None:
            continue
        if (gap := next((names.index(one) for one in table.in_turn(gaps) if _is_empty(table[one])), 0)) == 0:
            continue
        second = bool(named) and named[0] > gap
        part = slice(gap + 1, None) if second else slice(gap)
        kept, other = (right, left) if second else (left, right)
        logger.warning(
            "%s holds two tables side by side, whose rows describe different people. The one with the "
            "column %r is read, and the one with %r is not.",
            *(table.path, header[kept], header[other]),
        )
        table = table.renamed(dict(zip(names[part], header[part], strict=True)))
        return one_table(table.take([not _is_empty(row) for row in table.cells.to_numpy().tolist()]))
    return table.without([name for name in blank if not any(table.sample(name)) and not any(table[name])])


def _is_empty(cells: Iterable[str]) -> bool:
    return all(cell.casefold() in MISSING_TEXT for cell in cells)
