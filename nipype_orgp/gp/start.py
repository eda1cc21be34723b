"""Where the solver starts: ridge regression on normal scores, which is close to the ordinal fit."""

import numpy as np
from scipy.linalg.lapack import dpttrf, ssytrd
from scipy.special import ndtri

from .laplace import Problem, State
from .likelihood import Array, Indices, edges
from .search import FIRST_CEILING, V_MIN
from .spaces import FunctionSpace, WeightSpace

_RIDGES = np.r_[1e-12, np.geomspace(1e-4, 1e6, 70)]


def starting_point(problem: Problem, counts: Indices) -> State:
    """Return a first (w, b, v). The whole range of v is searched, as the evidence can have several peaks.

    Each label is replaced by t, the mean of a standard normal within its class. If f + noise is roughly
    normal, then t regresses on the features with slopes w var(t) / sd(f + noise).
    """
    inputs, n = problem.inputs, len(problem.X)
    b = ndtri(counts[:-1].cumsum() / n)
    density = np.exp(-0.5 * edges(b) ** 2) / np.sqrt(2 * np.pi)
    t = ((density[:-1] - density[1:]) * n / counts)[problem.stages]
    total, q, ratios = t @ t, t @ problem.X, _RIDGES / n

    if inputs.grams is None:
        gram = (inputs.X32.T @ inputs.X32).astype(np.float64)  # single precision is ample for a start
        log_det, form = _ridge_path(gram, q, ratios)
        residual = total - ratios * form
    else:
        log_det, residual = _ridge_path(inputs.grams.sum(axis=0), t, ratios)
    residual = np.maximum(residual, 1e-3 * total)
    best = np.argmin(n * np.log(residual) + log_det)

    noise, variance = residual[best] / n, total / n
    stretch = (1 - min((variance - noise) / variance**2, 0.99)) ** -0.5
    v = ratios[best] * noise * (stretch / variance) ** 2
    # Start from below, or a first peak could be missed. A ridge that interpolates says little about v.
    highest = FIRST_CEILING if inputs.grams is None else FIRST_CEILING / 4
    shrink = min(1, highest / problem.widths.sum() / v)
    stretch = (1 + (stretch**2 - 1) * shrink) ** 0.5
    W = min(variance**2 / (noise * stretch**2), 1)
    prior = np.full(len(problem.widths), max(v * shrink, V_MIN))
    H = (
        WeightSpace(inputs, W * gram, prior)
        if inputs.grams is None
        else FunctionSpace(inputs, np.full(n, W), prior)
    )
    first = State(problem, H.solve(q * (W * stretch / variance)), b * stretch, prior)
    return first.settled(H, max(0.05, n / 10_000))


def _ridge_path(G: Array, q: Array, ratios: Array) -> tuple[Array, Array]:
    """Return log det(I + r G) and q' inv(I + r G) q for each ratio r, from one tridiagonal form of G.

    G's diagonal is raised in place, by enough to cover rounding in single precision.
    """
    m = len(G)
    G.ravel()[:: m + 1] += 1e-6 * G.trace()
    # Bordered by q, the reduction turns q into a multiple of the last axis.
    bordered = np.zeros((m + 1, m + 1), dtype=np.float32)
    bordered[:m, :m], bordered[m, :m] = G, q
    _, diagonal, beside, *_ = ssytrd(bordered.T, lwork=32 * m + 32, overwrite_a=1)
    length, beside[-1] = float(beside[-1]), 0  # the zero lets one call factor every ratio's matrix
    pivots = dpttrf((1 + ratios[:, None] * diagonal[:m]).ravel(), (ratios[:, None] * beside).ravel()[:-1])[0]
    pivots = pivots.reshape(-1, m)
    return np.log(pivots).sum(axis=1), length**2 / pivots[:, -1]
