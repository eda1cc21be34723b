"""The posterior precision H = X'WX + I / v, factored over the weights or over the subjects.

Symbols: X (n, D) holds the features and the bias, v one prior variance per block, and S = inv(H).
N = I - S / v says how far the data pin each weight down.
"""

from functools import cache, cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.linalg.blas import ssymm, strmm

from .likelihood import Array, Indices

# Rows are taken a cache-sized chunk at a time, so a pass needs no second copy of X.
_CHUNK_VALUES = 2**15
# Leverages are found by dividing by W. A subject with less counts for nothing.
_W_MIN = 1e-10
# Single precision pays from this many multiplications a pass.
_WORTH_SINGLE = 5e5


class Inputs:
    """X, each column's block, and for function space each block's Gram matrix X_k X_k', (blocks, n, n).

    `widths` counts each block's features, of which X may hold fewer combinations.
    """

    def __init__(self, X: Array, block: Indices, widths: Indices, grams: Array | None = None) -> None:
        self.X, self.block, self.widths, self.grams = X, block, widths, grams
        self.members = np.eye(len(widths))[:, block]  # (blocks, D)
        rows = max(_CHUNK_VALUES // X.shape[1], 1024, 4 * X.shape[1])
        self.chunks = [slice(start, start + rows) for start in range(0, len(X), rows)]

    @cached_property
    def X32(self) -> Array:
        return self.X.astype(np.float32)

    @cached_property
    def grams32(self) -> Array:
        return np.asarray(self.grams, dtype=np.float32)

    def precision(self, W: Array, v: Array, *, rough: bool = False) -> "Precision":
        """Form H and factor it. `rough` allows single precision, where that saves time and loses little."""
        n, D = self.X.shape
        # Rounding must stay far below the prior's precision, which may be all that some directions have.
        is_single = rough and n * D * D > _WORTH_SINGLE and W.sum() * (v @ self.widths) < 1e5
        if self.grams is not None:
            return FunctionSpace(self, self.grams32 if is_single else self.grams, W, v)
        X = self.X32 if is_single else self.X
        root = np.sqrt(W, dtype=X.dtype)[:, None]
        weighted = (X[rows] * root[rows] for rows in self.chunks)
        return WeightSpace(self, reduce(iadd, (Y.T @ Y for Y in weighted)), v)


class Traces(NamedTuple):
    """What the evidence and its derivatives need of S."""

    leverage: Array  # x'Sx by subject
    dof: Array  # tr N_kk by block: its effective number of weights
    overlap: Array  # tr N_kl N_lk by pair of blocks


class WeightSpace:
    """H = LL', from A = X'WX and in its precision."""

    def __init__(self, inputs: Inputs, A: Array, v: Array) -> None:
        self.inputs, self.A, self.prior = inputs, A, v[inputs.block]
        self.L = cholesky(A.copy(), 1 / self.prior)

    @property
    def half_log_det(self) -> float:
        """Of v H."""
        return float(np.log(self.L.diagonal() * np.sqrt(self.prior)).sum())

    def with_prior(self, v: Array) -> "WeightSpace":
        return WeightSpace(self.inputs, self.A, v)

    def solve(self, g: Array) -> Array:
        """Return S g, for g (D,) or for each row of g (m, D)."""
        return _solve(self.L, g)

    def covariance(self) -> Array:
        lower = _square(_inverse(self.L))
        S = lower + lower.T
        np.fill_diagonal(S, lower.diagonal())
        return S

    def traces(self) -> Traces:
        inputs, members, root = self.inputs, self.inputs.members, _inverse(self.L)
        # Leverages feed only small terms of the gradient, so single precision does.
        root32, leverage = root.astype(np.float32, copy=False), np.empty(len(inputs.X))
        for rows in inputs.chunks:
            Y = strmm(1.0, root32, inputs.X32[rows].T, lower=1).T
            leverage[rows] = np.vecdot(Y, Y)
        root /= np.sqrt(self.prior, dtype=root.dtype)
        diagonal, squares = _complement(_square(root))
        below = members.astype(root.dtype) @ squares @ members.T
        return Traces(leverage, members @ diagonal, below + below.T + (members * diagonal**2) @ members.T)


class FunctionSpace:
    """B = I + R K R = LL', with K = X v X' and R = sqrt(W). Then S = v - v X'R inv(B) R X v."""

    def __init__(self, inputs: Inputs, grams: Array, W: Array, v: Array) -> None:
        self.inputs, self.grams, self.v, self.prior = inputs, grams, v, v[inputs.block]
        self.W = np.maximum(W, _W_MIN)
        self.R = R = np.sqrt(self.W, dtype=grams.dtype)
        B = grams[0] * (float(v[0]) * R)
        for gram, variance in zip(grams[1:], v[1:].tolist(), strict=True):
            B += gram * (variance * R)
        B *= R[:, None]
        self._own = B.diagonal().copy()
        self.L = cholesky(B, 1.0)

    @property
    def half_log_det(self) -> float:
        """Of v H."""
        return float(np.log(self.L.diagonal(), dtype=float).sum())

    def with_prior(self, v: Array) -> "FunctionSpace":
        return FunctionSpace(self.inputs, self.grams, self.W, v)

    def solve(self, g: Array) -> Array:
        """Return S g, for g (D,) or for each row of g (m, D)."""
        X = self.inputs.X
        return (g - (_solve(self.L, ((g * self.prior) @ X.T) * self.R) * self.R) @ X) * self.prior

    def traces(self) -> Traces:
        root = _inverse(self.L)
        hat = self._hat(root)
        inverse = _square(root)
        if len(self.v) == 1:
            squares = _complement(inverse)[1]
            dof, overlap = hat.sum(keepdims=True), np.array([[2 * squares.sum() + hat @ hat]])
        else:
            C = inverse * self.R * self.R[:, None]
            dof = self.v * [
                2 * np.vecdot(C.T, K).sum(dtype=float) - C.diagonal() @ K.diagonal() for K in self.grams
            ]
            C32 = C.astype(np.float32, copy=False)  # the overlap only shapes the steps
            Q = np.array([ssymm(1.0, C32, K.T, lower=1).T for K in self.inputs.grams32])
            overlap = Q.reshape(len(Q), -1) @ Q.mT.reshape(len(Q), -1).T * self.v * self.v[:, None]
        return Traces(np.maximum(hat, 0) / self.W, dof, overlap)

    def _hat(self, root: Array) -> Array:
        """Return 1 - diag inv(B), from root = inv(L). Every term scales with W, so a tiny one survives.

        hat_i = (B_ii - 1 - sum_{j<i} L_ij^2) / L_ii^2 - sum_{j>i} root_ji^2
        """
        pivots = self.L.diagonal().astype(float)
        return (self._own - _off_diagonal_squares(self.L)) / pivots**2 - _off_diagonal_squares(root.T)


Precision = WeightSpace | FunctionSpace


def cholesky(symmetric: Array, diagonal: Array | float) -> Array:
    """Add `diagonal` to a matrix in row order, and overwrite it with its lower Cholesky factor."""
    symmetric.ravel()[:: len(symmetric) + 1] += diagonal
    L, failed = _lapack("potrf", symmetric.dtype)(symmetric.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the posterior precision is not positive definite")
    return L


@cache
def _lapack(name: str, dtype: np.dtype) -> Any:
    return get_lapack_funcs(name, dtype=dtype)


def _solve(L: Array, g: Array) -> Array:
    return np.asarray(_lapack("potrs", L.dtype)(L, g.T, lower=1)[0].T, dtype=float)


def _inverse(L: Array) -> Array:
    return _lapack("trtri", L.dtype)(L, lower=1)[0]


def _square(root: Array) -> Array:
    """Overwrite a lower triangle with that of root' root."""
    return _lapack("lauum", root.dtype)(root, lower=1, overwrite_c=1)[0]


def _off_diagonal_squares(M: Array) -> Array:
    """Sum each row's squares, but for that on the diagonal."""
    diagonal = M.diagonal().copy()
    np.fill_diagonal(M, 0)
    sums = np.einsum("ij,ij->i", M, M)
    np.fill_diagonal(M, diagonal)
    return sums


def _complement(lower: Array) -> tuple[Array, Array]:
    """Return the diagonal of I - `lower`, and its squares below the diagonal, which overwrite `lower`."""
    diagonal = 1 - lower.diagonal().astype(float)
    lower.T.ravel()[:: len(lower) + 1] = 0
    return diagonal, np.square(lower, out=lower)
