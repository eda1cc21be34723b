"""95% intervals that allow for the luck of both the test people and the training people.

    variance = test part + training part

The test part comes from resampling people with their predictions fixed. Under cross-validation the same
people also train the models, and the training part is the figure's variance over reruns that each learn
from a random half of them: halves of a sample differ from it as much as it differs from its population.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .heldout import Scores
from .metrics import Array, Figures

RESAMPLES = 500
REFITS = 10
_CELLS = 2_000_000  # of weights held at once
_PROPORTIONS = {"sensitivity", "specificity", "balanced_accuracy", "auc", "brier"}
#: A sample that shows a weak signal by luck also makes the fits bolder, which these figures feel twice over.
#: Their training part is multiplied by a factor that simulated studies with a weak signal needed.
_LOSSES, _LOSS_FACTOR = {"log_loss", "balanced_log_loss", "brier"}, 3
_Z = 1.959964

Measure = Callable[[Scores, Array], Figures]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(
    measure: Measure,
    scores: Scores,
    refits: Sequence[Scores],
    groups: Array | None,
    smallest: int,
    rng: np.random.Generator,
) -> dict[tuple[str, ...], Estimate]:
    """Return every figure of `measure` with its interval. `smallest` is the size of the smallest class."""
    values, *reruns = (measure(one, np.ones((len(one.people), 1))) for one in (scores, *refits))
    test = _resampled_variance(measure, scores, scores.people, rng)
    if groups is not None:
        # A few groups say little about their own spread, so people's variance is the floor.
        between = _resampled_variance(measure, scores, groups[scores.people], rng)
        test = {path: np.fmax(test[path], between[path]) for path in test}
    estimates = {}
    for path, (value,) in values.items():
        training = _variance([rerun[path] for rerun in reruns]) if reruns else 0.0
        training *= _LOSS_FACTOR if path[-1] in _LOSSES else 1
        variance = test[path] + training
        # Welch-Satterthwaite: only the training part rests on few draws.
        z = stdtrit((len(reruns) - 1) * (variance / training) ** 2, 0.975) if training > 0 else _Z
        estimates[path] = Estimate(value, *_ends(path, value, z * np.sqrt(variance), smallest))
    return estimates


def wilson(share: float, n: float) -> tuple[float, float]:
    """The Wilson score interval of a share of `n` people."""
    k = _Z**2 / n
    centre, reach = share + k / 2, np.sqrt(k * share * (1 - share) + k * k / 4)
    return np.clip((centre - reach) / (1 + k), 0, share), np.clip((centre + reach) / (1 + k), share, 1)


def method(*, refitted: bool, grouped: bool) -> str:
    """Say how the intervals were made, for a methods paragraph."""
    units = "people, or of whole groups where that gave more" if grouped else "people"
    text = f"95% intervals use the variance over {RESAMPLES} bootstrap resamples of held-out {units}"
    if refitted:
        text += (
            f", plus, to allow for refitting, the variance over {REFITS} reruns of the cross-validation "
            f"trained on random halves of the sample (times {_LOSS_FACTOR} for log loss and Brier score)"
        )
    return text + "."


def _resampled_variance(
    measure: Measure, scores: Scores, units: Array, rng: np.random.Generator
) -> dict[tuple[str, ...], float]:
    """The bootstrap variance of each figure; rows with the same unit are drawn together."""
    names, codes = np.unique(units, return_inverse=True)
    n = len(names)
    batches = []
    for batch in np.array_split(range(RESAMPLES), min(RESAMPLES, 1 + RESAMPLES * len(codes) // _CELLS)):
        counts = np.stack([np.bincount(rng.integers(n, size=n), minlength=n) for _ in batch], axis=1)
        batches.append(measure(scores, counts[codes].astype(float)))
    return {path: _variance([batch[path] for batch in batches]) * n / max(n - 1, 1) for path in batches[0]}


def _variance(parts: Sequence[Array]) -> float:
    draws = np.concatenate(parts)
    draws = draws[np.isfinite(draws)]
    return draws.var(ddof=1) if len(draws) > 1 else np.nan


def _ends(path: tuple[str, ...], value: float, reach: float, smallest: int) -> tuple[float, float]:
    """Lay out value +/- reach on a scale that respects the figure's bounds and skew."""
    if "difference" in path:
        return value - reach, value + reach
    if path[-1] in _PROPORTIONS:
        if 0 < value < 1 and reach > 1e-9:
            return wilson(value, value * (1 - value) * (_Z / reach) ** 2)
        # Resampling a perfect result shows no spread, but few people still prove little.
        low, high = wilson(value, smallest)
        return np.clip(value - reach, 0, low), np.clip(value + reach, high, 1)
    if path[-1] == "rho":
        if abs(value) >= 1:
            return np.nan, np.nan
        low, high = np.tanh(np.arctanh(value) + np.array([-reach, reach]) / (1 - value**2))
        return low, high
    # Errors and losses have a floor at 0 and a long upper tail.
    if value == 0:
        return 0.0, max(reach, wilson(0, smallest)[1])
    step = reach / (2 * np.sqrt(value))
    return max(np.sqrt(value) - step, 0) ** 2, (np.sqrt(value) + step) ** 2
