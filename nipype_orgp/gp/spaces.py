"""The posterior precision H = X'WX + I / v, factored over the weights or over the subjects.

Symbols: X (n, D) holds the features and the bias, v one prior variance per block, and S = inv(H).
"""

from functools import cached_property, reduce
from operator import iadd

import numpy as np

from .likelihood import Array, Indices
from .triangles import cholesky, solve_factored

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

    @property
    def is_large(self) -> bool:
        """Whether matrix work dwarfs the rest of a pass, and there is enough to average estimates over."""
        return len(self.X) >= 800 and self.X.shape[1] >= 250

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


class FunctionSpace:
    """B = I + R K R = LL', with K = X v X' and R = sqrt(W). Then S = v - v X'R inv(B) R X v."""

    def __init__(self, inputs: Inputs, grams: Array, W: Array, v: Array) -> None:
        self.inputs, self.grams, self.v, self.prior = inputs, grams, v, v[inputs.block]
        self.W = np.maximum(W, _W_MIN)
        self.R = R = np.sqrt(self.W, dtype=grams.dtype)
        B = np.einsum("k,kij->ij", v.astype(grams.dtype), grams)
        B *= R
        B *= R[:, None]
        self.own = B.diagonal().copy()  # of R K R
        self.L = cholesky(B, 1.0)

    @property
    def half_log_det(self) -> float:
        """Of v H."""
        return float(np.log(self.L.diagonal(), dtype=float).sum())

    def with_prior(self, v: Array) -> "FunctionSpace":
        return FunctionSpace(self.inputs, self.grams, self.W, v)

    def solve(self, g: Array) -> Array:
        """Return S g, for g (D,) or for each row of g (m, D)."""
        X = self.inputs.X32 if self.L.dtype == np.float32 else self.inputs.X
        u = solve_factored(self.L, ((g * self.prior).astype(X.dtype) @ X.T) * self.R) * self.R
        return (g - u.astype(X.dtype) @ X) * self.prior


Precision = WeightSpace | FunctionSpace
