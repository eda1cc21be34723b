"""One fold's work: fit everything on its training set, and score the people it holds out."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..errors import InputError
from ..features import has_flag
from ..gp import rotate
from ..model import Design, Model, Pipeline, adapt_cohort, fit_cohort, fit_pipeline
from ..model.risk import Risk
from ..model.shares import has_icv, over_icv
from .added_value import reduced_models
from .baselines import (
    OVER_ICV,
    Classifier,
    choose_baselines,
    hippocampus_columns,
    on_columns,
    ordinal_gp,
    sample_per_class,
)
from .folds import Fold
from .metrics import Array

ORDINAL = "ordinal_gp"
#: Among the probabilities, those of converting by each horizon.
RISKS = "risks"


class Scores(NamedTuple):
    """A row per held-out person: their position in the cohort, score, and each model's probabilities."""

    people: Array
    orchid: Array
    probabilities: dict[str, Array]

    @classmethod
    def join(cls, parts: Sequence["Scores"], stages: Array) -> "Scores":
        """Stack the folds' rows, without the people whose stage is -1."""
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

    def take(self, rows: Array) -> "Scores":
        probabilities = {name: P[rows] for name, P in self.probabilities.items()}
        return Scores(self.people[rows], self.orchid[rows], probabilities)

    def of(self, members: Array) -> "Scores":
        """Return the ordinal GP's rows for the people of the cohort that this mask marks."""
        rows = members[self.people]
        return Scores(self.people[rows], self.orchid[rows], {ORDINAL: self.probabilities[ORDINAL][rows]})


class FoldModels(NamedTuple):
    """The ordinal GP and the baselines on one fold, whose rows `Z` and `new` hold after preprocessing."""

    fold: Fold
    stages: Array
    #: A number that the rows of one person share.
    people: Array
    Z: Array
    new: Array
    blocks: Array | None
    baselines: dict[str, Classifier]
    #: `Z` and `new` with volumes over the ICV, if the model takes shares and there are ICVs.
    over_icv: tuple[Array, Array] | None = None
    #: The probabilities of those baselines that preprocessing has already fitted to the whole of `Z`.
    known: Mapping[str, Array] = MappingProxyType({})

    @classmethod
    def of(cls, cohort: Cohort, design: Design, fold: Fold, pipeline: Pipeline, seed: int) -> "FoldModels":
        """Preprocess the fold with its `pipeline`, and tune the baselines on its training set."""
        layout = design.layout

        def features(pipeline: Pipeline, design: Design) -> tuple[Array, Array]:
            Z, new = (rotate(pipeline.standardised(design.take(rows)), layout.pairs) for rows in fold[:2])
            return Z, new

        Z, new = features(pipeline, design)
        is_compared = bool(layout.shares) and has_icv(design)
        baselines = choose_baselines(
            Z,
            cohort.stages[fold.train],
            layout.priors,
            hippocampus_columns(layout.features),
            seed,
            icv=is_compared,
            people=cohort.people[fold.train],
        )
        baselines |= {
            name: on_columns(one.columns, layout.priors) for name, one in reduced_models(layout).items()
        }
        models = cls(fold, cohort.stages, cohort.people, Z, new, layout.priors, baselines)
        if not is_compared:
            return models
        # The paper's model has no use for a scan whose ICV is impossible, but the comparison is of the same
        # people.
        paper = over_icv(design, ~has_flag(cohort.note("flags").tolist(), "impossible-icv"), fold.train)
        fitted = fit_fold(paper, fold)
        return models._replace(
            over_icv=features(fitted, paper), known={"icv": fitted.score(paper.take(fold.test)).P}
        )

    def with_baselines(self, orchid: Array, P: Array, rows: Array | None = None) -> Scores:
        """Add to the ordinal GP's predictions those of each baseline, trained on `rows` of `Z`, or on all."""
        part, known = (slice(None), self.known) if rows is None else (rows, {})
        stages = self.stages[self.fold.train][part]
        others, own = {}, (self.Z[part], self.new)
        paper = (self.over_icv[0][part], self.over_icv[1]) if self.over_icv else own
        for name, classify in self.baselines.items():
            Z, new = paper if name in OVER_ICV else own
            others[name] = known[name] if name in known else classify(Z, stages, new)
        return Scores(self.fold.test, orchid, {ORDINAL: P, **others})

    def refit_on_half(self, seed: int, refit: int) -> Scores:
        """Train every model on a random half of each class, and score the same held-out people."""
        # All the folds of one refit have one seed, and so learn from the same half.
        rng, stages = np.random.default_rng([seed, refit, 1]), self.stages[self.fold.train]
        half = sample_per_class(stages, self.people[self.fold.train], 0.5, rng)
        return self.with_baselines(*ordinal_gp(self.blocks, self.Z[half], stages[half], self.new), half)


