"""The parser of aseg.stats and ?h.aparc.stats. It gives a file's measurements or says what is wrong."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from .regions import ICV
from .spellings import SPARE_ICV, measure_named

_COLUMNS = b"# ColHeaders"
_MEASURE = re.compile(rb"# Measure [^,\n]*, *(eTIV|ICV|[lr]hC\w+Vol),[^\n]*, *([^,\s]+) *,")
_ROW_COUNT = re.compile(rb"# NRows +(\d{1,9})")
_HEMISPHERE = re.compile(rb"# hemi +([lr]h)")
_VERSION = re.compile(rb"# cvs_version +(?:\$Id: \S+ (1\.\d{1,9})([\d.]*)|v?(\d+(?:\.\d+)*))")
_COMMENT = re.compile(rb"#[^\n]*")
# Before 7, the header has mri_segstats' revision in place of the release.
_RELEASES = {b"1.75.2.2": "5.1", b"1.75.2.9": "5.3"}
_FIRST_REVISIONS = ((100, "6"), (60, "5"), (0, "4"))


class StatsError(ValueError):
    """What is wrong with a stats file, as the end of a sentence that starts with its name."""


class Stats(NamedTuple):
    measures: tuple[str, ...]
    values: list[float]


def parse_aseg(data: bytes) -> Stats:
    """Return the volumes, in mm3, and the ICV."""
    head, names, cells = _table(data, b"Volume_mm3")
    if (promised := _ROW_COUNT.search(head)) and int(promised[1]) != len(names):
        raise StatsError(f"is cut off or damaged: it has {len(names)} of its {int(promised[1])} rows")
    # The header comes last, so that its surface-based volumes win where a row has the same region.
    for name, cell in _MEASURE.findall(head):
        names.append(name)
        cells.append(cell)
    return _pick(tuple(names), cells, "")


def parse_aparc(data: bytes, hemisphere: str) -> Stats:
    """Return one hemisphere's thicknesses, in mm."""
    head, names, cells = _table(data, b"ThickAvg")
    if (stated := _HEMISPHERE.search(head)) and stated[1].decode() != hemisphere:
        raise StatsError("is a copy of the other hemisphere's file")
    return _pick(tuple(names), cells, hemisphere)


def parse_version(aseg: bytes) -> str:
    """Return the FreeSurfer release that wrote an aseg.stats, as exactly as it tells, or ''."""
    if not (found := _VERSION.search(aseg)):
        return ""
    revision, branch, release = found.groups()
    if release:
        return release.decode()
    major = next(name for first, name in _FIRST_REVISIONS if int(revision[2:]) >= first)
    return _RELEASES.get(revision + branch, major)


def _table(data: bytes, wanted: bytes) -> tuple[bytes, list[bytes], list[bytes]]:
    """Return the header, the regions' names, and their cells in one column."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head, found, rest = data.rpartition(_COLUMNS)
    if not found:
        raise StatsError("is cut off, or is not a stats file: it has no table" if data else "is empty")
    line, _, body = rest.partition(b"\n")
    columns = line.split()
    cells = (_COMMENT.sub(b"", body) if b"#" in body else body).split()
    if not cells:
        raise StatsError("is cut off before its first row")
    if wanted not in columns or b"StructName" not in columns or _COLUMNS in head:
        raise StatsError(f"is not the right kind of file: it needs one table, with {wanted.decode()} in it")
    width = len(columns)
    if len(cells) % width:
        raise StatsError("is cut off or damaged in the middle of a row")
    if not body[-1:].isspace() and (
        len(cells) == width or _decimals(cells[-1]) < _decimals(cells[-1 - width])
    ):
        raise StatsError("is cut off in the middle of a number")
    return head, cells[columns.index(b"StructName") :: width], cells[columns.index(wanted) :: width]


def _decimals(cell: bytes) -> int:
    return len(cell.partition(b".")[2])


def _pick(names: tuple[bytes, ...], cells: list[bytes], hemisphere: str) -> Stats:
    measures, pick = _plan(names, hemisphere)
    picked = pick(cells)
    try:
        if b"_" not in b"".join(picked):  # which float() would take for digit grouping
            return Stats(measures, list(map(float, picked)))
    except ValueError:
        pass
    measure, cell = next(pair for pair in zip(measures, picked, strict=True) if not _is_number(pair[1]))
    raise StatsError(f"has {cell[:20].decode(errors='replace')!r} for {measure}, which is not a number")


def _is_number(cell: bytes) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return b"_" not in cell


@lru_cache(maxsize=256)
def _plan(names: tuple[bytes, ...], hemisphere: str) -> "tuple[tuple[str, ...], itemgetter]":
    """Work out which rows hold which measurements, once for all the files that list the same regions."""
    if any(map(_is_number, names)):
        raise StatsError("is damaged: its columns are out of line")
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        text = name.decode(errors="replace")
        measure = measure_named(f"{hemisphere}_{text}_thickness" if hemisphere else text)
        if measure and names.count(name) > 1:
            raise StatsError(f"is damaged: it lists {text} twice")
        if measure:
            rows[ICV if measure == SPARE_ICV else measure] = row
    if len(rows) < 2:
        raise StatsError("is cut off, or is of another atlas: it lists next to none of the regions")
    return tuple(rows), itemgetter(*rows.values())
