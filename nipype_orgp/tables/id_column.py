"""Which column of a table holds the IDs, when the user has not said."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import InputError, listing
from .ids import contradicting_row, is_counter
from .names import id_rank, is_counter_heading, person_columns
from .numbers import looks_numeric

if TYPE_CHECKING:
    from .table import Table


def likeliest_id_column(table: Table) -> str:
    """Return the column with the likeliest name, or else the first.

    A first column that counts rows or holds measurements gives way to the only column of distinct text.
    """
    ranked = [(rank, name) for name in table.columns if (rank := id_rank(name)) is not None]
    if ranked:
        _refuse_contradictions(table)
        return table.column(min(ranked, key=lambda pair: pair[0])[1])
    first = table.text(table.columns[0]).tolist()
    is_whole = all(cell.removesuffix(".0").isdigit() for cell in first)
    # Under no heading, or R's X, numbers that do not count the rows are the subjects' own.
    is_row_number = is_counter_heading(table.header[0]) and (
        is_counter(first) or (is_whole and table.header[0].casefold() in ("index", "row", "#"))
    )
    is_measure = any(looks_numeric(cell) and not cell.removesuffix(".0").isdigit() for cell in first[:50])
    if not is_row_number and not is_measure:
        return table.columns[0]
    texts = [name for name in table.text_columns() if table[name].is_unique]
    if len(texts) != 1:
        raise InputError(
            f"{table.path} has no column of subjects' IDs among {listing(table.columns)}. "
            "Head that column participant_id, or name a sheet's with --id."
        )
    return texts[0]


def _refuse_contradictions(table: Table) -> None:
    names = [table.columns[position] for position in person_columns(table.header)]
    for other in names[1:]:
        ids, others = table[names[0]].tolist(), table[other].tolist()
        if (row := contradicting_row(ids, others)) is not None:
            raise InputError(
                f"{table.path} has two columns of IDs that contradict each other: in row "
                f"{table.row_numbers[row]}, {names[0]} is {ids[row]} and {other} is {others[row]}. If two "
                "tables were pasted side by side, save each as its own file. Otherwise delete the wrong "
                "column, or name a sheet's right one with --id."
            )