class Task(NamedTuple):
    fold: Fold
    repeat: int
    number: int
    #: How many times to refit on half of the training set.
    refits: int
    #: Another fold and its pipeline, if the refits are of that.
    refit_on: tuple[Fold, Pipeline] | None = None


class FoldResult(NamedTuple):
    predictions: pd.DataFrame
    weights: pd.Series
    has_signal: bool
    scores: Scores
    refits: list[Scores]
    risk: Risk | None
    #: The scores of the held-out people's rows of `cohort.repeated`.
    repeated: pd.Series


def fold_model(
    cohort: Cohort, fold: Fold, seed: int, horizons: Sequence[float] = (), model: Model | None = None
) -> Model:
    """Fit the fold's model as `orgp fit` would, unless it is given, and adapt it to the fold's new sites."""
    held = cohort.people[np.r_[fold.test, fold.controls]]
    # The others are `fold.train`, and the people without a class, whom only the risks are fitted to.
    model = model or fit_cohort(cohort.take(~np.isin(cohort.people, held)), seed=seed, horizons=horizons)
    if len(fold.controls):
        return adapt_cohort(model, cohort.take(fold.controls), cohort.labels[fold.controls[0]])
    return model


def run_fold(
    cohort: Cohort, seed: int, task: Task, model: Model | None = None, horizons: Sequence[float] = ()
) -> FoldResult:
    """Fit the fold's model, then the baselines and the refits."""
    fold = task.fold
    try:
        model = fold_model(cohort, fold, seed, horizons, model)
    except InputError as error:
        raise InputError(f"With the people of fold {task.number} held out: {error}") from error
    predictions = model.score(cohort.take(fold.test))
    design = model.design(cohort)
    models = refitted = FoldModels.of(cohort, design, fold, model.pipeline, seed)
    if task.refit_on:
        refitted = FoldModels.of(cohort, Design.of(cohort), *task.refit_on, seed)
    P = predictions[[f"p_{name}" for name in cohort.classes]].to_numpy()
    return FoldResult(
        predictions,
        model.weights().set_index("feature")["weight"],
        model.has_signal,
        models.with_baselines(predictions["orchid"].to_numpy(), P),
        [refitted.refit_on_half(seed, refit) for refit in range(task.refits)],
        model.risk,
        _score_repeated(model, cohort.repeated, predictions["participant_id"]),
    )


def _score_repeated(model: Model, repeated: Cohort | None, people: pd.Series) -> pd.Series:
    if repeated is None:
        return pd.Series(dtype=float)
    rows = np.flatnonzero(repeated.table["participant_id"].isin(people))
    return pd.Series(model.pipeline.score(model.design(repeated.take(rows))).mean, rows)


def fit_fold(design: Design, fold: Fold) -> Pipeline:
    """Fit the pipeline alone, with no reference scores, and adapt it to the fold's new sites."""
    pipeline = fit_pipeline(design.take(fold.train))
    if len(fold.controls):
        return pipeline.adapted(design.take(fold.controls), design.stages[fold.controls[0]])
    return pipeline
