"""The permutation test: the balanced accuracy against its null distribution under shuffled labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..gp import rotate, solver_of
from ..model import Design, fit_pipeline
from .folds import Fold, Scheme, missing_classes
from .heldout import fit_fold
from .metrics import Array, class_mean
from .parallel import run_tasks

_BATCH = 5
_MAX_ATTEMPTS = 1_000
#: So many permutations may share one draw of the folds, if that leaves at least so many draws.
_MOST_SHARING, _FEWEST_DRAWS = 50, 20
#: Labels that move only within smaller folds than this would make those permutations too alike.
_SMALLEST_FOLD = 10
#: This much log evidence moves a probability by about 0.005, and so changes next to no class.
_TOLERANCE = 1e-3


def permutation_test(
    design: Design,
    scheme: Scheme,
    observed: float,
    *,
    count: int,
    repeats: int,
    seed: np.random.SeedSequence,
    nprocs: int | None,
) -> dict[str, Any]:
    """Rerun the whole design, from drawing the folds on, with `count` permutations of the labels."""
    seeds, sharing = seed.spawn(count), min(_MOST_SHARING, count // _FEWEST_DRAWS)
    if sharing > 1 and repeats == 1 and can_share_folds(design, scheme):
        size, work = sharing, partial(_shared_statistics, design, scheme)
    else:
        size, work = _BATCH, partial(_null_statistics, design, scheme, repeats)
    batches = [seeds[start : start + size] for start in range(0, count, size)]
    null = np.concatenate(run_tasks(work, batches, "Permuting labels", nprocs))
    # The observed labelling is one of the permutations, so p is never 0. Ties count against it.
    p = (1 + (null >= observed - 1e-12).sum()) / (1 + count)
    return {
        "n": count,
        "statistic": "balanced_accuracy",
        "observed": observed,
        "p": p,
        "null_mean": null.mean(),
        "null_95": np.quantile(null, 0.95),
        "null": null,
    }


def shuffle_stages(
    stages: Array, scheme: Scheme, rng: np.random.Generator, within: Array | None = None
) -> Array:
    """Permute the trained classes' labels, never across sites, the two cohorts or the numbers in `within`.

    Someone with several rows swaps all their labels with another who has as many.
    """
    rows = np.flatnonzero(stages >= 0)
    people = scheme.person_numbers(len(stages))[rows]
    _, first, person, sizes = np.unique(people, return_index=True, return_inverse=True, return_counts=True)
    places = [one[rows[first]] for one in (scheme.sites, scheme.test, within) if one is not None]
    keys, *strata = (one[person] for one in (rng.random(len(first)), sizes, *places))
    shuffled = stages.copy()
    shuffled[rows[np.lexsort([person, *strata])]] = stages[rows[np.lexsort([keys, *strata])]]
    return shuffled


def balanced_accuracy(design: Design, folds: list[Fold]) -> float:
    """Fit each fold and return the statistic alone: no reference scores, baselines or tables."""
    true, predicted = [], []
    for fold in folds:
        test = fold.test[design.stages[fold.test] >= 0]
        if not len(test):
            continue
        true.append(design.stages[test])
        predicted.append(fit_fold(design, fold).score(design.take(test)).P.argmax(axis=1))
    stages = np.concatenate(true)
    return class_mean(np.concatenate(predicted) == stages, stages, np.ones((len(stages), 1)))[0]


def _null_statistics(
    design: Design, scheme: Scheme, repeats: int, seeds: list[np.random.SeedSequence]
) -> list[float]:
    return [_null_statistic(design, scheme, repeats, np.random.default_rng(seed)) for seed in seeds]


def _null_statistic(design: Design, scheme: Scheme, repeats: int, rng: np.random.Generator) -> float:
    draws = _draws(design, scheme, repeats, rng)
    while True:
        stages, folds = next(draws)
        with suppress(InputError):
            return balanced_accuracy(replace(design, stages=stages), folds)


def _draws(
    design: Design, scheme: Scheme, repeats: int, rng: np.random.Generator
) -> Iterator[tuple[Array, list[Fold]]]:
    """Yield shuffled stages and their folds. The real ones let every fold be fitted, so these must too."""
    for _ in range(_MAX_ATTEMPTS):
        stages = shuffle_stages(design.stages, scheme, rng)
        folds = [fold for _ in range(repeats) for fold in scheme.draw(stages, rng)]
        if not len(missing_classes(folds, stages, stages.max() + 1)):
            yield stages, folds
    raise InputError(
        "--permutations: shuffled labels keep leaving a fold that cannot be fitted. "
        "Merge the smallest classes or sites, or drop --group."
    )


def can_share_folds(design: Design, scheme: Scheme) -> bool:
    """Whether a fold's preprocessing reads no label, and its people are enough to shuffle."""
    lacking = any(rows.any() for rows in design.lacking().values())
    people = len(np.unique(scheme.person_numbers(len(design.X))[design.stages >= 0]))
    is_plain = design.sites is None and not design.covariates.shape[1] and not lacking
    return is_plain and scheme.groups is None and people >= _SMALLEST_FOLD * scheme.n_folds


def shared_accuracies(design: Design, folds: list[Fold], labellings: Array) -> Array:
    """Return `balanced_accuracy` for each row of stages, with each fold's features prepared once."""
    layout, predicted = design.layout, np.full(labellings.shape, -1)
    for fold in folds:
        pipeline = fit_pipeline(design.take(fold.train))
        Z, new = (rotate(pipeline.transform(design.take(rows)), layout.pairs) for rows in fold[:2])
        solver = solver_of(Z, layout.priors)
        for stages, classes in zip(labellings, predicted, strict=True):
            posterior = solver.fit(stages[fold.train], len(design.classes), _TOLERANCE)
            classes[fold.test] = posterior.probabilities(*posterior.latent(new)).argmax(axis=1)
    tested = (predicted[0] >= 0) & (design.stages >= 0)
    ones = np.ones((tested.sum(), 1))
    pairs = zip(labellings[:, tested], predicted[:, tested], strict=True)
    return np.concatenate([class_mean(classes == stages, stages, ones) for stages, classes in pairs])


def _shared_statistics(design: Design, scheme: Scheme, seeds: list[np.random.SeedSequence]) -> list[float]:
    """Draw the folds once, and shuffle again within each. Those labels could have led to the same folds."""
    rng = np.random.default_rng(seeds[0])
    stages, folds = next(_draws(design, scheme, 1, rng))
    numbers = np.full(len(stages), -1)
    numbers[folds[0].train] = len(folds)  # which stays only in a training cohort
    for number, fold in enumerate(folds):
        numbers[fold.test] = number
    labellings = np.array([shuffle_stages(stages, scheme, rng, numbers) for _ in seeds])
    return list(shared_accuracies(replace(design, stages=stages), folds, labellings))
