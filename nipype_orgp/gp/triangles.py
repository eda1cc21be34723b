"""Lower triangular matrices, through LAPACK and in their own precision."""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from .likelihood import Array


def cholesky(symmetric: Array, diagonal: Array | float) -> Array:
    """Add `diagonal` to a matrix in row order, and overwrite it with its lower Cholesky factor."""
    symmetric.ravel()[:: len(symmetric) + 1] += diagonal
    L, failed = _lapack("potrf", symmetric.dtype)(symmetric.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the posterior precision is not positive definite")
    return L


def solve_factored(L: Array, g: Array) -> Array:
    """Return inv(LL') g in double precision, for one g or for each row of several."""
    if g.ndim == 1:  # potrs would repack L first, which takes six times as long
        trsv = _blas("trsv", L.dtype)
        return np.asarray(trsv(L, trsv(L, g, lower=1), lower=1, trans=1), dtype=float)
    return np.asarray(_lapack("potrs", L.dtype)(L, g.T, lower=1)[0].T, dtype=float)


def inverse(L: Array, out: Array | None = None) -> Array:
    """Invert by halves, since OpenBLAS multiplies triangles faster than it inverts them."""
    out = np.zeros(L.shape, L.dtype, order="F") if out is None else out
    if (half := len(L) // 2) < 64:
        out[:] = _lapack("trtri", L.dtype)(L, lower=1)[0]
        return out
    first, last = (inverse(L[part, part], out[part, part]) for part in (slice(half), slice(half, None)))
    trmm = _blas("trmm", L.dtype)
    corner = trmm(1, first, L[half:, :half], side=1, lower=1)
    out[half:, :half] = trmm(-1, last, corner, lower=1, overwrite_b=1)
    return out


def square(root: Array) -> Array:
    """Overwrite a lower triangle with that of root' root."""
    return _lapack("lauum", root.dtype)(root, lower=1, overwrite_c=1)[0]


def pinned(own: Array, L: Array, root: Array) -> Array:
    """Return 1 - p diag inv(LL'), for LL' = M + diag(p), from own = diag M and root = inv(L) sqrt(p).

    Every term of this form scales with M, so that a tiny one survives rounding:

        (own_i - sum_{j<i} L_ij^2) / L_ii^2 - sum_{j>i} root_ji^2
    """
    return (own - _row_squares(L)) / L.diagonal().astype(float) ** 2 - _row_squares(root.T)


def squares_below(lower: Array) -> Array:
    """Overwrite a lower triangle with its squares, and its diagonal with 0."""
    lower.ravel("K")[:: len(lower) + 1] = 0
    return np.square(lower, out=lower)


def _row_squares(M: Array) -> Array:
    """Sum each row's squares, but for that on the diagonal."""
    flat = M.ravel("K")[:: len(M) + 1]
    diagonal, flat[:] = flat.copy(), 0
    sums = np.einsum("ij,ij->i", M, M)
    flat[:] = diagonal
    return sums


@cache
def _lapack(name: str, dtype: np.dtype) -> Any:
    return get_lapack_funcs(name, dtype=dtype)


@cache
def _blas(name: str, dtype: np.dtype) -> Any:
    return get_blas_funcs(name, dtype=dtype)
