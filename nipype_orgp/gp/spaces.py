"""The posterior precision H = X'WX + I / v, factored over the weights or over the subjects.

Symbols: X (n, D) holds the features and the bias, v one prior variance per block, and S = inv(H).
N = I - S / v says how far the data pin each weight down.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import ssymm, strmm
from scipy.linalg.lapack import dlauum, dpotrf, dpotrs, dtrtri

from .likelihood import Array, Indices

# Rows are taken a cache-sized chunk at a time, so a pass needs no second copy of X.
_CHUNK_VALUES = 2**15
# Leverages are found by dividing by W. A subject with less counts for nothing.
_W_MIN = 1e-10


class Inputs:
    """X, each column's block, and for function space each block's Gram matrix X_k X_k', (blocks, n, n)."""

    def __init__(self, X: Array, block: Indices, grams: Array | None = None) -> None:
        self.X, self.block, self.grams = X, block, grams
        self.members = np.eye(block.max() + 1)[:, block]  # (blocks, D)
        rows = max(_CHUNK_VALUES // X.shape[1], 1024, 4 * X.shape[1])
        self.chunks = [slice(start, start + rows) for start in range(0, len(X), rows)]

    @cached_property
    def X32(self) -> Array:
        return self.X.astype(np.float32)

    def precision(self, W: Array, v: Array, *, rough: bool = False) -> "Precision":
        """Form H and factor it. `rough` allows single precision, where that saves time and loses little."""
        if self.grams is not None:
            return FunctionSpace(self, W, v)
        n, D = self.X.shape
        # Rounding must stay far below the prior's precision, which may be all that some directions have.
        X = self.X32 if rough and n * D * D > 1e7 and W.sum() * D * v.max() < 1e5 else self.X
        root, A = np.sqrt(W, dtype=X.dtype)[:, None], np.zeros((D, D))
        for rows in self.chunks:
            A += (Y := X[rows] * root[rows]).T @ Y
        return WeightSpace(self, A, v)


class Traces(NamedTuple):
    """What the evidence and its derivatives need of S."""

    half_log_det: float  # of v H
    leverage: Array  # x'Sx by subject
    dof: Array  # tr N_kk by block: its effective number of weights
    overlap: Array  # tr N_kl N_lk by pair of blocks


class WeightSpace:
    """H = LL', from A = X'WX."""

    def __init__(self, inputs: Inputs, A: Array, v: Array) -> None:
        self.inputs, self.A, self.prior = inputs, A, v[inputs.block]
        self.L = cholesky(A.copy(), 1 / self.prior)

    def with_prior(self, v: Array) -> "WeightSpace":
        return WeightSpace(self.inputs, self.A, v)

    def solve(self, g: Array) -> Array:
        """Return S g, for g (D,) or for each row of g (m, D)."""
        return dpotrs(self.L, g.T, lower=1)[0].T

    def covariance(self) -> Array:
        root = dtrtri(self.L, lower=1)[0]
        return root.T @ root

    def traces(self) -> Traces:
        inputs, members = self.inputs, self.inputs.members
        root = dtrtri(self.L, lower=1)[0]
        # Leverages feed only small terms of the gradient, so single precision does.
        root32, leverage = root.astype(np.float32), np.empty(len(inputs.X))
        for rows in inputs.chunks:
            Y = strmm(1.0, root32, inputs.X32[rows].T, lower=1).T
            leverage[rows] = np.vecdot(Y, Y)
        root /= np.sqrt(self.prior)
        diagonal, squares = _complement(dlauum(root, lower=1, overwrite_c=1)[0])
        below = members @ squares @ members.T
        overlap = below + below.T + (members * diagonal**2) @ members.T
        half_log_det = np.log(self.L.diagonal() ** 2 * self.prior).sum() / 2
        return Traces(half_log_det, leverage, members @ diagonal, overlap)


class FunctionSpace:
    """B = I + R K R = LL', with K = X v X' and R = sqrt(W). Then S = v - v X'R inv(B) R X v."""

    def __init__(self, inputs: Inputs, W: Array, v: Array) -> None:
        assert inputs.grams is not None
        self.inputs, self.grams, self.v, self.prior = inputs, inputs.grams, v, v[inputs.block]
        self.W = np.maximum(W, _W_MIN)
        self.R = R = np.sqrt(self.W)
        B = self.grams[0] * (v[0] * R)
        for gram, variance in zip(self.grams[1:], v[1:], strict=True):
            B += gram * (variance * R)
        B *= R[:, None]
        self.L = cholesky(B, 1.0)

    def with_prior(self, v: Array) -> "FunctionSpace":
        return FunctionSpace(self.inputs, self.W, v)

    def solve(self, g: Array) -> Array:
        """Return S g, for g (D,) or for each row of g (m, D)."""
        X = self.inputs.X
        a = dpotrs(self.L, (((g * self.prior) @ X.T) * self.R).T, lower=1)[0].T * self.R
        return (g - a @ X) * self.prior

    def traces(self) -> Traces:
        inverse = dlauum(dtrtri(self.L, lower=1)[0], lower=1, overwrite_c=1)[0]
        if len(self.v) == 1:
            hat, squares = _complement(inverse)
            dof, overlap = hat.sum(keepdims=True), np.array([[2 * squares.sum() + hat @ hat]])
        else:
            hat, C = 1 - inverse.diagonal(), inverse * self.R * self.R[:, None]
            dof = self.v * [2 * np.vdot(C.T, K) - C.diagonal() @ K.diagonal() for K in self.grams]
            C32 = C.astype(np.float32)  # the overlap only shapes the steps
            Q = np.array([ssymm(1.0, C32, K.T.astype(np.float32), lower=1).T for K in self.grams])
            overlap = Q.reshape(len(Q), -1) @ Q.mT.reshape(len(Q), -1).T * self.v * self.v[:, None]
        return Traces(np.log(self.L.diagonal()).sum(), np.maximum(hat, 0) / self.W, dof, overlap)


Precision = WeightSpace | FunctionSpace


def cholesky(symmetric: Array, diagonal: Array | float) -> Array:
    """Add `diagonal` to a matrix in row order, and overwrite it with its lower Cholesky factor."""
    symmetric.ravel()[:: len(symmetric) + 1] += diagonal
    L, failed = dpotrf(symmetric.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the posterior precision is not positive definite")
    return L


def _complement(lower: Array) -> tuple[Array, Array]:
    """Return the diagonal of I - `lower`, and its squares below the diagonal, which overwrite `lower`."""
    diagonal = 1 - lower.diagonal()
    lower.T.ravel()[:: len(lower) + 1] = 0
    return diagonal, np.square(lower, out=lower)
