"""Run the folds of one design, and gather their predictions and metrics."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cohort import read_follow_up
from ..errors import InputError
from ..model import Design, Layout
from ..options import Evaluation
from . import describe, intervals
from .added_value import reduced_models
from .conversion import conversion_metrics, scores_at_risk
from .describe import Json
from .heldout import Scores, Task, fit_fold, run_fold
from .parallel import run_tasks
from .permutation import permutation_test
from .plans import Plan
from .result import GroundTruth, compute_metrics, refit_metrics
from .selection import clinical_values
from .subgroups import metrics_of, subgroup_metrics, subgroups_of
from .trajectories import trajectory_metrics, trajectory_table


class DesignRun(NamedTuple):
    result: Json
    predictions: pd.DataFrame
    fold_weights: pd.DataFrame
    trajectories: pd.DataFrame | None
    notes: list[str]


def run_design(plan: Plan, split: int, evaluation: Evaluation, permutations: int) -> DesignRun:
    cohort, scheme = plan.cohort, plan.scheme
    design = Design.of(cohort)
    work = partial(run_fold, cohort, evaluation.seed, model=plan.model, horizons=evaluation.horizons)
    tasks = _tasks(plan, design, evaluation.seed)
    fold_results = run_tasks(work, tasks, plan.title, evaluation.nprocs)

    clinical = None if evaluation.clinical is None else clinical_values(cohort, evaluation.clinical)
    times = read_follow_up(cohort)
    known = {
        "clinical": clinical,
        "months_at_risk": times and times.months,
        "converted": times and np.where(times.at_risk, times.converted, np.nan),
        "cluster": plan.resampled,
    }
    predictions = pd.concat(
        done.predictions.assign(
            label=cohort.labels[task.fold.test],
            fold=task.number,
            repeat=task.repeat,
            **{name: values[task.fold.test] for name, values in known.items() if values is not None},
        )
        for task, done in zip(tasks, fold_results, strict=True)
    ).sort_values(["repeat", "participant_id"], ignore_index=True)
    index = pd.MultiIndex.from_tuples(
        [(task.repeat, task.number) for task in tasks], names=["repeat", "fold"]
    )
    weights = pd.DataFrame([done.weights for done in fold_results], index=index).reset_index()

    scores = Scores.join([done.scores for done in fold_results], cohort.stages)
    reruns = list(zip(*(done.refits for done in fold_results if done.refits), strict=True))
    refits = [Scores.join(folds, cohort.stages) for folds in reruns]
    resampling, shuffling = np.random.SeedSequence(evaluation.seed).spawn(2)
    truth = GroundTruth(cohort.classes, split, cohort.stages, clinical)
    trajectories = trajectory_table(cohort, [done.repeated for done in fold_results])
    by = subgroups_of(cohort, evaluation)
    result: Json = {
        "title": plan.title,
        "folds": scheme.n_folds,
        "repeats": len(plan.repeats),
        "interval_method": intervals.method(refitted=bool(refits), grouped=scheme.groups is not None),
        **compute_metrics(truth, scores, refits, plan.resampled, np.random.default_rng(resampling)),
        "ranges": describe.range_coverage(predictions, cohort.classes),
        **describe.score_groups(predictions, cohort.classes),
        "sites": {
            "adapted": plan.adapted,
            "unadapted": plan.unadapted,
            **_apart(plan, truth, scores, refits, evaluation.seed),
        },
        "permutation": None,
        "subgroups": subgroup_metrics(by, truth, scores, refits, plan.resampled, evaluation.seed),
        "refits": refit_metrics(truth, refits),
        "conversion": None,
        "trajectories": trajectory_metrics(trajectories, cohort),
    }
    reduced = reduced_models(Layout(cohort.feature_types))
    for name, one in reduced.items():
        result["added_value"][name] |= {"title": one.title, "blocks": one.blocks}
    if times is not None:
        at_risk, rescored, withheld = scores_at_risk(fold_results, reruns, times)
        result["conversion"], result["refits"]["conversion.c_index"] = conversion_metrics(
            times,
            sorted(set(evaluation.horizons)),
            at_risk,
            rescored,
            groups=plan.resampled,
            titles={name: one.title for name, one in reduced.items()},
            withheld=withheld,
            rng=np.random.default_rng(resampling),
        )
    if result["clinical"]:
        result["clinical"]["column"] = evaluation.clinical
    if permutations and result["n"]:
        result["permutation"] = {"within": cohort.site} | permutation_test(
            design,
            scheme,
            result["ordinal"]["balanced_accuracy"],
            count=permutations,
            repeats=len(plan.repeats),
            seed=shuffling,
            nprocs=evaluation.nprocs,
        )

    notes = list(plan.notes())
    if absent := [name for name, count in result["counts"].items() if not count]:
        notes.append(
            f"Nobody of class {', '.join(absent)} was tested, so the metrics cover the other classes."
        )
    if no_signal := sum(not done.has_signal for done in fold_results):
        notes.append(f"{no_signal} of {len(fold_results)} fits found no signal in the features.")
    return DesignRun(result, predictions, weights, trajectories, notes)


def _tasks(plan: Plan, design: Design, seed: int) -> list[Task]:
    """Each fold is a task. Those of the first repeat also make the reruns that the intervals need."""
    tasks = [
        Task(fold, repeat, number, 0)
        for repeat, folds in enumerate(plan.repeats, 1)
        for number, fold in enumerate(folds, 1)
        if len(fold.test)
    ]
    if plan.scheme.test is not None:
        return tasks
    # A large sample is rerun at a ninth of the cost, in two folds that between them learn from the whole of a
    # rerun's half. The first task is left short, since workers start only after it.
    if design.is_large and plan.scheme.groups is None and plan.scheme.n_folds > 2:
        folds = replace(plan.scheme, n_folds=2).draw(design.stages, np.random.default_rng([seed, 4]))
        with suppress(InputError):  # half of the people may be too few for some site or block
            fitted = [(fold, fit_fold(design, fold)) for fold in folds]
            for index, one in enumerate(fitted, 1):
                tasks[index] = tasks[index]._replace(refits=intervals.REFITS, refit_on=one)
            return tasks
    return [task._replace(refits=intervals.REFITS * (task.repeat == 1)) for task in tasks]


def _apart(plan: Plan, truth: GroundTruth, scores: Scores, refits: list[Scores], seed: int) -> Json:
    """The metrics of the people at unadapted sites alone, and of everyone else."""
    unadapted = np.isin(np.arange(len(truth.stages)), np.concatenate([fold.unadapted for fold in plan.folds]))
    results: Json = {"unadapted_only": None, "others_only": None}
    for name, members in zip(results, (unadapted, ~unadapted), strict=True):
        if unadapted.any() and members[scores.people].any():
            results[name] = metrics_of(members, truth, scores, refits, plan.resampled, seed)
    return results
