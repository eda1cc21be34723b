"""The two ways to get a Table: from a file, and from a DataFrame."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..output import PathLike
from .bulk import both_ends, read_bulk
from .files import Grid, cell_text, is_workbook, read_text, read_workbook, split_text
from .layout import find_table, names_ids
from .names import id_rank, name_key
from .numbers import decimal_marks, looks_numeric
from .pasted import one_table
from .table import Table

logger = logging.getLogger(__name__)

_SAMPLE_CELLS = 5_000


def read_table(
    path: PathLike,
    *,
    id_column: str | None = None,
    session: str | None = None,
    allow_empty: bool = False,
    keep_text: Collection[str] | None = None,
) -> Table:
    """Read a CSV, TSV or Excel file as people save it.

    `id_column` and `session` name the columns of IDs and of sessions, which are otherwise found.
    With `keep_text`, the caller needs the spelling of only those columns and of the IDs, and the `cells`
    of other numeric columns may be floats. That is several times quicker for a long table.
    """
    path = Path(path)
    try:
        if is_workbook(path):
            table = _lay_out(_choose_sheet(read_workbook(path), path, id_column), path, id_column)
        else:
            table = _read_delimited(path, id_column, keep_text)
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Delete the columns that you do not need.") from None
    if not len(table) and not allow_empty:
        raise InputError(f"{path} has a header and no rows. Export it again.")
    if id_column is not None:
        table.column(id_column)
    return replace(table, named_session=session)


def _read_delimited(path: Path, id_column: str | None, keep_text: Collection[str] | None) -> Table:
    text, delimiter = read_text(path)
    if keep_text is not None and (ends := both_ends(text)):
        with suppress(InputError):  # which the whole file then raises again, with the true row number
            sample = _lay_out(split_text(ends, delimiter, path), path, id_column)
            if len(sample) and (table := read_bulk(text, delimiter, sample, keep_text)):
                return table
    return _lay_out(split_text(text, delimiter, path), path, id_column)


def _lay_out(sheet: Grid, path: Path, id_column: str | None) -> Table:
    header, rows, numbers = one_table(*find_table(sheet.rows, path, id_column), path, id_column)
    return Table.of(path, header, rows, numbers, _decimal_mark(rows, sheet.delimiter), id_column)


def as_table(
    frame: pd.DataFrame,
    name: str,
    *,
    id_column: str | None = None,
    session: str | None = None,
    keep_text: Collection[str] | None = None,
) -> Table:
    """View a DataFrame as a Table called `name`. Its IDs may be in a column or in the index.

    `keep_text` is as for `read_table`.
    """
    has_ids = any(id_rank(str(column)) is not None or column == id_column for column in frame.columns)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif not has_ids and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names="participant_id")
    header = [str(column).strip() for column in frame.columns]
    if not header:
        raise InputError(f"{name} has no columns.")
    spelled = set(
        map(name_key, (*(header if keep_text is None else keep_text), id_column or "", session or ""))
    )
    floats = {}
    rows = np.full(frame.shape, "", dtype=object)
    for position, (heading, (_, column)) in enumerate(zip(header, frame.items(), strict=True)):
        is_number = column.dtype.kind == "f" and name_key(heading) not in spelled and id_rank(heading) is None
        if is_number and header.count(heading) == 1 and not np.isinf(numbers := column.to_numpy(float)).any():
            floats[heading] = numbers
            rows[~np.isnan(numbers), position] = "0"  # for the layout, which asks only which cells are empty
        else:
            rows[column.notna().to_numpy(), position] = list(map(cell_text, column.dropna().tolist()))
    layout = one_table(header, rows.tolist(), list(range(1, len(rows) + 1)), name, id_column)
    table = replace(Table.of(Path(name), *layout, named_id=id_column), named_session=session)
    floats = {
        heading: one[table.row_numbers - 1] for heading, one in floats.items() if heading in table.cells
    }
    return replace(table, cells=pd.DataFrame({**table.cells, **floats})) if floats else table


def table_from(source: PathLike | pd.DataFrame | Table, name: str, **options: Any) -> Table:
    """Read a file or view a DataFrame, which messages then call `name`. `options` are those of both."""
    if isinstance(source, pd.DataFrame):
        return as_table(source, name, **options)
    return source if isinstance(source, Table) else read_table(source, **options)


def _choose_sheet(sheets: list[Grid], path: Path, id_column: str | None) -> Grid:
    """Of a workbook, take the first sheet that names the IDs, which passes over a page of notes."""
    used = [sheet for sheet in sheets if any(map(any, sheet.rows))] or [Grid([])]
    if len(used) == 1:
        return used[0]
    chosen = next(
        (sheet for sheet in used if any(names_ids(row, id_column) for row in sheet.rows[:20])), used[0]
    )
    logger.warning("%s has %d sheets; only %r is read.", path, len(used), chosen.name)
    return chosen


def _decimal_mark(rows: list[list[str]], delimiter: str) -> str | None:
    """The mark that a sample of rows proves. Semicolons between cells are there to free the comma."""
    step = 1 + len(rows) * len(rows[0]) // _SAMPLE_CELLS if rows else 1
    sample = list(chain.from_iterable(rows[::step]))
    if not any("," in cell and looks_numeric(cell) for cell in sample):
        return None
    proven = decimal_marks(sample) or ({","} if delimiter == ";" else set())
    return proven.pop() if len(proven) == 1 else None
