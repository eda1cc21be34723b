"""What ridge regression's evidence needs of a Gram matrix G, at every ratio r of prior to noise at once.

That is q' inv(I + rG) q and log det(I + rG). Single precision is ample for a start.
"""

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs, sormqr, ssytrd

from .likelihood import Array

_LANCZOS_STEPS = 20


class ExactRidge:
    """From the tridiagonal form QTQ' of G."""

    def __init__(self, G: Array, ratios: Array) -> None:
        reflectors, diagonal, beside, self._tau, _ = ssytrd(G.T, lower=1, lwork=32 * len(G))
        self._reflectors = np.asfortranarray(reflectors[1:, :-1])
        # With a zero between them, one call factors I + rT for every r.
        ratios, beside = ratios[:, None], np.append(beside, [0])
        for lift in 0, 1e-4 * diagonal.sum():  # rounding leaves T indefinite if all features are nearly one
            *self._factors, failed = dpttrf(
                (1 + ratios * (diagonal + lift)).ravel(), (ratios * beside).ravel()[:-1]
            )
            if not failed:
                break
        self.log_det = np.log(self._factors[0]).reshape(len(ratios), -1).sum(axis=1)

    def forms(self, q: Array) -> Array:
        u = q.copy()
        u[1:] = sormqr("L", "T", self._reflectors, self._tau, q[1:, None], 1)[0][:, 0]
        solved = dpttrs(*self._factors, u[None].repeat(len(self.log_det), axis=0).ravel())[0]
        return solved.reshape(-1, len(u)) @ u


class LanczosRidge:
    """By Lanczos quadrature, in O(size^2). `probes` P estimate the trace, so P'P must be I on average."""

    def __init__(self, G: Array, ratios: Array, probes: Array) -> None:
        self._G, self._ratios = G, ratios[:, None]
        nodes, weights = self._quadrature(probes)
        self.log_det = np.log1p(self._ratios * nodes) @ weights
        # Without signal the trace decides, and that is known. Charge its error to a typical eigenvalue.
        typical = weights @ nodes**2 / (weights @ nodes)
        self.log_det += (G.trace() - weights @ nodes) / typical * np.log1p(ratios * typical)

    def forms(self, q: Array) -> Array:
        nodes, weights = self._quadrature(q[None])
        return 1 / (1 + self._ratios * nodes) @ weights

    def _quadrature(self, rows: Array) -> tuple[Array, Array]:
        """Return nodes x and weights w such that, summed over the rows q, q'f(G)q is close to w'f(x)."""
        T, u = np.zeros((len(rows), _LANCZOS_STEPS, _LANCZOS_STEPS)), rows.astype(np.float32)
        q = 0 * u
        for step in range(_LANCZOS_STEPS):
            length = np.linalg.norm(u, axis=1, keepdims=True) + 1e-30
            last, q = q, u / length
            u = q @ self._G - length * last
            along = np.vecdot(u, q)[:, None]
            u -= along * q
            # The first length lands above the diagonal, which eigh does not read.
            T[:, step, [step - 1, step]] = np.hstack((length, along))
        nodes, vectors = np.linalg.eigh(T)
        return np.maximum(nodes, 0).ravel(), (vectors[:, 0] ** 2 * np.vecdot(rows, rows)[:, None]).ravel()
