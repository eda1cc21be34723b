"""The label column of a participants' sheet, and the order of its classes."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, hint, listing
from ..options import PAPER_CLASSES, Study
from ..tables import Table
from .values import MISSING_CODE, each, is_number, measurements, respell, spelling_key
from .where import unmet_conditions

logger = logging.getLogger(__name__)

#: More numeric labels than this are a measurement, unless --order lists them.
MOST_INFERRED_STAGES = 10
_EDGE = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"
_BAND = re.compile(rf"(?:under |(?P<low>{_EDGE}) to <)(?P<high>{_EDGE})|(?P<least>{_EDGE})\+")
_UNTRAINED_GROUP = re.compile(r"unstable|censored|other|mcic\d+")


class Labels(NamedTuple):
    """What a study's options make of each row of its sheet."""

    #: Each row's class or other label, or "".
    names: np.ndarray
    #: Why each row is not in the study, or "".
    unmet: pd.Series
    classes: tuple[str, ...]


def define_classes(sheet: Table, column: str, study: Study) -> Labels:
    """Apply `--where`, and then `--class`, `--cut` or `--order`, to the label `column`."""
    if sum(map(bool, (study.classes, study.cut, study.order))) > 1:
        raise InputError("--class, --cut and --order each give the classes and their order. Pass only one.")
    unmet = unmet_conditions(sheet, study.where)
    if study.cut:
        labels, classes = cut_classes(sheet, column, study.cut)
    elif study.classes:
        classes = _distinct(list(study.classes), "--class")
        if len(classes) < 2:
            raise InputError("A model needs two or more classes. Repeat --class for each, mildest first.")
        labels = merge_classes(sheet, column, dict(zip(classes, study.classes.values(), strict=True)))
        written = label_values(sheet, column)
        unlisted = (unmet == "") & (labels == "") & (written != "")
        unmet = unmet.mask(unlisted, each(written, lambda text: f"{column} is {text}, which no class lists"))
    else:
        labels = label_values(sheet, column, study.order)
        classes = find_classes(labels[unmet == ""], study.order, f"{sheet.path}, column {column!r},")
    return Labels(labels.to_numpy(dtype=str), unmet, classes)


def in_class(labels: Iterable[str], name: str, values: Iterable[str] = ()) -> np.ndarray:
    """Mark the labels that are a class's name, one of its `values`, or a number in the band that it names."""
    keys = {spelling_key(text) for text in (name, *values)}
    low, high = np.nan, np.nan
    if len(keys) == 1 and (band := _BAND.fullmatch(name)):
        low, high = float(band["low"] or band["least"] or "-inf"), float(band["high"] or "inf")
    found = map(spelling_key, labels)
    return np.array([key in keys or (is_number(key) and low <= float(key) < high) for key in found], bool)


def label_values(sheet: Table, column: str, order: Sequence[str] | None = None) -> pd.Series:
    """Each row's label in one spelling per class, or "" if it has none."""
    asked = {spelling_key(name) for name in order or ()}
    cells = sheet[sheet.column(column)]
    # "none" usually means missing, but it is a stage for someone who lists it in the order.
    text = sheet.text(column).mask(each(cells, lambda cell: spelling_key(cell) in asked), cells)
    text = each(text, lambda label: spelling_key(label) if is_number(label) else label)
    return respell(text, (*PAPER_CLASSES, *(name.strip() for name in order or ())))


def merge_classes(sheet: Table, column: str, classes: Mapping[str, Sequence[str]]) -> pd.Series:
    """`--class`: each row's class by name, or "" if no class lists its value."""
    names: dict[str, str] = {}
    for name, values in classes.items():
        for value in values:
            if names.setdefault(spelling_key(value), name) != name:
                raise InputError(
                    f"--class lists {value} under both {names[spelling_key(value)]!r} and {name!r}. Keep one."
                )
    labels = label_values(sheet, column, [value for values in classes.values() for value in values])
    found = {spelling_key(label): label for label in labels.unique() if label}
    others = [label for key, label in found.items() if key not in names]
    for name, values in classes.items():
        absent = [value for value in values if spelling_key(value) not in found]
        text = f"--class {name!r}: no row of {sheet.path} has {listing(absent)} under {column}."
        text += "".join(hint(value, others) for value in absent if not is_number(value))
        if len(absent) == len(values):
            raise InputError(f"{text} It holds {listing(found.values(), 12)}.")
        if absent:
            logger.warning("%s", text)
    return each(labels, lambda label: names.get(spelling_key(label), "") if label else "")


