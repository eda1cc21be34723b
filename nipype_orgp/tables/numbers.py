"""Text to numbers, whichever marks the decimals and the thousands have."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_SPREADSHEET_ERRORS = {"#n/a", "#na", "#div/0!", "#null!", "#value!", "#ref!", "#num!", "#name?"}
MISSING_TEXT = _SPREADSHEET_ERRORS | {"", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null"}
#: What a column may hold beside numbers, and still be read the quick way.
PLAIN_MISSING = ("", "n/a", "NA", "nan", "NaN")
# Among numbers these mean nothing, though elsewhere 'none' and '-' can be the names of classes.
_MISSING_NUMBER = MISSING_TEXT | {"-", "--", "?", "none", "missing", "unknown", "nd", "-nan"}

_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_LIMIT = re.compile(r"(?:[<>]=?|[≤≥])\s*(.+)|(.+)\+")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell proves: '2,45' proves a comma, and '2,451' nothing."""
    proven = set()
    for cell in set(cells):
        if "," in cell or "." in cell:
            marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(_plain(cell))]
            if len(marks) == 1:
                proven.add(marks[0])
    return proven


def parse_numbers(cells: list[str], usual: str | None) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Return the numbers, NaN where there is none, and by position what is wrong with each bad cell.

    `usual` is the decimal mark of the rest of the table, if that is known. It decides only for a column
    whose own cells could be read both ways.
    """
    if usual != "," and "_" not in "".join(cells):
        with suppress(ValueError):
            values = np.array([float(cell or "nan") for cell in cells], dtype=float)
            if not np.isinf(values).any():
                return values, {}
    distinct = set(cells)
    proven = decimal_marks(distinct)
    if len(proven) == 1:
        usual = proven.pop()
    elif proven:
        usual = None
    elif usual == "," and not any("," in cell for cell in distinct):
        usual = None  # thousands, or a column pasted in from a file with decimal points
    elif usual is None and not any("," in cell for cell in distinct):
        usual = "."
    read = {cell: _parse(cell, usual) for cell in distinct}
    results = [read[cell] for cell in cells]
    faults = {position: result for position, result in enumerate(results) if isinstance(result, str)}
    return np.array([np.nan if isinstance(result, str) else result for result in results], float), faults


def looks_numeric(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return any(number.fullmatch(_plain(cell)) for number in _NUMBER.values())


def limit_in(cell: str) -> str | None:
    """Return the number in a cell that gives only a limit, such as an assay's '>1700' or an age of '90+'."""
    found = _LIMIT.fullmatch(cell)
    return number if found and looks_numeric(number := found[1] or found[2]) else None


def is_missing_number(cell: str) -> bool:
    return cell.casefold() in _MISSING_NUMBER


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)


def _parse(cell: str, usual: str | None) -> float | str:
    """Return a cell's number, or the end of a sentence on why it has none."""
    text = _plain(cell)
    readings = {
        mark: float(text.replace(_OTHER[mark], "").replace(" ", "").replace("'", "").replace(",", "."))
        for mark, number in _NUMBER.items()
        if number.fullmatch(text)
    }
    if not readings:
        return np.nan if is_missing_number(cell) else "is not a number"
    values = {readings[usual]} if usual in readings else set(readings.values())
    if len(values) > 1:
        return f"could mean {min(values):g} or {max(values):g}; save numbers with no thousands separator"
    value = values.pop()
    return value if np.isfinite(value) else "is too large a number"
