"""Writing a table that reads back exactly, and whose text no spreadsheet will run."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from ..paths import PathLike

# A leading apostrophe makes a cell text. Text that already looks guarded gets one more, so that
# taking one off always undoes it.
_FORMULA = re.compile(r"(?![+-]?\d+(?:\.\d+)?\Z)'*[=+@\t\r-]")
_ROWS_AT_ONCE = 2_000


def write_table(frame: pd.DataFrame, path: PathLike) -> Path:
    """Write a TSV, or a CSV if the name says so, with no index and n/a for what is missing."""
    path = Path(path)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(
            file, delimiter="," if path.suffix.lower() == ".csv" else "\t", lineterminator="\n"
        )
        writer.writerow(_guard(str(name)) for name in frame.columns)
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            writer.writerows(zip(*(_cells(column) for _, column in part.items()), strict=True))
    return path


def unguard(cell: str) -> str:
    """Take off the apostrophe that keeps a cell from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _cells(column: pd.Series) -> list[object]:
    if column.dtype.kind == "M":
        column = column.dt.strftime("%Y-%m-%d")
    values: list[Any] = column.tolist()
    if column.dtype.kind not in "fiub":
        risky = {text: _guard(text) for text in set(values) if isinstance(text, str) and _FORMULA.match(text)}
        values = [risky.get(value, value) for value in values] if risky else values
    for position in column.isna().to_numpy().nonzero()[0]:
        values[position] = "n/a"
    return values