def cut_classes(sheet: Table, column: str, cuts: Sequence[float]) -> tuple[pd.Series, tuple[str, ...]]:
    """`--cut`: each row's band, or "" if it has no number, and the bands in the order of `cuts`.

    A value on a cut is in the band above it. Falling cuts put the highest values first, as MMSE needs.
    """
    rising = sorted(set(cuts))
    if list(cuts) not in (rising, rising[::-1]) or not np.isfinite(rising).all():
        raise InputError(
            f"--cut {','.join(f'{cut:g}' for cut in cuts)} must be numbers that only rise or only fall."
        )
    limits.check_limit(len(rising) + 1, limits.CLASSES, "classes", "--cut", "Give fewer cuts.")
    edges = [f"{cut:.12g}" for cut in rising]
    bands = [f"under {edges[0]}", *(f"{low} to <{high}" for low, high in pairwise(edges)), f"{edges[-1]}+"]
    values = measurements(sheet, column)
    labels = pd.Series(np.array(bands, dtype=object)[np.searchsorted(rising, values, side="right")])
    labels = labels.mask(values.isna(), "")
    if empty := [band for band in bands if band not in set(labels)]:
        raise InputError(
            f"--cut leaves nobody in the class {listing(map(repr, empty))}: {column} runs from "
            f"{values.min():g} to {values.max():g} in {sheet.path}. Move the cuts."
        )
    return labels, tuple(bands if list(cuts) == rising else bands[::-1])


def find_classes(labels: pd.Series, order: Sequence[str] | None, where: str) -> tuple[str, ...]:
    """Return the classes from first to last: `order` once checked, or the one order that the labels imply."""
    counts = labels[labels != ""].value_counts()
    found = list(counts.index)
    if not found:
        raise InputError(f"{where} is empty. Name the column that holds each person's class with --label.")
    if len(found) > limits.CLASSES + len(order or ()):
        raise _too_many(found, where)
    classes = _infer(counts, where) if order is None else _check(order, found, where)
    if len(classes) < 2:
        raise InputError(
            f"{where} gives only {listing(classes) or 'no class'} to train on (it holds {listing(found)}). "
            "A model needs two or more classes."
        )
    return classes


def _distinct(names: Sequence[str], option: str) -> tuple[str, ...]:
    classes = tuple(name.strip() for name in names)
    limits.check_limit(len(classes), limits.CLASSES, "classes", option, "Merge neighbouring classes.")
    if "" in classes or len({spelling_key(name) for name in classes}) < len(classes):
        raise InputError(
            f"{option} {','.join(classes)} has an empty or repeated class. List each class once."
        )
    return classes


def _check(order: Sequence[str], found: list[str], where: str) -> tuple[str, ...]:
    classes = _distinct(order, "--order")
    others = [label for label in found if label not in classes]
    if absent := [f"{name!r}.{hint(name, others)}" for name in classes if name not in found]:
        raise InputError(
            f"{where} has no class {' Nor '.join(absent)} It holds {listing(found, 12)}. Correct --order."
        )
    return classes


def _infer(counts: pd.Series, where: str) -> tuple[str, ...]:
    found = [label for label in counts.index if not MISSING_CODE.fullmatch(label)]
    numbers = sorted(filter(is_number, found), key=float)
    if len(numbers) > MOST_INFERRED_STAGES or (len(numbers) > 5 and 2 * len(numbers) > counts.sum()):
        raise _too_many(numbers, where)
    if len(numbers) == len(found):
        # -1, or a 9 far above the rest, is a stage in some studies and "missing" in others.
        doubtful = [label for label in numbers if label == "-1"]
        doubtful += [label for label in numbers[1:] if label in ("8", "9") and not {"6", "7"} & set(numbers)]
        if doubtful:
            rest = ",".join(label for label in numbers if label not in doubtful)
            raise InputError(
                f"{where} holds {listing(doubtful)}, which may be a stage or a code for missing. Pass "
                f"--order={','.join(numbers)} if it is a stage, or --order={rest} if it is not."
            )
        return tuple(numbers)
    paper = tuple(name for name in PAPER_CLASSES if name in found)
    strangers = [
        name for name in found if name not in paper and not _UNTRAINED_GROUP.fullmatch(spelling_key(name))
    ]
    if paper == PAPER_CLASSES or not strangers:
        return paper
    example = ",".join(numbers) if len(numbers) > 1 else "A,B,C"
    raise InputError(
        f"{where} holds classes whose order is not known: {listing(found, 12)}. List them from least to "
        f"most affected, as in --order {example}. A label that you leave out is scored but not trained on."
    )


def _too_many(found: Sequence[str], where: str) -> InputError:
    kind = "a continuous measure" if all(map(is_number, found)) else "free text or IDs"
    return InputError(
        f"{where} has {len(found):,} different values ({listing(found, 5)}), so it looks like {kind}, "
        "not like stages. Name another column with --label, or group its values into a few ordered "
        f"classes with --cut or --class. --order can list up to {limits.CLASSES} classes."
    )
