"""One design's held-out scores, gathered into its section of metrics.json."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import describe, metrics
from .baselines import TITLES
from .describe import Json
from .heldout import ORDINAL, Scores
from .intervals import estimate
from .metrics import Array, Figures


@dataclass(frozen=True)
class Truth:
    """What predictions are judged against. The arrays have a value per person in the cohort."""

    classes: Sequence[str]
    split: int
    stages: Array
    clinical: Array | None = None

    def figures(self, scores: Scores, W: Array) -> Figures:
        """Return every figure that gets an interval, for each weighting of the rows of `scores`."""
        stages, ours = self.stages[scores.people], scores.probabilities[ORDINAL]
        figures = self._model_figures(ORDINAL, stages, ours, W)
        figures["calibration", "brier"] = metrics.brier(stages, ours, self.split, W)
        if self.clinical is not None:
            known = np.isfinite(values := self.clinical[scores.people])
            figures["clinical", "rho"] = metrics.spearman(scores.orchid[known], values[known], W[known])
        for name, P in scores.probabilities.items():
            if name != ORDINAL:
                for path, theirs in self._model_figures(name, stages, P, W).items():
                    figures["baselines", name, *path] = theirs
                    figures["baselines", name, "difference", *path] = figures[path] - theirs
        return figures

    def _model_figures(self, name: str, stages: Array, P: Array, W: Array) -> Figures:
        ordinal = {} if name == "binary_gp" else metrics.ordinal_figures(stages, P, W)
        return ordinal | metrics.contrast_figures(stages, P, self.split, W)


def judge(
    truth: Truth, scores: Scores, refits: Sequence[Scores], groups: Array | None, rng: np.random.Generator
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
        "baselines": {
            name: {"title": TITLES[name], **tables, "difference": {"ordinal": tables["ordinal"] and {}}}
            for name, tables in models.items()
        },
    }
    smallest = min(counts[counts > 0], default=1)
    for path, (value, *ends) in estimate(truth.figures, scores, refits, groups, smallest, rng).items():
        section = result
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = value
        section[f"{path[-1]}_ci"] = ends if np.isfinite(ends).all() else None
    if clinical := result["clinical"]:
        clinical["p"] = describe.correlation_p(clinical["rho"], clinical["n"])
    return result


def _tables(truth: Truth, name: str, stages: Array, P: Array, counts: Array) -> Json:
    """One model's confusion matrices and ROC curves."""
    called, risk = metrics.sides(P, truth.split)
    contrasts = {}
    for contrast, (low, high) in metrics.contrast_classes(len(counts), truth.split).items():
        rows = np.isin(stages, low + high)
        sick = stages[rows] >= truth.split
        negative, positive = ([truth.classes[code] for code in side] for side in (low, high))
        contrasts[contrast] = {
            "title": f"{_side_title(negative)} v {_side_title(positive)}",
            "negative": negative,
            "positive": positive,
            "n": counts[low + high].sum(),
            "confusion": metrics.confusion(sick, called[rows], 2),
            "roc": describe.roc_curve(sick, risk[rows]),
        }
    every = {"confusion": metrics.confusion(stages, P.argmax(axis=1), len(counts))}
    return {"ordinal": None if name == "binary_gp" else every, "contrasts": contrasts}


def _side_title(classes: Sequence[str]) -> str:
    return "+".join(classes) if len(classes) <= 2 else f"{classes[0]} to {classes[-1]}"
