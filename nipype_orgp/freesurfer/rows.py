"""Which scan each row of a table of measurements is, and what the table says about it."""

import logging
import re

import pandas as pd

from ..errors import InputError, listing
from ..tables import Table, name_key
from ..tables.names import TOOL_CORNER
from .adni import is_adni, tidy_adni
from .folders import scan_name
from .sessions import SESSION_COLUMNS, ScanName, name_scans
from .spellings import feature_named, measure_named

logger = logging.getLogger(__name__)

_DATE_COLUMNS = ("scan_date", "EXAMDATE")
#: Columns that may look like numbers, but whose spelling matters.
TEXT_COLUMNS = (*SESSION_COLUMNS, *_DATE_COLUMNS, "freesurfer_version")
_ANY_PATH = re.compile(r"[^<>]*[/\\][^<>]*")
_PLAIN_PATH = re.compile(r"(?:[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]).*|.*[/\\](?:[^/\\]*\.stats)?")
_STATS_TAIL = re.compile(r"(?:/stats)?(?:/[^/]*\.stats)?/*$")


def is_export(table: Table) -> bool:
    """Say whether `orgp features` wrote this table, in which case its IDs and notes are final."""
    return all(table.find(name) for name in ("participant_id", "freesurfer_version", "flags"))


def identify_rows(table: Table) -> tuple[Table, list[ScanName], dict[str, list[str]]]:
    """Return the rows that are scans, with a subject to a row, then their names and the notes on them."""
    table = _upright(table)
    notes: dict[str, list[str]] = {}
    if is_adni(table):
        table, names, notes = tidy_adni(table)
    else:
        found = list(map(ScanName, table.ids)) if is_export(table) else name_scans(_folder_names(table))
        if None in found:
            table = table.take([name is not None for name in found])
        names = [name for name in found if name]
        if column := table.find(*SESSION_COLUMNS):
            sessions = table.cells[column] if is_export(table) else table.text(column)
            names = [ScanName(a, b or new, c) for (a, b, c), new in zip(names, sessions, strict=True)]
    if is_export(table):
        notes = {name: table.text(name).tolist() for name in ("freesurfer_version", "flags")}
        if table.find("stream"):
            streams = table.text("stream")
            names = [ScanName(a, b, new or c) for (a, b, c), new in zip(names, streams, strict=True)]
    if table.find("atlas"):
        notes["atlas"] = ["DKT" if "dkt" in atlas.lower() else "" for atlas in table.text("atlas")]
    elif any("dkt" in corner for corner in corners(table)):
        notes["atlas"] = ["DKT"] * len(table)
    if column := table.find(*_DATE_COLUMNS):
        try:
            notes["scan_date"] = table.dates(column).dt.strftime("%Y-%m-%d").fillna("").tolist()
        except InputError as error:
            logger.warning("%s The scans' dates are not used.", error)
    return table, names, notes


def corners(table: Table) -> dict[str, str]:
    """Map keys such as 'lhaparcthickness' to the columns of IDs that FreeSurfer's table tools headed so."""
    return {key: name for name in table.cells if TOOL_CORNER.fullmatch(key := name_key(name))}


def _upright(table: Table) -> Table:
    """Undo --transpose."""

    def known(names: list[str]) -> int:
        return sum(bool(measure_named(name) or feature_named(name)) for name in names)

    column = next(iter(corners(table).values()), table.cells.columns[0])
    down = table.cells[column].iloc[:500].astype(str).tolist()
    has_regions_down = known(down) > max(1, known(list(table.header))) or "entorhinal" in down
    return table.transposed(column) if has_regions_down else table


def _folder_names(table: Table) -> list[str]:
    """The IDs, without the paths that the table tools keep from their arguments."""
    pasted = {
        column: _without_paths(table.cells[column], from_tool=True) for column in corners(table).values()
    }
    for row, names in enumerate(zip(*pasted.values(), strict=True)):
        if len(set(names)) > 1:
            raise InputError(
                f"{table.path}, row {table.row_numbers[row]}, has the IDs {listing(names)}: "
                "tables were pasted out of line. Pass them as separate sources, to be joined by ID."
            )
    return _without_paths(table.ids, from_tool=table.id_column in pasted)


def _without_paths(cells: pd.Series, *, from_tool: bool) -> list[str]:
    """A slash alone makes no path of an ID such as 12/345, unless one of FreeSurfer's tools wrote it."""
    path = _ANY_PATH if from_tool else _PLAIN_PATH
    return [
        scan_name(_STATS_TAIL.sub("", cell.replace("\\", "/"))) or cell if path.fullmatch(cell) else cell
        for cell in cells.tolist()
    ]
