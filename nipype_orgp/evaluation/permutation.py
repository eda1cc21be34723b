"""The permutation test: the balanced accuracy against its null distribution under shuffled labels."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..model import Design
from .folds import Fold, Scheme, missing_classes
from .heldout import fit_fold
from .metrics import Array, class_mean
from .parallel import run_tasks

_BATCH = 5
_MAX_ATTEMPTS = 1_000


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
    seeds = seed.spawn(count)
    batches = [seeds[start : start + _BATCH] for start in range(0, count, _BATCH)]
    work = partial(_null_statistics, design, scheme, repeats)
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


def shuffle_stages(stages: Array, scheme: Scheme, rng: np.random.Generator) -> Array:
    """Permute the trained classes' labels, never across sites or between the training and test cohorts.

    Someone with several rows swaps all their labels with another who has as many.
    """
    rows = np.flatnonzero(stages >= 0)
    people = scheme.person_numbers(len(stages))[rows]
    _, first, person, sizes = np.unique(people, return_index=True, return_inverse=True, return_counts=True)
    places = [one[rows[first]] for one in (scheme.sites, scheme.test) if one is not None]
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
        predicted.append(fit_fold(design, fold).score(design.take(test))[2].argmax(axis=1))
    stages = np.concatenate(true)
    return class_mean(np.concatenate(predicted) == stages, stages, np.ones((len(stages), 1)))[0]


def _null_statistics(
    design: Design, scheme: Scheme, repeats: int, seeds: list[np.random.SeedSequence]
) -> list[float]:
    return [_null_statistic(design, scheme, repeats, np.random.default_rng(seed)) for seed in seeds]


def _null_statistic(design: Design, scheme: Scheme, repeats: int, rng: np.random.Generator) -> float:
    # The real labels had to let every fold be fitted, so the null holds only permutations that do too.
    for _ in range(_MAX_ATTEMPTS):
        stages = shuffle_stages(design.stages, scheme, rng)
        folds = [fold for _ in range(repeats) for fold in scheme.draw(stages, rng)]
        if not len(missing_classes(folds, stages, stages.max() + 1)):
            with suppress(InputError):
                return balanced_accuracy(replace(design, stages=stages), folds)
    raise InputError(
        "--permutations: shuffled labels keep leaving a fold that cannot be fitted. "
        "Merge the smallest classes or sites, or drop --group."
    )
