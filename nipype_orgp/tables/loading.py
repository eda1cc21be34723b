"""The two ways to get a Table: from a file, and from a DataFrame."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from .. import limits
from ..errors import InputError
from ..paths import PathLike
from .layout import find_table
from .names import id_rank
from .numbers import decimal_marks, looks_numeric
from .pasted import one_table
from .storage import FileColumns, FrameColumns, Grid
from .table import Table
from .workbook import WORKBOOKS, workbook_rows

_SAMPLE_CELLS = 5_000


def read_table(
    path: PathLike, *, id_column: str | None = None, session: str | None = None, allow_empty: bool = False
) -> Table:
    """Read a CSV, TSV or Excel file as people save it.

    `id_column` and `session` name the columns of IDs and of sessions, which are otherwise found.
    Of a long text file, only the columns that are then used are kept in memory: see `Table.expect`.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a CSV, TSV or Excel file.")
    try:
        limits.check_limit(path.stat().st_size, limits.TABLE_BYTES, "bytes", path, limits.SPLIT)
        table = _read(path, id_column)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Save it as CSV, or with fewer columns.") from None
    table = one_table(replace(table, named_id=id_column, named_session=session))
    if not len(table) and not allow_empty:
        raise InputError(f"{path} has a header and no rows. Export it again.")
    if id_column is not None:
        table.column(id_column)
    return table


def _read(path: Path, id_column: str | None) -> Table:
    if path.suffix.lower() in WORKBOOKS:
        rows = workbook_rows(path, id_column)
        header, numbers, sample = find_table(rows, path, id_column)
        grid = Grid([rows[number - 1].padded(len(header)) for number in numbers], len(header))
        return Table.of(path, header, grid, numbers, _decimal_mark(sample, ""))
    from .delimited import DelimitedFile  # whose libraries a command that reads no table can do without

    file = DelimitedFile(path)
    header, numbers, sample = find_table(file.rows(), path, id_column)
    grid = Grid(sample, len(header)) if len(sample) == len(numbers) else FileColumns(file, numbers, sample)
    return Table.of(path, header, grid, numbers, _decimal_mark(sample, file.delimiter))


def as_table(
    frame: pd.DataFrame, name: str, *, id_column: str | None = None, session: str | None = None
) -> Table:
    """View a DataFrame as a Table called `name`. Its IDs may be in a column or in the index."""
    has_ids = any(id_rank(str(column)) is not None or column == id_column for column in frame.columns)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif not has_ids and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names="participant_id")
    header = [str(column).strip() for column in frame.columns]
    if not header:
        raise InputError(f"{name} has no columns.")
    table = Table.of(Path(name), header, FrameColumns(frame.copy(deep=False)), range(1, len(frame) + 1))
    return one_table(replace(table, named_id=id_column, named_session=session))


def table_from(source: PathLike | pd.DataFrame | Table, name: str, **options: str | None) -> Table:
    """Read a file or view a DataFrame, which messages then call `name`. `options` are those of both."""
    if isinstance(source, pd.DataFrame):
        return as_table(source, name, **options)
    return source if isinstance(source, Table) else read_table(source, allow_empty=False, **options)


def _decimal_mark(rows: list[list[str]], delimiter: str) -> str | None:
    """The mark that a sample of rows proves. Semicolons between cells are there to free the comma."""
    step = 1 + len(rows) * len(rows[0]) // _SAMPLE_CELLS if rows else 1
    sample = list(chain.from_iterable(rows[::step]))
    if not any("," in cell and looks_numeric(cell) for cell in sample):
        return None
    proven = decimal_marks(sample) or ({","} if delimiter == ";" else set())
    return proven.pop() if len(proven) == 1 else None
