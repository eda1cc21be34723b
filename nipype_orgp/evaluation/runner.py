"""Run each design of an evaluation, and assemble the results."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import __version__
from ..cohort import Cohort, read_follow_up
from ..errors import Exclusion, InputError
from ..limits import check_limit
from ..model import Design, Layout, Model
from ..options import FOLLOW_UP, Evaluation
from . import describe, intervals
from .added_value import reduced_models
from .baselines import hippocampus_columns
from .conversion import conversion_metrics, scores_at_risk
from .describe import Json
from .heldout import FoldResult, Scores, Task, run_fold
from .parallel import run_tasks
from .permutation import permutation_test
from .plans import Plan, plan_cross_validation, plan_independent, validate_test_cohort
from .regions import region_metrics
from .result import GroundTruth, compute_metrics, refit_metrics
from .saved_model import fit_training_set
from .selection import clinical_values, training_rows
from .subgroups import metrics_of, subgroup_metrics, subgroups_of
from .trajectories import trajectory_metrics, trajectory_table

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_MAX_PERMUTATIONS = 1_000_000


class Results(NamedTuple):
    """The contents of metrics.json, and of the .tsv file of each other name."""

    metrics: Json
    predictions: pd.DataFrame
    all_predictions: pd.DataFrame
    fold_weights: pd.DataFrame
    excluded: list[Exclusion]
    #: None if nobody has repeated scans.
    trajectories: pd.DataFrame | None = None


class _Run(NamedTuple):
    result: Json
    predictions: pd.DataFrame
    fold_weights: pd.DataFrame
    trajectories: pd.DataFrame | None
    notes: list[str]


def evaluate(
    cohort: Cohort, evaluation: Evaluation, *, skip_invalid: bool = False, model: Model | None = None
) -> Results:
    """Cross-validate `cohort`; with `evaluation.test`, run the paper's three designs, led by that test.

    `skip_invalid` goes on without test people who cannot be scored. `model` is what `fit_training_set`
    returns, if the caller has it already.
    """
    check_limit(evaluation.permutations, _MAX_PERMUTATIONS, "permutations", "The test", "Ask for fewer.")
    split = _split(cohort, evaluation.split)
    if evaluation.clinical is not None:
        clinical_values(cohort, evaluation.clinical, minimum=3)
    training = training_rows(cohort, evaluation)
    subgroups_of(cohort, evaluation)  # which refuses a wrong column before the long work

    notes = []
    if read_follow_up(cohort) is None and (found := cohort.sheet.find(*FOLLOW_UP)):
        notes.append(
            f"The sheet has {found}, but time to conversion needs both {' and '.join(FOLLOW_UP)}. "
            "`orgp labels` writes them."
        )
    if evaluation.test is None:
        design, plan = "cross_validation", plan_cross_validation("Cross-validation", cohort, evaluation)
    else:
        title = f"Independent test, {' = '.join(evaluation.test)}"
        plan_independent(title, cohort, training, evaluation)  # which names a class that training lacks
        model = model or fit_training_set(cohort, evaluation)
        cohort = validate_test_cohort(model, cohort, training, skip_invalid)
        training = training_rows(cohort, evaluation)
        design, plan = (
            "independent",
            replace(plan_independent(title, cohort, training, evaluation), model=model),
        )
    runs = {design: _run(plan, split, evaluation, evaluation.permutations)}
    if evaluation.test is not None:
        for name, title, people in [
            ("cross_validation", "Cross-validation, training cohort", cohort.take(training)),
            ("pooled", "Cross-validation, pooled", cohort),
        ]:
            try:
                plan = plan_cross_validation(title, people, evaluation)
                runs[name] = _run(plan, split, evaluation, 0)
            except InputError as error:
                notes.append(f"{title}: not run. {error}")
    runs = dict(sorted(runs.items()))  # which is the paper's order

    notes += [f"{run.result['title']}: {note}" for run in runs.values() for note in run.notes]
    if not hippocampus_columns(cohort.feature_types):
        notes.append("No feature is the hippocampus, so that baseline is left out.")
    for note in notes:
        log.warning("%s", note)
    metrics = {
        "format_version": FORMAT_VERSION,
        "design": design,
        "classes": cohort.classes,
        "split": cohort.classes[split],
        "simulated": cohort.simulated,
        **runs[design].result,
        "regions": region_metrics(
            cohort.take(~np.isin(cohort.people, cohort.people[~training])), evaluation.seed, evaluation.nprocs
        ),
        "settings": _settings(cohort, evaluation, split),
        "cohort": _cohort_counts(cohort, training),
        "notes": notes,
        "designs": {name: run.result for name, run in runs.items()},
    }
    return Results(
        describe.to_json(metrics),
        runs[design].predictions,
        pd.concat([run.predictions.assign(design=name) for name, run in runs.items()], ignore_index=True),
        runs.get("cross_validation", runs[design]).fold_weights,
        cohort.excluded,
        runs[design].trajectories,
    )


def _split(cohort: Cohort, name: str | None) -> int:
    if name is None:
        return len(cohort.classes) // 2
    split = cohort.stage_of(name)
    if split == 0:
        raise InputError(
            f"--split names the first disease-like class, and {name} leaves none on the control-like side. "
            f"Choose from {', '.join(cohort.classes[1:])}."
        )
    return split


def _run(plan: Plan, split: int, evaluation: Evaluation, permutations: int) -> _Run:
    cohort, scheme = plan.cohort, plan.scheme
    design = Design.of(cohort)
    work = partial(run_fold, cohort, evaluation.seed, model=plan.model, horizons=evaluation.horizons)
    two_folds = _refit_in_two_folds(plan, work, evaluation) if design.is_large else []
    n_refits = intervals.REFITS if scheme.test is None and not two_folds else 0
    tasks = [
        Task(fold, repeat, number, n_refits if repeat == 1 else 0)
        for repeat, folds in enumerate(plan.repeats, 1)
        for number, fold in enumerate(folds, 1)
        if len(fold.test)
    ]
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
    reruns = list(zip(*(done.refits for done in two_folds or fold_results if done.refits), strict=True))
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
    return _Run(result, predictions, weights, trajectories, notes)


def _refit_in_two_folds(
    plan: Plan, work: Callable[[Task], FoldResult], evaluation: Evaluation
) -> list[FoldResult]:
    """Rerun a large sample at a ninth of the cost, if two stratified folds can stand in for the plan's.

    Between them, the two folds of a rerun still learn from the whole of its half.
    """
    if plan.scheme.test is None and plan.scheme.groups is None:
        rng = np.random.default_rng([evaluation.seed, 4])
        folds = replace(plan.scheme, n_folds=2).draw(plan.cohort.stages, rng)
        tasks = [Task(fold, 1, number, intervals.REFITS) for number, fold in enumerate(folds, 1)]
        with suppress(InputError):  # half of the people may be too few for some site or block
            return run_tasks(work, tasks, "Refitting on halves", evaluation.nprocs)
    return []


def _apart(plan: Plan, truth: GroundTruth, scores: Scores, refits: list[Scores], seed: int) -> Json:
    """The metrics of the people at unadapted sites alone, and of everyone else."""
    unadapted = np.isin(np.arange(len(truth.stages)), np.concatenate([fold.unadapted for fold in plan.folds]))
    results: Json = {"unadapted_only": None, "others_only": None}
    for name, members in zip(results, (unadapted, ~unadapted), strict=True):
        if unadapted.any() and members[scores.people].any():
            results[name] = metrics_of(members, truth, scores, refits, plan.resampled, seed)
    return results


def _settings(cohort: Cohort, evaluation: Evaluation, split: int) -> Json:
    return {
        **{name: value for name, value in vars(evaluation).items() if name != "nprocs"},
        "split": cohort.classes[split],
        "label": cohort.label,
        "covariates": cohort.covariates,
        "site": cohort.site,
        "head_size": cohort.head_size,
        "blocks": {name: len(features) for name, features in cohort.blocks.items()},
        "version": __version__,
    }


def _cohort_counts(cohort: Cohort, training: np.ndarray) -> Json:
    labels = [*cohort.classes, *sorted(set(cohort.labels) - set(cohort.classes))]

    def count(people: np.ndarray) -> Json:
        return pd.Series(people).value_counts().reindex(labels, fill_value=0).to_dict()

    return {
        "n": len(cohort.labels),
        "counts": count(cohort.labels),
        "training": count(cohort.labels[training]),
        "test": None if training.all() else count(cohort.labels[~training]),
        "excluded": len(cohort.excluded),
        "left_out": dict(cohort.left_out),
        "class_values": dict(cohort.class_values),
        "repeats": cohort.repeats,
        "unlisted": cohort.unlisted,
        "absent": cohort.absent,
    }
