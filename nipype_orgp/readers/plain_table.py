"""Any table with a row per scan and a column per measurement: ENIGMA's, R's, or a study's own."""

import re

import pandas as pd

from ..atlases import feature_named
from ..freesurfer.folders import scan_name
from ..freesurfer.session_columns import row_sessions
from ..freesurfer.sessions import ScanName, name_scans
from ..tables import Table
from .columns import read_columns, stated_atlas
from .measurements import Measurements, Request

READS, RANK = Table, 100

# A slash alone makes no path of an ID such as 12/345.
_PATH = re.compile(r"(?:[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]).*|.*[/\\](?:[^/\\]*\.stats)?")
_STATS_TAIL = re.compile(r"(?:/stats)?(?:/[^/]*\.stats)?/*$")


def claims(table: Table) -> bool:
    return True


def read(table: Table, request: Request) -> Measurements:
    table = upright(table, table.columns[0])
    return read_named(table, without_paths(table.ids), request, stated_atlas(table))


def read_named(table: Table, ids: list[str], request: Request, atlas: str | None) -> Measurements:
    """Read a table whose rows have these folders' names, which may tell the session and the stream."""
    found = name_scans(ids)
    if None in found:
        table = table.take([name is not None for name in found])
    names = [name for name in found if name]
    names = [ScanName(a, b or new, c) for (a, b, c), new in zip(names, row_sessions(table), strict=True)]
    return read_columns(table, names, request, atlas=atlas)


def upright(table: Table, column: str) -> Table:
    """Turn a table that has its measurements down `column`, and a scan in each of the others."""
    down = table[column].iloc[:500].tolist()
    across = sum(feature_named(name) is not None for name in table.header)
    is_turned = across < len(down) and sum(feature_named(name) is not None for name in down) > max(1, across)
    return table.transposed(column) if is_turned else table


def without_paths(cells: pd.Series, path: re.Pattern[str] = _PATH) -> list[str]:
    """Return the IDs, each reduced to its folder's name if it is a path."""
    return [
        scan_name(_STATS_TAIL.sub("", cell.replace("\\", "/"))) or cell if path.fullmatch(cell) else cell
        for cell in cells.tolist()
    ]
