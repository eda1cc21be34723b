"""One fold's work: fit everything on its training set, and score the people it holds out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..errors import InputError
from ..model import fit_model
from .baselines import Classifier, choose_baselines, hippocampus_columns, ordinal_gp, sample_per_class
from .folds import Fold
from .metrics import Array

ORDINAL = "ordinal_gp"


class Scores(NamedTuple):
    """A row per held-out person: their position in the cohort, score, and each model's probabilities."""

    people: Array
    orchid: Array
    probabilities: dict[str, Array]

    @classmethod
    def join(cls, parts: Sequence["Scores"], stages: Array) -> "Scores":
        """Stack the folds' rows, keeping the people of the trained classes."""
        people = np.concatenate([part.people for part in parts])
        keep = stages[people] >= 0
        return cls(
            people[keep],
            np.concatenate([part.orchid for part in parts])[keep],
            {
                name: np.concatenate([part.probabilities[name] for part in parts])[keep]
                for name in parts[0].probabilities
            },
        )


class FoldModels(NamedTuple):
    """The ordinal GP and the baselines on one fold, whose rows `Z` and `new` hold after preprocessing."""

    fold: Fold
    stages: Array
    Z: Array
    new: Array
    blocks: Array | None
    baselines: dict[str, Classifier]

    def with_baselines(self, orchid: Array, P: Array, rows: Array | slice = slice(None)) -> Scores:
        """Add to the ordinal GP's predictions those of each baseline, trained on `rows` of `Z`."""
        training = self.Z[rows], self.stages[self.fold.train][rows]
        others = {name: classify(*training, self.new) for name, classify in self.baselines.items()}
        return Scores(self.fold.test, orchid, {ORDINAL: P, **others})

    def refit_on_half(self, seed: int, refit: int) -> Scores:
        """Train every model on a random half of each class, and score the same held-out people."""
        # Keys are drawn per person, so that all the folds of one refit learn from the same half.
        random_keys = np.random.default_rng([seed, refit, 1]).random(len(self.stages))
        stages = self.stages[self.fold.train]
        half = sample_per_class(stages, random_keys[self.fold.train], 0.5)
        return self.with_baselines(*ordinal_gp(self.blocks, self.Z[half], stages[half], self.new), half)


class Task(NamedTuple):
    fold: Fold
    repeat: int
    number: int
    #: How many times to refit on half of the training set.
    refits: int


class FoldResult(NamedTuple):
    predictions: pd.DataFrame
    weights: pd.Series
    has_signal: bool
    scores: Scores
    refits: list[Scores]


def run_fold(cohort: Cohort, seed: int, task: Task) -> FoldResult:
    """Fit the model as `orgp fit` would, then the baselines and the refits on its preprocessed features."""
    fold = task.fold
    try:
        model = fit_model(cohort.take(fold.train), seed=seed)
    except InputError as error:
        raise InputError(f"With the people of fold {task.number} held out: {error}") from error
    if len(fold.controls):
        model = model.adapt(cohort.table.iloc[fold.controls])
    predictions = model.score(cohort.table.iloc[fold.test].reset_index(drop=True))

    design, stages = model.columns.design(cohort.table), cohort.stages
    Z, new = (model.pipeline.transform(design.take(rows)) for rows in (fold.train, fold.test))
    hippocampus = hippocampus_columns(cohort.blocks["mri"])
    baselines = choose_baselines(Z, stages[fold.train], design.blocks, hippocampus, seed)
    models = FoldModels(fold, stages, Z, new, design.blocks, baselines)
    P = predictions[[f"p_{name}" for name in cohort.classes]].to_numpy()
    return FoldResult(
        predictions,
        model.weights().set_index("feature")["weight"],
        model.has_signal,
        models.with_baselines(predictions["orchid"].to_numpy(), P),
        [models.refit_on_half(seed, refit) for refit in range(task.refits)],
    )
