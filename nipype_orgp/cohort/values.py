"""What a cell of a participants' sheet means: its category, or its number, or that it is missing."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, hint, listing
from ..tables import Table

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]\d\d?)?")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[\s_\u2010-\u2014-]+(?=[^\W\d_])")
#: What ADNI, NACC and statistics packages write for "not collected", "refused" or "unknown".
MISSING_CODE = re.compile(r"-[4789]|-?(7{2,}|8{2,}|9{2,})")
_CODES = (-1, -4, -7, -8, -9, -77, -88, -99, -888, -999, -9999, 888, 999, 8888, 9999)
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}


def each(values: pd.Series, function: Callable[[str], object]) -> pd.Series:
    """Map `function` over a column of text, calling it once per distinct value."""
    codes, distinct = pd.factorize(values)
    results = pd.Series([function(text) for text in distinct] or [function("")])
    return results.take(codes).set_axis(values.index)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def spelling_key(text: str) -> str:
    """What two spellings of one category share: "0,50" and "0.5", "MCI-s" and "mci s"."""
    text = " ".join(unicodedata.normalize("NFKC", text).split()).casefold().replace("\u2212", "-")
    if is_number(text):
        return f"{float(text.replace(',', '.')) + 0.0:.15g}"
    return _BETWEEN_LETTERS.sub("", text.rstrip(".") or text)


def category_key(text: str) -> str:
    """Like `spelling_key`, but "Female" is also "f"."""
    return spelling_key(_SEXES.get(text.casefold(), text))


def match_class(text: str, classes: Iterable[str]) -> str:
    """Return the one of `classes` that `text` spells."""
    known = {spelling_key(name): name for name in classes}
    if (found := known.get(spelling_key(text))) is None:
        raise InputError(f"{text!r} is not one of {listing(known.values(), 12)}.{hint(text, known.values())}")
    return found


def respell(values: pd.Series, known: Iterable[str] = ()) -> pd.Series:
    """Give each category one spelling: that of `known`, or else its commonest."""
    counts = values.value_counts().to_dict()
    spellings = {
        spelling_key(text): spelling_key(text) if is_number(text) and not text.isdigit() else text
        for text in sorted(counts, key=lambda text: (counts[text], text.swapcase()))
    }
    spellings |= {spelling_key(name): name for name in known}
    return each(values, lambda text: spellings.get(spelling_key(text), text))


def categories(table: Table, column: str, known: Iterable[str] = ()) -> pd.Series:
    """A column of names, such as sites, with one spelling each and "" where it is missing."""
    return each(
        respell(table.text(column), known),
        lambda text: "" if text.startswith("-") and MISSING_CODE.fullmatch(text) else text,
    )


def covariate_categories(table: Table, column: str) -> pd.Series:
    """Like `categories`, in a spelling that does not depend on the file, since a model stores it."""
    return each(categories(table, column), lambda text: _SEXES.get(text.casefold(), text.casefold()))


def says_simulated(sheet: Table) -> bool:
    marker = sheet.find("simulated")
    return bool(marker and sheet.text(marker).str.fullmatch(r"(?i)true|yes|1(\.0*)?").any())


def measurements(table: Table, column: str, codes: Collection[float] | None = None) -> pd.Series:
    """A column of numbers, with NaN where it is empty or holds one of `codes`, by default its `codes_in`."""
    values = table.numbers(column)
    return values.mask(values.isin(codes_in(values.to_numpy(), table) if codes is None else codes))


def codes_in(numbers: NDArray[np.float64], table: Table) -> list[float]:
    """The codes that mean "missing" in this column of `table`, judged by its other `numbers`."""
    others = numbers[np.isfinite(numbers) & ~np.isin(numbers, _CODES)]
    # -1 is also a level of contrast codes (-1, 1), so it takes more to call it missing.
    contrast = table.find("RID", "PTID") is None and (others <= 1).all()
    return [code for code in missing_codes(others) if not (code == -1 and contrast)]


def missing_codes(measured: ArrayLike) -> list[float]:
    """Those of the usual codes, such as -4 and 999, that cannot be a value of what was `measured`.

    They are below zero where nothing measured is, or five times its largest value. A model keeps them from
    its training set, so that how a cell is read never depends on who else is being scored.
    """
    values = np.asarray(measured, dtype=float)
    limit = 5 * np.abs(values).max(initial=2) if values.size else np.inf
    positive = (values >= 0).all()
    return [float(code) for code in _CODES if (code < 0 and positive) or abs(code) > limit]
