"""Numbers and lists as the pages and figures print them. Any number may be missing."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ..errors import series as series
from ..evaluation.formatting import limit_decimals, p_value as p_value

#: metrics.json, or a part of it.
Result = Mapping[str, Any]

MISSING = "n/a"
MINUS = "\N{MINUS SIGN}"
MEASURES = {
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "auc": "AUC",
    "mae": "mean class error",
    "log_loss": "log loss",
    "balanced_log_loss": "balanced log loss",
}
_RATES = {"balanced_accuracy", "sensitivity", "specificity", "coverage", "bias", "observed", "predicted"}


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    """Round for print, with a true minus sign, and no sign on a zero."""
    if value is None or not math.isfinite(value):
        return MISSING
    text = f"{abs(value):,.{digits}f}"
    if not text.strip("0."):
        return text
    return MINUS + text if value < 0 else "+" * signed + text


def count(value: int, one: str = "", many: str = "") -> str:
    """'1,204', or with its noun: '1 person', '1,204 people'."""
    return f"{value:,} {one if value == 1 else many or (one and one + 's')}".strip()


def people(value: int) -> str:
    return count(value, "person", "people")


def percent(value: float | None, digits: int = 0) -> str:
    return MISSING if value is None else number(100 * value, digits) + "%"


def chance(value: float) -> str:
    """A probability for one person, which is never shown as certain."""
    return "<1%" if value < 0.005 else ">99%" if value >= 0.995 else percent(value)


def _measure(value: float | None, key: str, difference: bool, limit: bool = False) -> str:
    if value is None:
        return MISSING
    value, digits = (
        (100 * value, 1) if key in _RATES else (value, 3 if difference or key.startswith("brier") else 2)
    )
    if limit:
        digits = limit_decimals(value, digits, key, difference)
    return number(value, digits, signed=difference)


def estimate(result: Result, key: str, difference: bool = False) -> str:
    """A metric in its own unit: rates in percent, and their differences in percentage points."""
    unit = "%" if key in _RATES and not difference and result[key] is not None else ""
    return _measure(result[key], key, difference) + unit


def interval(result: Result, key: str, difference: bool = False) -> str:
    """The metric's 95% interval as 'low to high', or '' if it has none."""
    return " to ".join(_measure(end, key, difference, limit=True) for end in result.get(f"{key}_ci") or ())


def with_interval(result: Result, key: str, difference: bool = False) -> str:
    """A metric for running text: '82.1% (95% CI 78.0 to 85.5)'."""
    unit = " points" if difference and key in _RATES else ""
    ends = interval(result, key, difference)
    return estimate(result, key, difference) + unit + (f" (95% CI {ends})" if ends else "")


def quoted(name: str) -> str:
    """A class's name, in quotation marks if it would run into the words around it, as "35 to <50" does."""
    return f"“{name}”" if re.search(r"^[a-z\d].* | (to|or|and|v) |[<>,] ?\d", name) else name


def class_name(name: str) -> str:
    """A class in running text, where a bare '0.5' would read as a quantity."""
    return f"class {name}" if quoted(name)[:1].isdigit() else quoted(name)


def sentence(text: str) -> str:
    """Raise the first letter alone, so that 'AUC' and users' labels keep their case."""
    return text[:1].upper() + text[1:]
