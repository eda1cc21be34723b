"""95% intervals that allow for the sampling variance of the test set and of the training set.

    variance = test part + training part

The test part comes from resampling people with their predictions fixed. Under cross-validation the same
people also train the models, and the training part is the metric's variance over reruns that each learn
from a random half of them: halves of a sample differ from it as much as it differs from its population.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..gp import Z_95
from .heldout import Scores
from .metrics import Array, Metrics
from .score_intervals import Interval, wilson

RESAMPLES = 500
REFITS = 10
_CELLS = 2_000_000  # of weights held at once
_PROPORTIONS = {"sensitivity", "specificity", "balanced_accuracy", "auc", "c_index", "brier"}
_UNBOUNDED = {"bias", "log_hazard_ratio"}
#: A sample that overstates a weak signal also makes the fits overconfident, which moves these metrics twice.
#: Their training part is multiplied by a factor that simulated studies with a weak signal needed.
_LOSSES, _LOSS_FACTOR = {"log_loss", "balanced_log_loss", "brier"}, 3

Scorer = Callable[[Scores, Array], Metrics]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(
    scorer: Scorer,
    scores: Scores,
    refits: Sequence[Scores],
    groups: Array | None,
    smallest: int,
    minimum: Mapping[tuple[str, ...], Interval],
    rng: np.random.Generator,
    parts: int = 1,
) -> dict[tuple[str, ...], Estimate]:
    """Return every metric of `scorer` with its interval.

    `smallest` is the size of the smallest class. An interval is extended to contain its metric's `minimum`.
    The people are dealt into `parts` that are resampled apart, and each must be ample for every metric.
    """
    refitted = [scorer(one, np.ones((len(one.people), 1))) for one in refits]
    return estimate_given(scorer, scores, refitted, groups, smallest, minimum, rng, parts)


def estimate_given(
    scorer: Scorer,
    scores: Scores,
    refitted: Sequence[Metrics],
    groups: Array | None,
    smallest: int,
    minimum: Mapping[tuple[str, ...], Interval],
    rng: np.random.Generator,
    parts: int = 1,
) -> dict[tuple[str, ...], Estimate]:
    """Like `estimate`, from the metrics of the refits."""
    values = scorer(scores, np.ones((len(scores.people), 1)))
    test = _variance_by_parts(scorer, scores, parts, rng)
    if groups is not None:
        # A few groups say little about their own spread, so people's variance is the floor.
        between = _resampled_variance(scorer, scores, groups[scores.people], rng)
        test = {path: np.fmax(test[path], between[path]) for path in test}
    estimates = {}
    for path, (value,) in values.items():
        training = _variance([rerun[path] for rerun in refitted]) if refitted else 0.0
        training *= _LOSS_FACTOR if path[-1] in _LOSSES else 1
        variance = test[path] + training
        # Welch-Satterthwaite: only the training part rests on few draws.
        z = stdtrit((len(refitted) - 1) * (variance / training) ** 2, 0.975) if training > 0 else Z_95
        low, high = _limits(path, value, z * np.sqrt(variance), np.inf if path in minimum else smallest)
        if path in minimum:
            low, high = np.fmin(low, minimum[path][0]), np.fmax(high, minimum[path][1])
        estimates[path] = Estimate(value, low, high)
    return estimates


def insert(result: dict[str, Any], estimates: Mapping[tuple[str, ...], Estimate]) -> None:
    """Put each value at its path in `result`, and its interval next to it."""
    for path, (value, *ends) in estimates.items():
        section = result
        for key in path[:-1]:
            section = section.setdefault(key, {})
        section[path[-1]] = value
        section[f"{path[-1]}_ci"] = ends if np.isfinite(ends).all() else None


def method(*, refitted: bool, grouped: bool) -> str:
    """Say how the intervals were made, for a methods paragraph."""
    units = "people, or of whole groups where that gave more" if grouped else "people"
    text = f"95% intervals use the variance over {RESAMPLES} bootstrap resamples of held-out {units}"
    if refitted:
        text += (
            f", plus, to allow for refitting, the variance over {REFITS} reruns of cross-validation "
            f"trained on random halves of the sample (times {_LOSS_FACTOR} for log loss and Brier score)"
        )
    return f"{text}. Those of rates and AUCs are extended to contain their Wilson or Newcombe intervals."


def _variance_by_parts(
    scorer: Scorer, scores: Scores, parts: int, rng: np.random.Generator
) -> dict[tuple[str, ...], float]:
    """Share the resamples out among random parts of the people. A k-th of them has k times the variance."""
    if parts == 1:
        return _resampled_variance(scorer, scores, scores.people, rng)
    numbers = rng.permutation(scores.people.max() + 1)[scores.people] % parts
    found = [
        _resampled_variance(scorer, one, one.people, rng, RESAMPLES // parts)
        for one in (scores.take(numbers == number) for number in range(parts))
    ]
    return {path: sum(one[path] for one in found) / parts**2 for path in found[0]}


def _resampled_variance(
    scorer: Scorer, scores: Scores, units: Array, rng: np.random.Generator, resamples: int = RESAMPLES
) -> dict[tuple[str, ...], float]:
    """The bootstrap variance of each metric; rows with the same unit are drawn together."""
    names, codes = np.unique(units, return_inverse=True)
    n = len(names)
    batches = []
    for batch in np.array_split(range(resamples), min(resamples, 1 + resamples * len(codes) // _CELLS)):
        counts = np.stack([np.bincount(rng.integers(n, size=n), minlength=n) for _ in batch], axis=1)
        batches.append(scorer(scores, counts[codes].astype(float)))
    return {path: _variance([batch[path] for batch in batches]) * n / max(n - 1, 1) for path in batches[0]}


def _variance(parts: Sequence[Array]) -> float:
    draws = np.concatenate(parts)
    draws = draws[np.isfinite(draws)]
    return draws.var(ddof=1) if len(draws) > 1 else np.nan


def _limits(path: tuple[str, ...], value: float, half_width: float, smallest: float) -> Interval:
    """Lay out value +/- half_width on a scale that respects the metric's bounds and skew."""
    if "difference" in path or path[-1] in _UNBOUNDED:
        return value - half_width, value + half_width
    if path[-1] in _PROPORTIONS:
        if 0 < value < 1 and half_width > 1e-9:
            return wilson(value, value * (1 - value) * (Z_95 / half_width) ** 2)
        # Resampling a perfect result shows no spread, but few people still prove little.
        low, high = wilson(value, smallest)
        return np.clip(value - half_width, 0, low), np.clip(value + half_width, high, 1)
    if path[-1] == "rho":
        if abs(value) >= 1:
            return np.nan, np.nan
        low, high = np.tanh(np.arctanh(value) + np.array([-half_width, half_width]) / (1 - value**2))
        return low, high
    # Errors and losses have a floor at 0 and a long upper tail.
    if value == 0:
        return 0.0, max(half_width, wilson(0, smallest)[1])
    step = half_width / (2 * np.sqrt(value))
    return max(np.sqrt(value) - step, 0) ** 2, (np.sqrt(value) + step) ** 2
