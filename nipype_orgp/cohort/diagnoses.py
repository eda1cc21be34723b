"""The diagnosis of each row of a visit table, in words or in ADNI's or NACC's codes."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..tables import Table
from .groups import AD, CN, MCI, OTHER
from .values import MISSING_CODE, each, spelling_key

NAMES = {CN: "CN", MCI: "MCI", AD: "AD", OTHER: "other"}
VISIT_COLUMNS = ("DX", "DIAGNOSIS", "DXCURREN", "DXCHANGE", "NACCUDSD")
BASELINE_COLUMNS = ("DX_bl", "DX.bl")

_SPELLINGS = {
    CN: ("CN", "NL", "SMC", "CTL", "HC", "NC", "CU", "SCD", "control", "normal", "cognitively normal"),
    MCI: ("MCI", "EMCI", "LMCI", "aMCI", "naMCI", "mild cognitive impairment"),
    AD: ("AD", "dementia", "demented", "AD dementia", "probable AD", "Alzheimer's", "Alzheimer's disease"),
    OTHER: ("other", "other dementia", "non-AD dementia"),
}
_WORDS = {spelling_key(word): level for level, words in _SPELLINGS.items() for word in words}
_STATE = {"1": CN, "2": MCI, "3": AD}
_CHANGE = _STATE | {"4": MCI, "5": AD, "6": AD, "7": CN, "8": MCI, "9": CN}
_ADNI_CODES = {"diagnosis": _STATE, "dxcurren": _STATE, "dxchange": _CHANGE}
# NACC's 2 is "impaired, but not MCI".
_NACC_CODES = {"naccudsd": {"1": CN, "2": OTHER, "3": MCI, "4": AD}}
#: What says that a dementia is not Alzheimer's: in ADNI from its second phase on, in ADNI 1, and in NACC.
_OTHER_CAUSES = {
    "DXDDUE": ("2", "Dementia due to other etiology"),
    "DXOTHDEM": ("1", "Yes"),
    "NACCALZD": ("0",),
}
_UNKNOWN = -1.0


def diagnosis_columns(table: Table, named: Sequence[str]) -> list[str]:
    """The columns that hold a visit's diagnosis: those `named`, or else every one of the usual."""
    found = [table.column(name) for name in named] or [c for name in VISIT_COLUMNS if (c := table.find(name))]
    if not found:
        raise InputError(
            f"{table.path} has no column with each visit's diagnosis ({listing(VISIT_COLUMNS)}). "
            f"Name it with --diagnosis. Its columns are {listing(table.columns, 12)}."
        )
    return found


def read_diagnoses(
    table: Table, columns: Sequence[str], codes: Mapping[str, str]
) -> tuple[pd.Series, pd.Series]:
    """Return each row's level (NaN if blank), and what is wrong with the rows that cannot be read."""
    own = {}
    for value, meaning in codes.items():
        if spelling_key(meaning) not in _WORDS:
            raise InputError(f"--code {value}={meaning} must end in CN, MCI, AD or other.")
        own[spelling_key(value)] = _WORDS[spelling_key(meaning)]
    levels = pd.DataFrame({column: _read_column(table, column, own) for column in columns})
    lowest, highest = levels.min(axis=1), levels.max(axis=1)
    unknown, disagree = lowest == _UNKNOWN, lowest < highest
    faulty = pd.DataFrame({name: table[name] for name in columns})[unknown | disagree]
    problems = [
        " and ".join(f"{column} is {cell!r}" for column, cell in zip(columns, cells, strict=True) if cell)
        + (", which is not a known diagnosis (see --code)" if odd else ", which disagree")
        for cells, odd in zip(faulty.to_numpy(), unknown[faulty.index], strict=True)
    ]
    return highest.mask(unknown | disagree), pd.Series(problems, index=faulty.index, dtype=object)


def has_other_cause(table: Table) -> pd.Series:
    """Mark the rows that put a dementia down to something other than Alzheimer's disease."""
    marked = pd.Series(False, index=range(len(table)))
    for name, values in _OTHER_CAUSES.items():
        if table.find(name):
            marked |= each(table.text(name), spelling_key).isin(list(map(spelling_key, values)))
    return marked


def _read_column(table: Table, column: str, own: Mapping[str, int]) -> pd.Series:
    # Other studies number their diagnoses in other ways, so ADNI's codes hold in ADNI's tables alone.
    adni = column.isupper() or table.find("RID", "PTID", "VISCODE", "VISCODE2") is not None
    numbered = any(key.isdigit() for key in own)
    usual = {} if numbered else (_NACC_CODES | (_ADNI_CODES if adni else {})).get(column.casefold(), {})
    known = {**_WORDS, **usual, **own}

    def level(text: str) -> float:
        # "MCI to Dementia" and "Stable: MCI" end with today's diagnosis.
        key = spelling_key(re.split(r"\sto\s|:", text.replace("\u2019", "'"), flags=re.IGNORECASE)[-1])
        blank = key in ("", "-1", "unknown") or MISSING_CODE.fullmatch(key)
        return float(own.get(spelling_key(text), known.get(key, np.nan if blank else _UNKNOWN)))

    text = table.text(column)
    levels = each(text, level)
    strange = levels == _UNKNOWN
    # A 0 means that the numbers are not ADNI's, so its 1 and 2 must not be read as ADNI's either.
    if strange.any() and (
        strange.sum() > levels.count() / 2 or "0" in map(spelling_key, text[strange].unique())
    ):
        raise InputError(
            f"Column {column!r} of {table.path} holds diagnoses that are not known: "
            f"{listing(sorted(text[strange].unique()))}. Say what each value means, as in --code 0=CN "
            "--code 1=MCI --code 2=AD, or name another column with --diagnosis."
        )
    return levels
