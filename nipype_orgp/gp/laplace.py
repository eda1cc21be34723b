"""One pass of the solver: the Laplace approximation at (w, b, v), with the evidence's exact gradient.

Symbols: X (n, D) holds the features and the bias, w the weights, b the thresholds and v one prior
variance per block. Psi = sum l_i + w'w / 2v is minimised over w; A = X'WX; S = inv(A + I / v).
"""

from functools import reduce
from operator import add

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from .likelihood import Array, Indices, derivatives, edges, log_probability

# Rows are taken a cache-sized chunk at a time, so a pass needs no second copy of X.
_CHUNK_VALUES = 2**15


class Problem:
    """What stays fixed during a fit. `block` is each column's block, and `widths` each block's features."""

    def __init__(self, X: Array, stages: Indices, n_classes: int, block: Indices, widths: Indices) -> None:
        n, D = X.shape
        self.X, self.stages, self.block, self.widths = X, stages, block, widths
        self.members = np.eye(len(widths))[:, block]  # (blocks, D)
        self.edge = np.stack((stages, stages + 1))  # each subject's lower and upper edge
        self._cell = (self.edge * n + np.arange(n)).ravel()
        self._by_edge = np.zeros((n_classes + 1, n))
        rows = max(_CHUNK_VALUES // D, 512)
        self._chunks = [slice(start, start + rows) for start in range(0, n, rows)]
        self.X32 = X.astype(np.float32)

    def weighted_gram(self, W: Array) -> Array:
        """Return X'WX."""
        root = np.sqrt(W)[:, None]
        return reduce(add, ((Y := self.X[rows] * root[rows]).T @ Y for rows in self._chunks))

    def leverages(self, root_S: Array) -> Array:
        """Return x'Sx for each row. It feeds only small terms of the gradient, so single precision does."""
        root, leverage = root_S.astype(np.float32), np.empty(len(self.X))
        for rows in self._chunks:
            leverage[rows] = np.vecdot(Y := self.X32[rows] @ root, Y)
        return leverage

    def likelihood(self, w: Array, b: Array) -> tuple[Array, Array]:
        """Return z = b - f at each subject's two edges, and log P."""
        z = edges(b)[self.edge] - self.X @ w
        return z, log_probability(z)

    def scatter(self, values: Array) -> Array:
        """Lay (2, n) values by own edge out as (R - 1, n) by threshold. The next call overwrites it."""
        self._by_edge.ravel()[self._cell] = values.ravel()
        return self._by_edge[1:-1]

    def total(self, values: Array) -> Array:
        """Sum (2, n) values by own edge into one per threshold."""
        return np.asarray(np.bincount(self.edge.ravel(), values.ravel())[1:-1], dtype=np.float64)


class Point:
    """The approximation at (w, b, v). `w` need not be the mode: a Newton step towards it is allowed for.

    `gradient` is that of the log evidence by (b, log v). `curvature` is minus its Hessian as if W were
    constant, which is all that can be had in O(n D^2).
    """

    def __init__(self, problem: Problem, w: Array, b: Array, v: Array) -> None:
        self.problem, self.w, self.b, self.v = problem, w, b, v
        X, members = problem.X, problem.members
        precision = (1 / v)[problem.block]
        z, log_p = problem.likelihood(w, b)
        lik = derivatives(z, log_p)

        self.A = A = problem.weighted_gram(lik.W)
        L, failed = dpotrf(_plus_diagonal(A, precision), lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the posterior precision is not positive definite")
        half_log_det = np.log(L.diagonal() ** 2 / precision).sum() / 2
        root_S = dtrtri(L, lower=1, overwrite_c=1)[0].T
        self.S = S = root_S @ root_S.T
        leverage = problem.leverages(root_S)

        self.z, self.leverage = z, leverage
        self.dl_dw = lik.dl_df @ X
        self.C = C = problem.scatter(lik.d2l_dfdb) @ X  # d2Psi / db dw
        h_dW = lik.dW_db * leverage
        s = 0.5 * ((h_dW[0] + h_dW[1]) @ X)  # d(-log det H / 2) / dw
        g = self.dl_dw + precision * w
        self.newton = -(S @ g)
        self.mode = mode = w + self.newton
        self.decrement = -float(g @ self.newton)
        self.information = float(lik.W.sum())
        self.psi = float(w @ (precision * w) / 2 - log_p.sum())
        drift = float(s @ self.newton)
        self.evidence = self.decrement / 2 - self.psi - half_log_det + drift
        self.error_bound = self.decrement / 2 + abs(drift)

        # In prior-whitened units: u is the mode, and M = I - S says how far the data pin each weight down.
        root = np.sqrt(precision)
        u = members * (root * mode)
        M = _plus_diagonal(S * root * -root[:, None], 1.0)
        Ss = S @ s
        size = np.vecdot(u, u)
        dof = np.maximum(members @ M.diagonal(), 1e-300)
        self.gradient = np.concatenate(
            (
                problem.total(lik.r - 0.5 * h_dW) - C @ (self.newton + Ss),
                (size - dof) / 2 + u @ (root * Ss),
            )
        )

        k = len(b)
        CS = C @ S
        self.curvature = K = np.empty((k + len(v), k + len(v)))
        K[:k, :k] = -(CS @ C.T)
        shared = np.bincount(problem.stages, lik.r[0] * lik.r[1])  # d2l / db_lower db_upper, by class
        flat, stride = K.ravel(), len(K) + 1
        flat[: k * stride : stride] -= C[:, -1] + shared[:-1] + shared[1:]
        flat[1 : (k - 1) * stride : stride] += shared[1:-1]
        flat[stride - 1 : (k - 1) * stride : stride] += shared[1:-1]
        # Scaled by dof / size, which is 1 at the optimum, a step solves dof / size = 1 by Newton's method
        # in v. That ratio is close to linear in v, even where the optimum is v = 0.
        u *= np.sqrt(dof / (size + 1e-300))[:, None]
        K[k:, :k] = (u * root) @ CS.T
        K[:k, k:] = K[k:, :k].T
        self.observed = u @ M @ u.T
        K[k:, k:] = self.observed - members @ (M * M) @ members.T / 2

    @property
    def separated(self) -> bool:
        """Whether every subject lies inside their own class."""
        return bool(self.z[0].max() < 0 < self.z[1].min())

    @property
    def training_log_loss(self) -> float:
        """How badly the posterior, with its variance, predicts the subjects that it was fitted to."""
        return -float(log_probability(self.z / np.sqrt(1 + self.leverage)).mean())

    def mode_at(self, b: Array, v: Array) -> Array:
        """Predict the mode under other thresholds and variances, from the quadratic model of Psi."""
        H = _plus_diagonal(self.A, (1 / v)[self.problem.block])
        return dposv(H, self.A @ self.w - self.dl_dw - (b - self.b) @ self.C, lower=1, overwrite_a=1)[1]

    def towards_mode(self) -> "Point":
        """Take a Newton step on w alone, halved until Psi falls."""
        precision = (1 / self.v)[self.problem.block]
        for length in 0.5 ** np.arange(40):
            w = self.w + length * self.newton
            if w @ (precision * w) / 2 - self.problem.likelihood(w, self.b)[1].sum() <= self.psi:
                break
        return Point(self.problem, w, self.b, self.v)


def _plus_diagonal(symmetric: Array, diagonal: Array | float) -> Array:
    """Return a copy with `diagonal` added, in the column order that LAPACK works in."""
    result = symmetric.copy()
    result.ravel()[:: len(result) + 1] += diagonal
    return result.T
