"""What contrasts and their sides are called. Classes with long names go by their number in the order."""

import re
from collections.abc import Collection, Iterable, Sequence

from ..cohort.values import is_number
from .formatting import Result, quoted, series

_LONGEST = 20
_ABBREVIATIONS = {
    "CTL": "healthy control",
    "CN": "cognitively normal",
    "MCI": "mild cognitive impairment",
    "MCI-s": "mild cognitive impairment (MCI) that stayed stable",
    "MCI-c": "MCI that converted to dementia",
    "EMCI": "early mild cognitive impairment",
    "LMCI": "late mild cognitive impairment",
    "AD": "Alzheimer's disease",
    "CDR": "Clinical Dementia Rating",
}


def spelt_out(names: Iterable[str]) -> str:
    """Explain the field's usual abbreviations among these names of groups.

    >>> spelt_out(["CDR 0", "CDR 1+", "MCI-c24", "other"])
    'CDR: Clinical Dementia Rating. MCI-c24: MCI that converted later, by 24 months.'
    """
    found = {}
    for name in names:
        if late := re.fullmatch(r"MCI-c(\d+)", name):
            found[name] = f"MCI that converted later, by {late[1]} months"
        elif (word := "CDR" if name.upper().startswith("CDR") else name) in _ABBREVIATIONS:
            found[word] = _ABBREVIATIONS[word]
    return " ".join(f"{word}: {meaning}." for word, meaning in found.items())


def numbered(classes: Collection[str]) -> bool:
    return max(map(len, classes)) > _LONGEST


def _by_number(classes: Collection[str]) -> bool:
    return numbered(classes) or all(map(is_number, classes))


def span(result: Result, classes: Sequence[str]) -> str:
    """Name neighbouring classes: 'a or b', 'a to d', or 'classes 1 to 4'."""
    order = list(result["counts"])
    if numbered(order):
        classes = [str(order.index(name) + 1) for name in classes]
    classes = list(map(quoted, classes))
    if len(classes) > 2:
        return "classes " * _by_number(order) + f"{classes[0]} to {classes[-1]}"
    return "class " * _by_number(order) + series(classes, "or")


def contrast_title(result: Result, contrast: Result) -> str:
    # Its own title joins classes with "+", which would run into a name such as "CDR 1+".
    if _by_number(result["counts"]) or not all(re.fullmatch(r"[\w.-]+", name) for name in result["counts"]):
        return f"{span(result, contrast['negative'])} v {span(result, contrast['positive'])}"
    return contrast["title"]


def distinct_contrasts(result: Result) -> dict[str, Result]:
    """The contrasts without repeats: with two classes, all three are the same one."""
    firsts: dict[tuple[str, ...], str] = {}
    for name, contrast in result["contrasts"].items():
        firsts.setdefault((*contrast["negative"], "", *contrast["positive"]), name)
    return {name: result["contrasts"][name] for name in firsts.values()}


def side_names(result: Result) -> tuple[str, str]:
    """Name the two sides of the split as the paper does, CTL-like and AD-like, if the names allow."""
    first, *_, last = result["counts"]
    wordlike = all(name.isalpha() and len(name) <= 8 for name in (first, last))
    return (f"{first}-like", f"{last}-like") if wordlike else ("earlier", "later")
