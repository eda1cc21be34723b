"""One design's held-out scores, gathered into its section of metrics.json."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import describe, metrics
from .baselines import TITLES
from .describe import Json
from .heldout import ORDINAL, Scores
from .intervals import Estimate, estimate, insert
from .metrics import Array, Metrics
from .score_intervals import Interval, score_intervals

#: With fewer people than this in a class, resampling says too little about a difference between models.
TINY_CLASS = 10
#: A large test set is resampled in parts, each with about this many people of the smallest class or more.
_PART_CLASS, _MAX_PARTS = 500, 10


@dataclass(frozen=True)
class GroundTruth:
    """What predictions are compared with. The arrays have a value per person in the cohort."""

    classes: Sequence[str]
    split: int
    stages: Array
    clinical: Array | None = None

    def evaluate(self, scores: Scores, W: Array) -> Metrics:
        """Return every metric that gets an interval, for each weighting of the rows of `scores`."""
        stages, ordinal = self.stages[scores.people], scores.probabilities[ORDINAL]
        found = self._model_metrics(ORDINAL, stages, ordinal, W)
        found["calibration", "brier"] = metrics.brier(stages, ordinal, self.split, W)
        found["calibration", "bias"] = metrics.bias(stages, ordinal, self.split, W)
        if self.clinical is not None:
            known = np.isfinite(values := self.clinical[scores.people])
            found["clinical", "rho"] = metrics.spearman(scores.orchid[known], values[known], W[known])
        for name, P in scores.probabilities.items():
            if name != ORDINAL:
                for path, baseline in self._model_metrics(name, stages, P, W).items():
                    found[section(name), name, *path] = baseline
                    found[section(name), name, "difference", *path] = found[path] - baseline
        return found

    def estimate(
        self, scores: Scores, refits: Sequence[Scores], groups: Array | None, rng: np.random.Generator
    ) -> dict[tuple[str, ...], Estimate]:
        """Return every metric with its 95% interval."""
        counts = np.bincount(self.stages[np.unique(scores.people)], minlength=len(self.classes))
        smallest = min(counts[counts > 0], default=1)
        minimum = self.minimum_intervals(scores, counts)
        rated = (
            smallest if self.clinical is None else np.isfinite(self.clinical[np.unique(scores.people)]).sum()
        )
        parts = int(np.clip(min(smallest, rated) // _PART_CLASS, 1, _MAX_PARTS))
        return estimate(self.evaluate, scores, refits, groups, smallest, minimum, rng, parts)

    def difference_margins(self, counts: Array) -> dict[tuple[str, ...], float]:
        """Models that agree on a few people may still differ by as much as a perfect result may be wrong."""
        if not ((counts > 0) & (counts < TINY_CLASS)).any():
            return {}
        stages = np.flatnonzero(counts)
        perfect = score_intervals(stages, np.eye(len(counts))[stages], self.split, counts)
        return {path: 1 - low for path, (low, _) in perfect.items()}

    def minimum_intervals(self, scores: Scores, counts: Array) -> dict[tuple[str, ...], Interval]:
        """Return what each interval must contain, given the number of people in each class."""
        stages = self.stages[scores.people]
        values = self.evaluate(scores, np.ones((len(stages), 1)))
        margins = self.difference_margins(counts)
        minimum = {}
        for name, P in scores.probabilities.items():
            prefix = () if name == ORDINAL else (section(name), name)
            for path, interval in score_intervals(stages, P, self.split, counts).items():
                minimum[*prefix, *path] = interval
                if margins and (key := (*prefix, "difference", *path)) in values:
                    minimum[key] = values[key][0] - margins[path], values[key][0] + margins[path]
        return minimum

    def _model_metrics(self, name: str, stages: Array, P: Array, W: Array) -> Metrics:
        ordinal = {} if name == "binary_gp" else metrics.ordinal_metrics(stages, P, W)
        return ordinal | metrics.contrast_metrics(stages, P, self.split, W)


def compute_metrics(
    truth: GroundTruth,
    scores: Scores,
    refits: Sequence[Scores],
    groups: Array | None,
    rng: np.random.Generator,
) -> Json:
    """Return the metrics of the ordinal GP and of each baseline, with their intervals."""
    people = np.unique(scores.people)
    counts = np.bincount(truth.stages[people], minlength=len(truth.classes))
    stages = truth.stages[scores.people]
    models = {name: _tables(truth, name, stages, P, counts) for name, P in scores.probabilities.items()}
    result: Json = {
        "n": len(people),
        "counts": dict(zip(truth.classes, counts, strict=True)),
        **models.pop(ORDINAL),
        "calibration": describe.calibration(stages, scores.probabilities[ORDINAL], truth.split),
        "clinical": None if truth.clinical is None else {"n": np.isfinite(truth.clinical[people]).sum()},
        "baselines": {},
        "added_value": {},
    }
    for name, tables in models.items():
        difference = {"ordinal": tables["ordinal"] and {}}
        result[section(name)][name] = {"title": TITLES.get(name), **tables, "difference": difference}
    insert(result, truth.estimate(scores, refits, groups, rng))
    if clinical := result["clinical"]:
        clinical["p"] = describe.correlation_p(clinical["rho"], clinical["n"])
    return result


def refit_metrics(truth: GroundTruth, refits: Sequence[Scores]) -> dict[str, list[float]]:
    """Return each metric of the ordinal GP in each refit, which `orgp compare` needs for its intervals."""
    alone, everyone = replace(truth, clinical=None), truth.stages >= 0
    found = [alone.evaluate(one.of(everyone), np.ones((len(one.people), 1))) for one in refits]
    return {".".join(path): [one[path][0] for one in found] for path in (found[0] if found else ())}


def section(name: str) -> str:
    """Where a model other than the ordinal GP goes in metrics.json."""
    return "baselines" if name in TITLES else "added_value"


def _tables(truth: GroundTruth, name: str, stages: Array, P: Array, counts: Array) -> Json:
    """One model's confusion matrices and ROC curves."""
    predicted, risk = metrics.sides(P, truth.split)
    contrasts = {}
    for contrast, (low, high) in metrics.contrast_classes(len(counts), truth.split).items():
        rows = np.isin(stages, low + high)
        is_positive = stages[rows] >= truth.split
        negative, positive = ([truth.classes[code] for code in side] for side in (low, high))
        contrasts[contrast] = {
            "title": f"{_side_title(negative)} v {_side_title(positive)}",
            "negative": negative,
            "positive": positive,
            "n": counts[low + high].sum(),
            "confusion": metrics.confusion(is_positive, predicted[rows], 2),
            "roc": describe.roc_curve(is_positive, risk[rows]),
        }
    every = {"confusion": metrics.confusion(stages, P.argmax(axis=1), len(counts))}
    return {"ordinal": None if name == "binary_gp" else every, "contrasts": contrasts}


def _side_title(classes: Sequence[str]) -> str:
    return "+".join(classes) if len(classes) <= 2 else f"{classes[0]} to {classes[-1]}"
