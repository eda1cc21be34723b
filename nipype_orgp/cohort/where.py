"""`--where`: which rows of a sheet a study keeps. A condition is a comparison, and is never run as code."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ..errors import InputError, hint, listing
from ..tables import Table
from .values import categories, category_key, each, is_number, measurements, spelling_key

_CONDITION = re.compile(r"([^<>=!]+)(>=|<=|!=|==?|<|>)([^<>=]+)")
_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "\N{MINUS SIGN}": "-"})
_QUOTES = " \"'`"


class Condition(NamedTuple):
    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        parts = _CONDITION.fullmatch(text.translate(_SIGNS))
        if not parts or not all(part.strip(_QUOTES) for part in parts.groups()):
            raise InputError(
                f'--where {text!r} is not one comparison of a column with a value, such as "age >= 60" or '
                '"site = Oslo,Lund". Put it in quotation marks, and repeat --where for each further one.'
            )
        return cls(*(part.strip(_QUOTES) for part in parts.groups()))

    def __str__(self) -> str:
        return " ".join(self)


def unmet_conditions(sheet: Table, conditions: Sequence[str]) -> pd.Series:
    """Return for each row the first condition that it fails, in words, or "" if it meets them all.

    A missing value meets no condition.

    >>> from nipype_orgp.tables import as_table
    >>> sheet = as_table(pd.DataFrame({"id": list("abc"), "age": [71, 45, None]}), "sheet")
    >>> unmet_conditions(sheet, ["age>=60"]).tolist()
    ['', 'not age >= 60', 'no value for age']
    """
    reasons = pd.Series("", index=range(len(sheet)), dtype=object)
    for condition in map(Condition.parse, conditions):
        condition = condition._replace(column=sheet.column(condition.column))
        met, missing = (_ordered if condition.sign in _ORDERS else _equal)(sheet, condition)
        unmet = pd.Series(f"not {condition}", index=reasons.index).mask(met, "")
        reasons = reasons.mask(reasons == "", unmet.mask(missing, f"no value for {condition.column}"))
        if (reasons != "").all():
            raise InputError(f'--where "{condition}" leaves no row of {sheet.path}. Correct it.')
    return reasons


def _ordered(sheet: Table, condition: Condition) -> tuple[pd.Series, pd.Series]:
    column, sign, value = condition
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value) and pd.notna(bound := pd.to_datetime(value, errors="coerce")):
        values = sheet.dates(column)
    elif is_number(value) and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", value):
        values, bound = measurements(sheet, column), float(spelling_key(value))
    else:
        raise InputError(
            f'--where "{condition}": {sign} needs a number such as 1200.5, or a date such as 2024-01-31. '
            "Compare text with = or !=."
        )
    return _ORDERS[sign](values, bound), values.isna()


def _equal(sheet: Table, condition: Condition) -> tuple[pd.Series, pd.Series]:
    column, sign, value = condition
    cells = categories(sheet, column)
    keys = each(cells, category_key)
    present = set(keys)
    # One value may have a comma in it: "Lund, Sweden".
    whole = category_key(value) in present and not is_number(value)
    values = [value] if whole else [part.strip(_QUOTES) for part in value.split(",")]
    for one in values:
        if category_key(one) not in present - {""} and not (sign == "!=" and is_number(one)):
            held = sorted(set(cells) - {""})
            raise InputError(
                f'--where "{condition}": no row of {sheet.path} has {one!r} under {column}.{hint(one, held)} '
                f"It holds {listing(held)}."
            )
    return keys.isin(list(map(category_key, values))) != (sign == "!="), cells == ""
