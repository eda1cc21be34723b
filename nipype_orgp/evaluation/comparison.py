"""A paired comparison of two evaluations of the same people, from their metrics and predictions."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cohort import FollowUp
from ..errors import InputError, listing
from . import intervals
from .conversion import FEWEST_EVENTS
from .describe import Json, to_json
from .heldout import ORDINAL, Scores
from .metrics import Array, Metrics
from .result import GroundTruth
from .score_intervals import Interval
from .survival_metrics import concordance

SIDES = ("first", "second")


class Evaluated(NamedTuple):
    """An evaluation's main design."""

    name: str
    metrics: Json
    predictions: pd.DataFrame


def compare(first: Evaluated, second: Evaluated, *, skip_invalid: bool = False) -> Json:
    """Return each one's metrics, and the first's less the second's, with intervals that allow for refitting.

    With `skip_invalid`, people whom only one of them held out are left out, and otherwise they are an error.
    """
    pair = first, second
    _check_settings(first, second)
    classes = first.metrics["classes"]
    people, left_out = _shared_people(first, second, skip_invalid)
    stages = pd.Index(classes).get_indexer(people["label"])
    if not (stages >= 0).any():
        raise InputError(f"{first.name} and {second.name} share nobody of the trained classes.")
    truth = GroundTruth(classes, classes.index(first.metrics["split"]), stages)
    rows = [_scores(one, people.index) for one in pair]
    clusters = people["cluster"].to_numpy() if "cluster" in people else None
    is_refitted = all(any(one.metrics["refits"].values()) for one in pair)
    result: Json = {
        "names": [one.name for one in pair],
        **{key: first.metrics[key] for key in ("classes", "split")},
        "simulated": any(one.metrics["simulated"] for one in pair),
        "n": (stages >= 0).sum(),
        "left_out": left_out,
        "titles": {name: one["title"] for name, one in first.metrics["contrasts"].items()},
        "interval_method": intervals.method(refitted=is_refitted, grouped=clusters is not None),
    }

    def add(
        scorer: Callable[[Scores, Array], Metrics],
        members: Array,
        smallest: int,
        minimum: Mapping[tuple[str, ...], Interval],
    ) -> None:
        own = [one.of(members) for one in rows]
        everyone = Scores(np.flatnonzero(members), np.empty(0), {})

        def paired(_: Scores, W: Array) -> Metrics:
            return _side_by_side(
                *(scorer(one, W[np.searchsorted(everyone.people, one.people)]) for one in own)
            )

        paths = list(scorer(own[0], np.ones((len(own[0].people), 1))))
        refits = map(_side_by_side, *(_refits(one.metrics, paths) for one in pair))
        rng = np.random.default_rng(first.metrics["settings"]["seed"])
        intervals.insert(
            result, intervals.estimate_given(paired, everyone, list(refits), clusters, smallest, minimum, rng)
        )

    counts = np.bincount(stages[stages >= 0], minlength=len(classes))
    add(truth.evaluate, stages >= 0, counts[counts > 0].min(), _minimum(truth, rows, counts))
    if times := _shared_times(people, pair):
        add(
            lambda one, W: {("conversion", "c_index"): concordance(one.orchid, times.take(one.people), W)},
            *(times.at_risk, times.converted.sum(), {}),
        )
    return dict(to_json(result))


def _check_settings(first: Evaluated, second: Evaluated) -> None:
    for one in (first, second):
        if "refits" not in one.metrics:
            raise InputError(
                f"{one.name} is from an earlier release, which kept too little to compare. Evaluate it again."
            )
    for key, option in (("classes", "--order"), ("split", "--split"), ("design", "--test")):
        if first.metrics[key] != second.metrics[key]:
            raise InputError(
                f"{first.name} has the {key} {first.metrics[key]}, and {second.name} has "
                f"{second.metrics[key]}. Evaluate both with the same {option}."
            )


def _shared_people(first: Evaluated, second: Evaluated, skip_invalid: bool) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each person in both, and the IDs of the others."""
    a, b = (
        one.predictions.drop_duplicates("participant_id").set_index("participant_id")
        for one in (first, second)
    )
    shared, others = a.index.intersection(b.index), sorted(a.index.symmetric_difference(b.index))
    if shared.empty or (others and not skip_invalid):
        raise InputError(
            f"{first.name} and {second.name} are not of the same people: {len(shared):,} are in both, and "
            f"these in only one: {listing(others)}. Evaluate both on the same people"
            + ("." if shared.empty else ", or pass --skip-invalid to compare those in both.")
        )
    a, b = a.loc[shared], b.loc[shared]
    if (differs := a["label"] != b["label"]).any():
        raise InputError(
            f"{first.name} and {second.name} give different labels to {listing(shared[differs])}. "
            "Evaluate both with the same sheet."
        )
    return (b if "cluster" in b and "cluster" not in a else a), others


def _scores(evaluated: Evaluated, people: pd.Index) -> Scores:
    rows = evaluated.predictions[evaluated.predictions["participant_id"].isin(people)]
    P = rows[[f"p_{name}" for name in evaluated.metrics["classes"]]].to_numpy(dtype=float)
    return Scores(people.get_indexer(rows["participant_id"]), rows["orchid"].to_numpy(), {ORDINAL: P})


def _shared_times(people: pd.DataFrame, pair: Sequence[Evaluated]) -> FollowUp | None:
    if not all("months_at_risk" in one.predictions for one in pair):
        return None
    times = FollowUp(people["months_at_risk"].to_numpy(dtype=float), people["converted"].to_numpy() == 1)
    return times if times.converted.sum() >= FEWEST_EVENTS else None


def _refits(metrics: Json, paths: Sequence[tuple[str, ...]]) -> list[Metrics]:
    values = (metrics["refits"].get(".".join(path), ()) for path in paths)
    return [
        {path: np.array([value], dtype=float) for path, value in zip(paths, refit, strict=True)}
        for refit in zip(*values, strict=True)
    ]


def _side_by_side(first: Metrics, second: Metrics) -> Metrics:
    differences = {path: first[path] - second[path] for path in first}
    parts = zip((*SIDES, "difference"), (first, second, differences), strict=True)
    return {(side, *path): values for side, found in parts for path, values in found.items()}


def _minimum(truth: GroundTruth, rows: Sequence[Scores], counts: Array) -> dict[tuple[str, ...], Interval]:
    rows = [one.of(truth.stages >= 0) for one in rows]
    minimum = {
        (side, *path): interval
        for side, one in zip(SIDES, rows, strict=True)
        for path, interval in truth.minimum_intervals(one, counts).items()
    }
    values = _side_by_side(*(truth.evaluate(one, np.ones((len(one.people), 1))) for one in rows))
    for path, margin in truth.difference_margins(counts).items():
        (value,) = values["difference", *path]
        minimum["difference", *path] = value - margin, value + margin
    return minimum
