"""A file's rows of text. Libraries decode and split; nothing here knows what the cells mean."""

import csv
import io
import unicodedata
import warnings
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import InputError
from .writing import unguard

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 30
_SPLIT = "Split it into several files."


class Grid(NamedTuple):
    """Stripped cells, a list per line, empty lines included."""

    rows: list[list[str]]
    name: str = ""
    delimiter: str = ""


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def read_text(path: Path) -> tuple[str, str]:
    """Return a text file's content, and the mark between its cells."""
    data = _read_bytes(path)
    lines = data.count(b"\n") or data.count(b"\r")
    limits.check_limit(lines - 1, limits.SUBJECTS, "rows", path, _SPLIT)
    text = _decode(data, path)
    return text, _delimiter(text)


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a CSV, TSV or Excel file.")
    try:
        limits.check_limit(path.stat().st_size, limits.TABLE_BYTES, "bytes", path, _SPLIT)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def split_text(text: str, delimiter: str, path: Path) -> Grid:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: list[list[str]] = []
    try:
        rows.extend(list(map(str.strip, row)) for row in reader)
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + 1}, cannot be split into cells ({error}). "
            "Look for a quotation mark without its partner."
        ) from error
    if "'" in text:
        rows = [list(map(unguard, row)) for row in rows]
    is_short = len(rows) > 1 and any(rows[-1][:-1]) and len(rows[-1]) < len(rows[-2])
    if is_short and not text.endswith(("\n", "\r")):
        raise InputError(
            f"{path} stops in the middle of row {len(rows)} ({rows[-1][0]}). Copy or export it again."
        )
    return Grid(rows, delimiter=delimiter)


def _decode(data: bytes, path: Path) -> str:
    encoding: str | None = "ascii"
    if not data.isascii():  # which spares a short command the loading of chardet's models
        import chardet

        encoding = chardet.detect(data, max_bytes=len(data))["encoding"]
    if encoding is None or b"\0\0\0\0" in data[:1024]:
        raise InputError(f"{path} is not a table. Give a CSV, TSV or Excel file, not compressed.")
    return unicodedata.normalize("NFC", data.decode(encoding, errors="replace")).replace("\0", "")


def _delimiter(text: str) -> str:
    """Return the one mark that the first lines share, or let CleverCSV choose among several."""
    lines = [line for line in text[:200_000].splitlines() if line.strip()][:_SAMPLE_LINES]
    marks = [mark for mark in _DELIMITERS if sum(mark in line for line in lines) >= min(2, len(lines))]
    if len(marks) < 2:
        return marks[0] if marks else " "
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]


def read_workbook(path: Path) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_read_bytes(path)))
        # The option that would quiet calamine's notice on merged cells is not in its older releases.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from error
    for sheet in sheets:
        limits.check_limit(sheet.height - 1, limits.SUBJECTS, "rows", path, _SPLIT)
    return [
        Grid([list(map(cell_text, row)) for row in sheet.to_python(skip_empty_area=False)], sheet.name)
        for sheet in sheets
    ]


def cell_text(value: object) -> str:
    """Spell a typed cell as its owner sees it: 7.0 is '7', and a date has no midnight."""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    text = unicodedata.normalize("NFC", str(value)).strip()
    return text.removesuffix(".0") if isinstance(value, float) else text
