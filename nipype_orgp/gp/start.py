"""Where the solver starts: ridge regression on normal scores, which is close to the ordinal fit."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from .ceiling import FIRST_CEILING
from .laplace import Problem, State
from .likelihood import Array, Indices, edges
from .ridge import ExactRidge, LanczosRidge
from .search import V_MIN
from .spaces import Inputs, WeightSpace
from .traces import probes

_RIDGES = np.r_[1e-12, np.geomspace(1e-4, 1e6, 36)]
# From this size of G, Lanczos steps take less time than its tridiagonal form.
_LARGE = 800


class Ridge:
    """Ridge regression on the inputs, through G = X'X in weight space and XX' in function space."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._ratios = inputs, _RIDGES / len(inputs.X)
        self._G = G = inputs.X32.T @ inputs.X32 if inputs.grams is None else inputs.grams32.sum(axis=0)
        G.ravel()[:: len(G) + 1] += 1e-6 * G.trace()  # enough to cover its rounding
        self._ridge: ExactRidge | LanczosRidge
        if len(G) < _LARGE:
            self._ridge = ExactRidge(G, self._ratios)
        else:
            rank = np.arange(len(G)) if inputs.grams is None else inputs.rank
            self._ridge = LanczosRidge(G, self._ratios, probes(rank, 8))

    def starting_point(self, problem: Problem, counts: Indices) -> State:
        """Return a first (w, b, v). The whole range of v is searched, as the evidence can have several peaks.

        Each label is replaced by t, the mean of a standard normal within its class. If f + noise is roughly
        normal, then t regresses on the features with slopes w var(t) / sd(f + noise).
        """
        inputs, n, ratios = self._inputs, len(problem.X), self._ratios
        b, means = _normal_scores(tuple(counts.tolist()))
        t = means[problem.stages]
        total, q = float(t @ t), t @ problem.X
        residual = total - ratios * self._ridge.forms(q) if inputs.grams is None else self._ridge.forms(t)
        residual = np.maximum(residual, 1e-3 * total)
        ratio, squares = _at_minimum(n * np.log(residual) + self._ridge.log_det, ratios, residual)

        noise, variance = squares / n, total / n
        stretch = (1 - min((variance - noise) / variance**2, 0.99)) ** -0.5
        v = ratio * noise * (stretch / variance) ** 2
        # Start from below, or a first peak could be missed. A ridge that interpolates says little about v.
        highest = FIRST_CEILING * min(max(n / problem.widths.sum(), 0.5), 1) ** 2
        shrink = min(1, highest / problem.widths.sum() / v)
        stretch = (1 + (stretch**2 - 1) * shrink) ** 0.5
        W = min(variance**2 / (noise * stretch**2), 1)
        prior = np.full(len(problem.widths), max(v * shrink, V_MIN))
        H = (
            WeightSpace(inputs, float(W) * self._G, prior)
            if inputs.grams is None
            else inputs.precision(np.full(n, W), prior, rough=True)
        )
        first = State(problem, H.solve(q * (W * stretch / variance)), b * stretch, prior)
        # Between far-apart classes most of W is 0, and H then understates the way to the mode.
        return first.settled(H, min(max(0.05, n / 10_000), 2e-4 * first.lik.W.sum()))


@lru_cache(maxsize=16)
def _normal_scores(counts: tuple[int, ...]) -> tuple[Array, Array]:
    """Cut a standard normal into classes of these sizes. Return the thresholds, and each class's mean."""
    b = ndtri(np.cumsum(counts[:-1]) / sum(counts))
    density = np.exp(-0.5 * edges(b) ** 2) / np.sqrt(2 * np.pi)
    return b, (density[:-1] - density[1:]) * sum(counts) / counts


def _at_minimum(loss: Array, *columns: Array) -> list[float]:
    """Return each column's value where a parabola through the least loss and its neighbours is lowest."""
    best = int(loss.argmin())
    if not 1 < best < len(loss) - 1:  # the first ratio stands for 0, and is off the grid
        return [float(column[best]) for column in columns]
    before, least, after = loss[best - 1 : best + 2].tolist()
    shift = (before - after) / (2 * (before + after - 2 * least))
    return [float(one[best] * (one[best + 1] / one[best - 1]) ** (shift / 2)) for one in columns]
