"""Where a table's columns come from. Each is fetched when it is first used, as text or as floats."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import InputError
from .numbers import PLAIN_MISSING, looks_numeric

if TYPE_CHECKING:
    from .delimited import DelimitedFile

#: A sample of a table has between one and two times this many rows, evenly spread, or all of them.
SAMPLE_ROWS = 100
#: So few cells are read from a file along with any others, to save going through it again.
_CHEAP_CELLS = 2_000_000


class Grid:
    """Columns of text in memory, by position."""

    def __init__(self, rows: Sequence[Sequence[str]] | np.ndarray, width: int) -> None:
        self._grid = np.array(rows, dtype=object).reshape(-1, width)

    def column(self, position: int) -> np.ndarray:
        return self._grid[:, position]

    def sample(self, position: int) -> list[str]:
        return as_text(_spread(self.column(position))).tolist()

    def expect(self, text: Iterable[int], floats: Iterable[int]) -> None:
        """Note that these columns will be asked for, and which of them are better had as floats."""

    def release(self, positions: Iterable[int]) -> None:
        """Free the memory of columns that can be fetched again."""


class FrameColumns(Grid):
    """The columns of a DataFrame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._fetched: dict[int, np.ndarray] = {}

    def column(self, position: int) -> np.ndarray:
        if position not in self._fetched:
            self._fetched[position] = _of_series(self._frame.iloc[:, position])
        return self._fetched[position]

    def sample(self, position: int) -> list[str]:
        return as_text(_of_series(_spread(self._frame.iloc[:, position].array))).tolist()


class FileColumns(Grid):
    """The columns of a long file. One pass through it fetches all that are expected by then."""

    def __init__(self, file: "DelimitedFile", rows: list[int], sample: list[list[str]]) -> None:
        super().__init__(sample, len(sample[0]))
        self._file, self._rows = file, rows
        self._fetched: dict[int, np.ndarray] = {}
        self._text: set[int] = set()
        self._floats: set[int] = set()

    def column(self, position: int) -> np.ndarray:
        if position not in self._fetched:
            width = self._grid.shape[1]
            floats = set(filter(self._is_plain, self._floats.difference(self._text, self._fetched)))
            text = set(range(width)).difference(floats, self._fetched)
            if len(text) * len(self._rows) > _CHEAP_CELLS:
                text &= {position, *self._text, *self._floats}
            try:
                self._fetched |= self._file.columns(self._rows, width, text, floats)
            except InputError:
                raise
            except ValueError:
                self._fetched |= self._file.columns(self._rows, width, text | floats, ())
        return self._fetched[position]

    def sample(self, position: int) -> list[str]:
        return self._grid[:, position].tolist()

    def expect(self, text: Iterable[int], floats: Iterable[int]) -> None:
        self._text.update(text)
        self._floats.update(floats)

    def release(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._fetched.pop(position, None)
            self._text.discard(position)

    def _is_plain(self, position: int) -> bool:
        cells = set(self.sample(position)[::4]).difference(PLAIN_MISSING)
        return all("," not in cell and looks_numeric(cell) for cell in cells)


def as_text(values: np.ndarray) -> np.ndarray:
    """Return a column as text, if it is floats."""
    if values.dtype == object:
        return values
    return np.array([cell_text(value) if value == value else "" for value in values.tolist()], dtype=object)


def cell_text(value: object) -> str:
    """Spell a typed cell as its owner sees it: 7.0 is '7', and a date has no midnight."""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    text = unicodedata.normalize("NFC", str(value)).strip()
    return text.removesuffix(".0") if isinstance(value, float) else text


def _of_series(values: pd.Series) -> np.ndarray:
    column = pd.Series(values)
    if column.dtype.kind == "f" and not np.isinf(floats := column.to_numpy(float)).any():
        return floats
    text = np.full(len(column), "", dtype=object)
    text[column.notna().to_numpy()] = list(map(cell_text, column.dropna().tolist()))
    return text


def _spread(values: np.ndarray) -> np.ndarray:
    return values[:: max(1, len(values) // SAMPLE_ROWS)]
