"""A text file as rows and columns. It is read as a stream, so that its width costs no memory."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import clevercsv
import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError
from .layout import Row
from .numbers import PLAIN_MISSING
from .writing import unguard

_BLOCK = 2**16
_HELD_BYTES = 2**22
# Until 3.1, pandas' default parser can miss a float's last digit.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


class DelimitedFile:
    """A CSV, TSV or the like. Go through `rows` once, and then ask for any `columns`."""

    def __init__(self, path: Path) -> None:
        self.path, self._absolute = path, path.absolute()
        self._stamp = _stamp(path)
        # A pipe, which has no size, cannot be read twice.
        self._held = path.read_bytes() if self._stamp[0] <= _HELD_BYTES else None
        #: For each line, the number of its row. A quoted cell may span lines.
        self._row_of_line: list[int] = []
        with self._open() as file:
            # What is ASCII says nothing of the encoding, and the first accent may be on the last line.
            blocks = (b"".join(lines) for lines in iter(partial(file.readlines, _BLOCK), []))
            telling = islice((block for block in blocks if not block.isascii()), 3)
            encoding = chardet.detect(b"".join(telling))["encoding"]
        if encoding is None:
            raise InputError(f"{path} is not a table. Give a CSV, TSV or Excel file, not compressed.")
        self._encoding = encoding
        start = "".join(islice(filter(str.strip, self._lines()), 30))[: 16 * _BLOCK]
        # Spaces are not offered, or a column of sentences would pass for many columns.
        dialect = clevercsv.Sniffer().sniff(start, delimiters="\t,;|")
        self.delimiter: str = (dialect and dialect.delimiter) or " "

    def rows(self) -> Iterator[Row]:
        """Yield every row, empty ones included. A line with no quotation marks is split only on demand."""
        lines, delimiter, padding = self._lines(), self.delimiter, self.delimiter + " \t\n"
        row = previous = Row.of([])
        line = "\n"
        for number, line in enumerate(lines, 1):
            previous, spanned = row, 1
            if '"' in line or delimiter == " ":
                reader = csv.reader(
                    chain([line], lines), delimiter=delimiter, skipinitialspace=True, strict=True
                )
                try:
                    cells = next(reader)
                except csv.Error as error:
                    raise InputError(
                        f"{self.path}, row {number}, cannot be split into cells ({error}). "
                        "Look for a quotation mark without its partner."
                    ) from error
                row, spanned = Row.of(cells, _tidy), reader.line_num
            else:
                content = line.rstrip(padding)
                size = content.count(delimiter) + bool(content.strip())
                row = Row(line.partition(delimiter)[0].strip(), size, partial(_split, line, delimiter))
            self._row_of_line += [number] * spanned
            yield row
        is_short = any((cells := row.cells())[:-1]) and len(cells) < len(previous.cells())
        if is_short and not line.endswith("\n"):
            raise InputError(
                f"{self.path} stops in the middle of row {number} ({row.first}). Copy or export it again."
            )

    def columns(
        self, rows: Sequence[int], width: int, text: Collection[int], floats: Collection[int]
    ) -> dict[int, np.ndarray]:
        """Read some columns of the rows with these numbers. Other things among `floats` are a ValueError."""
        lines = compress(self._lines(), np.isin(self._row_of_line, rows).tolist())
        frame = pd.read_csv(
            io.BufferedReader(_Stream(chain([self.delimiter.join(map(str, range(width))) + "\n"], lines))),
            sep=self.delimiter,
            usecols=[*text, *floats],
            index_col=False,
            dtype={str(position): object if position in text else float for position in (*text, *floats)},
            keep_default_na=False,
            na_values=dict.fromkeys(map(str, floats), PLAIN_MISSING),
            skipinitialspace=True,
            **_EXACT,
        )
        found = {position: frame[str(position)].to_numpy() for position in floats}
        if any(np.isinf(values).any() for values in found.values()):
            raise ValueError("a number is infinite")
        return found | {at: np.array(_tidy(frame[str(at)].fillna("").tolist()), dtype=object) for at in text}

    def _open(self) -> BinaryIO:
        if self._held is not None:
            return io.BytesIO(self._held)
        if not self._absolute.exists() or _stamp(self._absolute) != self._stamp:
            raise InputError(f"{self.path} changed while it was in use. Run this again.")
        return self._absolute.open("rb")

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._open(), self._encoding, errors="replace") as file:
            for count, line in enumerate(file):
                if count > limits.SUBJECTS:
                    count += sum(1 for _ in file)
                    limits.check_limit(count, limits.SUBJECTS, "rows", self.path, limits.SPLIT)
                yield unicodedata.normalize("NFC", line).replace("\0", "")


class _Stream(io.RawIOBase):
    """Lines as the file that pandas wants."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._rest = lines, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview("".join(islice(self._lines, 100)).encode())
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _split(line: str, delimiter: str) -> list[str]:
    return _tidy(line.split(delimiter))


def _tidy(cells: list[str]) -> list[str]:
    return [unguard(cell) if "'" in cell else cell for cell in map(str.strip, cells)]
