"""The posterior precision H = X'WX + I / v, factored over the weights or over the subjects.

Symbols: X (n, D) holds the features and the bias, v one prior variance per block, and S = inv(H).
N = I - S / v says how far the data pin each weight down.
"""

from functools import cached_property, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import ssymm, strmm

from .likelihood import Array, Indices
from .triangles import cholesky, inverse, pinned, solve_factored, square, squares_below

# Rows are taken a cache-sized chunk at a time, so a pass needs no second copy of X.
_CHUNK_VALUES = 2**15
# Leverages are found by dividing by W. A subject with less counts for nothing.
_W_MIN = 1e-10
# Single precision pays from this many multiplications a pass.
_WORTH_SINGLE = 5e5
# Probes of this size give a trace to a few percent at worst, and exactly for up to 200 subjects.
_PROBE_VALUES = 40_000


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

    @cached_property
    def rank(self) -> Indices:
        """Each subject's by their norm. Probes are dealt by it, so that the rows' order changes no result."""
        return np.vecdot(self.X, self.X).argsort().argsort()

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
        return solve_factored(self.L, g)

    def traces(self) -> Traces:
        inputs, members, root = self.inputs, self.inputs.members, inverse(self.L)
        # Leverages feed only small terms of the gradient, so single precision does.
        root32, leverage = root.astype(np.float32, copy=False), np.empty(len(inputs.X))
        for rows in inputs.chunks:
            Y = strmm(1.0, root32, inputs.X32[rows].T, lower=1).T
            leverage[rows] = np.vecdot(Y, Y)
        root /= np.sqrt(self.prior, dtype=root.dtype)
        diagonal = pinned(self.A.diagonal(), self.L, root)
        squares = squares_below(square(root))
        below = members.astype(root.dtype) @ squares @ members.T
        return Traces(leverage, members @ diagonal, below + below.T + (members * diagonal**2) @ members.T)


class FunctionSpace:
    """B = I + R K R = LL', with K = X v X' and R = sqrt(W). Then S = v - v X'R inv(B) R X v."""

    def __init__(self, inputs: Inputs, grams: Array, W: Array, v: Array) -> None:
        self.inputs, self.grams, self.v, self.prior = inputs, grams, v, v[inputs.block]
        self.W = np.maximum(W, _W_MIN)
        self.R = R = np.sqrt(self.W, dtype=grams.dtype)
        B = np.einsum("k,kij->ij", v.astype(grams.dtype), grams)
        B *= R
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
        return (g - (solve_factored(self.L, ((g * self.prior) @ X.T) * self.R) * self.R) @ X) * self.prior

    def traces(self) -> Traces:
        root = inverse(self.L)
        hat = pinned(self._own, self.L, root)
        C = square(root)
        if len(self.v) == 1:
            squares = squares_below(C)
            dof, overlap = hat.sum(keepdims=True), np.array([[2 * squares.sum() + hat @ hat]])
        else:
            C *= self.R
            C *= self.R[:, None]
            dof, overlap = self._by_block(C)
        return Traces(np.maximum(hat, 0) / self.W, dof, overlap)

    def _by_block(self, C: Array) -> tuple[Array, Array]:
        """Return the dof, v_k tr(C K_k), and the overlap, from the lower triangle of C = R inv(B) R.

        The overlap only shapes the steps, so Hutchinson's estimate of v_k v_l tr(C K_k C K_l) does.
        """
        v, grams, P = self.v, self.grams, probes(self.inputs.rank, max(32, _PROBE_VALUES // len(C)))
        dof = 2 * np.vecdot(C.T, grams).sum(axis=1, dtype=float) - grams.diagonal(0, 1, 2) @ C.diagonal()
        C32, grams32 = C.astype(np.float32, copy=False), self.inputs.grams32
        left = ssymm(1.0, C32, P.T, lower=1).T @ grams32
        right = ssymm(1.0, C32, np.concatenate(P @ grams32).T, lower=1).T
        overlap = left.reshape(len(v), -1) @ right.reshape(len(v), -1).T
        return v * dof, (overlap + overlap.T) / 2 * v * v[:, None]


Precision = WeightSpace | FunctionSpace


def probes(rank: Indices, count: int) -> Array:
    """Return rows P of random signs, with each column's in one of them, so that P'P is I on average."""
    signs = np.random.default_rng(0).choice(np.array((-1, 1), dtype=np.float32), len(rank))
    return (rank % count == np.arange(min(count, len(rank)))[:, None]) * signs[rank]
