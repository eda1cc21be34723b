"""The parts of a result that describe held-out predictions: curves, calibration, ranges and groups."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from .metrics import Array, sides
from .score_intervals import wilson

Json = dict[str, Any]

_ROC_POINTS = 200
_BINS = 10


def roc_curve(positive: Array, risk: Array) -> Json:
    """Return the curve's corners from (0, 0) to (1, 1), thinned evenly if there are many."""
    if positive.all() or not positive.any():
        return {"fpr": [], "tpr": []}
    levels = np.unique(-risk, return_inverse=True)[1]
    steps = np.stack([np.bincount(levels, weights=side) for side in (~positive, positive)])
    turns = steps[0, :-1] * steps[1, 1:] != steps[1, :-1] * steps[0, 1:]
    corners = np.c_[[0, 0], steps.cumsum(axis=1)[:, np.r_[turns, True]]]
    keep = np.unique(np.linspace(0, corners.shape[1] - 1, _ROC_POINTS).round().astype(int))
    fpr, tpr = (corners[:, keep] / corners[:, -1:]).round(5)
    return {"fpr": fpr, "tpr": tpr}


def calibration(stages: Array, P: Array, split: int) -> Json:
    """Compare the disease-like probability with the truth, at the equal class priors that it assumes."""
    risk = sides(P, split)[1]
    weights = 1 / np.bincount(stages)[stages]
    numbers = np.minimum((risk * _BINS).astype(int), _BINS - 1)
    bins, gap = [], 0.0
    for number in np.unique(numbers):
        here = numbers == number
        predicted, observed = np.average([risk[here], stages[here] >= split], axis=1, weights=weights[here])
        gap += abs(predicted - observed) * weights[here].sum()
        edges = {"low": number / _BINS, "high": (number + 1) / _BINS}
        bins.append({**edges, "n": here.sum(), "predicted": predicted, "observed": observed})
    return {"ece": gap / weights.sum() if bins else None, "bins": bins}


def range_coverage(predictions: pd.DataFrame, classes: Sequence[str]) -> Json:
    """How often `class_low`..`class_high` holds the true class, in each class."""
    stage, low, high = (
        pd.Index(classes).get_indexer(predictions[column]) for column in ("label", "class_low", "class_high")
    )
    covered = (low <= stage) & (stage <= high)
    per_class: Json = {}
    for code, name in enumerate(classes):
        n = predictions["participant_id"][stage == code].nunique()
        share = covered[stage == code].mean() if n else np.nan
        per_class[name] = {"n": n, "coverage": share, "coverage_ci": wilson(share, n) if n else None}
    width = pd.Series(high - low + 1)[stage >= 0].mean()
    return {"target": 0.9, "mean_width": width, "classes": per_class}


def correlation_p(rho: float, n: int) -> float:
    """The two-sided p-value of Spearman's rho over `n` people, by Student's t."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stdtr(n - 2, -np.abs(rho) * np.sqrt(np.divide(n - 2, 1 - rho**2)))


def score_groups(predictions: pd.DataFrame, classes: Sequence[str]) -> Json:
    """Summarise the score by label, and test each untrained group's against each class's."""
    people = predictions.groupby(["label", "participant_id"])["orchid"].mean()
    by_label = dict(iter(people.groupby("label")))
    trained = [name for name in classes if name in by_label]
    others = [name for name in by_label if name not in classes]
    return {
        "scores": {name: _summary_statistics(by_label[name]) for name in trained + others},
        "groups": {
            name: {
                "n": len(by_label[name]),
                "reference": _reference(name, trained),
                "tests": {other: _ks_test(by_label[name], by_label[other]) for other in trained},
            }
            for name in others
        },
    }


def _summary_statistics(scores: pd.Series) -> Json:
    q1, median, q3 = scores.quantile([0.25, 0.5, 0.75])
    return {"n": len(scores), "mean": scores.mean(), "sd": scores.std(), "median": median, "q1": q1, "q3": q3}


def _reference(label: str, classes: Sequence[str]) -> str | None:
    """The class that the paper compares a group with."""
    if label.casefold() == "unstable" and "CTL" in classes:
        return "CTL"
    return "MCI-c" if re.fullmatch(r"mci-c\d+", label.casefold()) and "MCI-c" in classes else None


def _ks_test(first: pd.Series, second: pd.Series) -> Json:
    from scipy.stats import ks_2samp

    test = ks_2samp(first, second)
    return {"ks": test.statistic, "p": test.pvalue}


def to_json(value: Any) -> Any:
    """Return `value` in JSON's own types, with None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
