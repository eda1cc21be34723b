"""The table of predictions: scores, classes, ranges, risks and flags."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from ..cohort import (
    YEARS,
    Cohort,
    match_class,
    scan_visits,
)
from ..errors import InputError, listing
from ..features import add_flags, has_flag, note_flags
from ..gp import Array
from .reference import class_range, probable_range
from .slopes import yearly_slopes
from .validation import WITHHELD, model_flags, note_batch

if TYPE_CHECKING:
    from .model import Model

logger = logging.getLogger(__name__)

#: How far a missing block widens the class range, in SDs of the score's unknown part. Set by simulation.
_MARGIN = 0.25

Prevalence: TypeAlias = Sequence[float] | Mapping[Any, float] | pd.Series


def prediction_table(
    model: Model, cohort: Cohort, prevalence: Prevalence | None
) -> tuple[pd.DataFrame, Array]:
    """Return a row for each scan of a complete cohort, and the scans' standardised features."""
    design = model.design(cohort)
    mean, variance, P, Z = model.pipeline.score(design, class_shares(prevalence, model.classes))
    names, predicted = np.array(model.classes, dtype=object), P.argmax(axis=1)
    if prevalence is None:
        margin = _MARGIN * np.sqrt(model.pipeline.missing_variance(design))
        low, high = class_range(mean, predicted, model.quantiles, model.class_counts, margin)
    else:  # the classes' own ranges take no account of it, and could leave out a probable class
        low, high = probable_range(P)
    table = cohort.table
    return pd.DataFrame(
        {
            **{
                key: table[key].to_numpy()
                for key in ("participant_id", "session_id", "stream")
                if key in table
            },
            "predicted": names[predicted],
            "orchid": mean,
            "orchid_sd": np.sqrt(variance),
            **{f"p_{name}": column for name, column in zip(model.classes, P.T, strict=True)},
            "class_low": names[low],
            "class_high": names[high],
            **(dict(zip(model.risk.columns, model.risk.predict(mean).T, strict=True)) if model.risk else {}),
            "flags": add_flags(cohort.note("flags").tolist(), model_flags(model, cohort, Z)),
        }
    ), Z


def for_user(model: Model, cohort: Cohort, predictions: pd.DataFrame, Z: Array) -> pd.DataFrame:
    """Withhold what cannot be trusted, add the yearly slopes, and log what the user must know."""
    if model.simulated:
        logger.warning("This model was trained on simulated data. Its scores say nothing about real people.")
    if not model.has_signal:
        logger.warning("This model found no signal in its training data, so its scores mean nothing.")
    note_flags(predictions["flags"])
    note_batch(model, cohort, Z)
    compared = ["predicted", "class_low", "class_high", *(f"p_{name}" for name in model.classes)]
    compared += model.risk.columns if model.risk else []
    for flag, meaning in WITHHELD.items():
        if (rows := has_flag(predictions["flags"], flag)).any():
            predictions.loc[rows, compared] = np.nan
            logger.warning(
                "Classes are withheld for %s of the scans (%s). %s", f"{rows.sum():,}", flag, meaning
            )
    if YEARS in cohort.table:
        predictions["years"] = cohort.table[YEARS].to_numpy()
        # The scores of a program that the model has not seen are on a scale of their own.
        scale = np.where(has_flag(predictions["flags"], "other-program"), cohort.note("program"), "")
        people = scan_visits(cohort.table)["person"]
        predictions = predictions.join(yearly_slopes(predictions, people.groupby([people, scale]).ngroup()))
    return predictions


def class_shares(prevalence: Prevalence | None, classes: Sequence[str]) -> Array | None:
    """Return the classes' shares as an array, if they can be shares."""
    if prevalence is None:
        return None
    if isinstance(prevalence, Mapping | pd.Series) and not isinstance(
        getattr(prevalence, "index", 0), pd.RangeIndex
    ):
        named = {match_class(str(name), classes): share for name, share in prevalence.items()}
        prevalence = [named.get(name, np.nan) for name in classes]
    shares = np.asarray(prevalence, dtype=float)
    whole = np.isclose(shares.sum(), (1, 100), rtol=0.025).any()
    if shares.shape != (len(classes),) or not (shares > 0).all() or not whole:
        raise InputError(
            f"The prevalence {listing(shares.ravel())} must give a share above 0 for each of "
            f"{listing(classes, 30)}, in that order, adding up to 1."
        )
    return shares / shares.sum()
