"""The quick way through a long, tidy table of numbers, which never makes a string of each cell."""

import io
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from .names import id_rank, name_key
from .table import Table
from .writing import unguard

_HEAD_LINES, _TAIL_LINES = 500, 5
_MISSING = ["", "n/a", "NA", "nan", "NaN"]
# Until 3.1, pandas' default parser can miss a float's last digit.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def both_ends(text: str) -> str | None:
    """Return a long text's first and last lines, or None for a short text."""
    head, tail = 0, len(text) - 1
    for _ in range(_HEAD_LINES):
        if not (head := text.find("\n", head) + 1):
            return None
    for _ in range(_TAIL_LINES):
        tail = text.rfind("\n", 0, tail)
    return text[:head] + text[tail + 1 :] if tail > head else None


def read_bulk(text: str, delimiter: str, sample: Table, keep_text: Collection[str]) -> Table | None:
    """Read all of `text` in the layout of `sample`, which was read from `both_ends` of it.

    Numeric columns other than the IDs and `keep_text` hold floats. At the first irregularity the answer is
    None: the careful reader then copes with it, or names it.
    """
    start, width = int(sample.row_numbers[0]), len(sample.header)
    is_regular = start + len(sample) - 1 == _HEAD_LINES + _TAIL_LINES
    if (
        not is_regular
        or sample.decimal == ","
        or text.split("\n", start)[start - 1].count(delimiter) >= width
    ):
        return None
    lines = text.count("\n") + (not text.endswith("\n"))
    if text.count(delimiter) < (width - 1) * (lines - start + 1):
        return None  # short rows, which pandas would pad however many cells that makes
    kept = {name_key(name) for name in (*keep_text, sample.id_column)}
    names = list(sample.cells)
    numeric = [
        name
        for name in names
        if name_key(name) not in kept and id_rank(name) is None and sample.is_numeric(name)
    ]
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            skiprows=start - 1,
            names=names,
            dtype=dict.fromkeys(names, object) | dict.fromkeys(numeric, float),
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, _MISSING),
            skipinitialspace=True,
            skip_blank_lines=False,
            **_EXACT,
        )
    except ValueError:
        return None
    for name in set(names).difference(numeric):
        cells[name] = pd.Series([unguard(cell.strip()) for cell in cells[name].fillna("")], dtype=object)
    has_every_line = start - 1 + len(cells) == lines
    if not has_every_line or not all(cells[sample.id_column]) or np.isinf(cells[numeric].to_numpy()).any():
        return None
    return replace(sample, cells=cells, row_numbers=np.arange(start, start + len(cells)))
