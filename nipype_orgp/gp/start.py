"""Where the solver starts: ridge regression on normal scores, which is close to the ordinal fit."""

import numpy as np
from scipy.linalg.lapack import ssyevd
from scipy.special import ndtri

from .laplace import Problem
from .likelihood import Array, Indices, edges

_RIDGES = np.r_[0.0, np.geomspace(1e-4, 1e6, 70)][:, None]


def starting_point(problem: Problem, counts: Indices) -> tuple[Array, Array, float]:
    """Return a first (w, b, v). The whole range of v is searched, as the evidence can have several peaks.

    Each label is replaced by t, the mean of a standard normal within its class. If f + noise is roughly
    normal, then t regresses on the features with slopes w var(t) / sd(f + noise).
    """
    X = problem.X
    n = len(X)
    b = ndtri(np.cumsum(counts)[:-1] / n)
    density = np.exp(-0.5 * edges(b) ** 2) / np.sqrt(2 * np.pi)
    t = ((density[:-1] - density[1:]) * n / counts)[problem.stages]
    total = t @ t

    values, vectors, _ = ssyevd(problem.X32.T @ problem.X32 / n)  # single precision is ample for a start
    values = np.maximum(values, 1e-5)
    q = (t @ X) @ vectors
    inflation = 1 + _RIDGES * values
    residual = np.maximum(total - (_RIDGES / inflation) @ (q * q) / n, 1e-3 * total)
    best = np.argmin(n * np.log(residual) + np.log(inflation).sum(axis=1))

    ratio, noise, variance = _RIDGES[best, 0] / n, residual[best] / n, total / n
    explained = min((variance - noise) / variance**2, 0.95)
    stretch = 1 / np.sqrt(1 - explained)
    w = vectors @ (q * ratio / inflation[best])
    return w * stretch / variance, b * stretch, ratio * noise * (stretch / variance) ** 2
