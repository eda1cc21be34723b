"""What gives a person's class away: the label in disguise, or processing that goes with the class."""

import logging
import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from ..errors import InputError, listing

logger = logging.getLogger(__name__)

Stages = NDArray[np.intp]

_FEWEST_TO_JUDGE = 20
#: A split that unrelated labels would give more often than this is not held against a column.
_CHANCE = 0.001


def refuse_disguises(table: pd.DataFrame, columns: Sequence[str], stages: Stages, label: str) -> None:
    """Refuse those of `columns` that are constant in every class, or whose cuts give the classes exactly."""
    trained = stages >= 0
    if trained.sum() < _FEWEST_TO_JUDGE or not columns:
        return
    by_class = table.loc[trained, list(columns)].groupby(stages[trained])
    lows, highs, counts = by_class.min(), by_class.max(), by_class.size()
    # Any of the columns could have put the classes in any order.
    chance_of_cuts = _log_chance(counts) + math.lgamma(len(counts) + 1) + math.log(len(columns))
    found = []
    for name in columns:
        low, high = lows[name].sort_values(), highs[name]
        if (low == high[low.index]).all():
            if _log_chance(counts.groupby(low).sum()) < math.log(_CHANCE):
                found.append(f"{name!r} has one value in each class")
        elif pd.api.types.is_numeric_dtype(low) and chance_of_cuts < math.log(_CHANCE):
            is_cut = (high[low.index].to_numpy()[:-1] < low.to_numpy()[1:]).all()
            found += [f"cuts of {name!r} give the class of everyone"] * bool(is_cut)
    if found:
        raise InputError(
            f"{listing(found)}, so it is the label under another name ({label!r}). A model must not be given "
            "its own answer. Leave it out with --ignore, or out of --covariates. If it is a true "
            "predictor, in the sheet or an --extra table, name it in --predictors."
        )


def check_processing(
    values: pd.Series, stages: Stages, classes: Sequence[str], what: str, option: str
) -> None:
    """Refuse a version or a field strength that splits the classes, and warn of one that leans to some."""
    known = (stages >= 0) & (values != "").to_numpy()
    if known.sum() < _FEWEST_TO_JUDGE or values[known].nunique() < 2:
        return
    counts = pd.crosstab(stages[known], values[known].to_numpy())
    has = counts.to_numpy() > 0
    reaches = np.linalg.matrix_power((has @ has.T), len(has))
    sides = counts.sum(axis=1).groupby(reaches.argmax(axis=1)).sum()
    shown = "; ".join(
        f"{classes[stage]}: {listing(f'{value} ({n})' for value, n in row.items() if n)}"
        for stage, row in counts.iterrows()
    )
    if _log_chance(sides) < math.log(_CHANCE):
        raise InputError(
            f"The {what} goes with the class ({shown}), so a model would learn that and not the disease. "
            f"Give every class scans of one {what}."
        )
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / known.sum()
    chi2 = ((counts.to_numpy() - expected) ** 2 / expected).sum()
    if (
        option
        and chdtrc((has.shape[0] - 1) * (has.shape[1] - 1), chi2) < _CHANCE
        and chi2 > 0.1 * known.sum()
    ):
        logger.warning("The %s leans to some classes (%s). Harmonise it with %s.", what, shown, option)


def _log_chance(sizes: Iterable[int]) -> float:
    """The log of the chance that shuffled labels fall into these very groups: 0 for one group."""
    sizes = list(sizes)
    return sum(math.lgamma(size + 1) for size in sizes) - math.lgamma(sum(sizes) + 1)
