"""What the evidence and its derivatives need of the posterior covariance S.

Symbols are those of `spaces`. N = I - S / v says how far the data pin each weight down. The effective number
of weights decides where the search ends, and is always exact. The overlap only shapes the steps, and the
leverages feed small terms of the gradient, so a large fit estimates both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import ssymm, strmm

from .likelihood import Array, Indices, held_out_variance
from .spaces import FunctionSpace, Precision, WeightSpace
from .triangles import inverse, pinned, solve_factored, square, squares_below

# Probes of this size give a trace to a few percent at worst, and exactly for up to 200 subjects.
_PROBE_VALUES = 40_000
# Under this many effective weights per subject, an error of a fifth in each leverage hardly moves a step.
_FEW_WEIGHTS = 0.25


@dataclass(frozen=True)
class Traces:
    """The traces at one W."""

    W: Array
    leverage: Array  # x'Sx by subject
    dof: Array  # tr N_kk by block: its effective number of weights
    overlap: Array  # tr N_kl N_lk by pair of blocks

    @property
    def held_out(self) -> Array:
        return held_out_variance(self.leverage, self.W)


def traces_of(H: Precision, W: Array, earlier: Traces | None = None) -> Traces:
    """`earlier` are those of another pass of the same fit."""
    return _in_weight_space(H, W, earlier) if isinstance(H, WeightSpace) else _in_function_space(H)


def probes(rank: Indices, count: int) -> Array:
    """Return rows P of random signs, with each column's in one of them, so that P'P is I on average."""
    signs = np.random.default_rng(0).choice(np.array((-1, 1), dtype=np.float32), len(rank))
    return (rank % count == np.arange(min(count, len(rank)))[:, None]) * signs[rank]


def _in_weight_space(H: WeightSpace, W: Array, earlier: Traces | None) -> Traces:
    inputs, members, root = H.inputs, H.inputs.members, inverse(H.L)
    sd, columns = np.sqrt(H.prior, dtype=root.dtype), np.arange(len(root))
    diagonal = pinned(H.A.diagonal(), H.L, scaled := root / sd)
    dof, few, root = members @ diagonal, _FEW_WEIGHTS * len(W), root.astype(np.float32, copy=False)

    if inputs.is_large and dof.sum() < few:
        leverage = _squares(inputs.X32 @ strmm(1.0, root, probes(columns, 64).T, lower=1, trans_a=1))
    elif inputs.is_large and earlier and earlier.dof.sum() >= few:
        leverage = _carried_over(earlier.held_out, W, dof.sum())
    else:
        whitened = (strmm(1.0, root, inputs.X32[rows].T, lower=1).T for rows in inputs.chunks)
        leverage = np.concatenate([_squares(Y) for Y in whitened])

    if inputs.is_large:
        P = np.concatenate(probes(columns, 16) * sd * members[:, None], dtype=H.A.dtype)
        half = np.square(H.solve(P @ H.A) / sd).reshape(len(dof), -1, len(sd)).sum(axis=1) @ members.T / 2
    else:
        half = (
            members.astype(sd.dtype) @ squares_below(square(scaled)) + members * diagonal**2 / 2
        ) @ members.T
    return Traces(W, leverage, dof, half + half.T)


def _squares(rows: Array) -> Array:
    return np.asarray(np.vecdot(rows, rows), dtype=float)


def _carried_over(held_out: Array, W: Array, dof: float) -> Array:
    """Return the leverages h = c / (1 + Wc), for the multiple c of `held_out` at which sum Wh = dof.

    Among hundreds of weights, the held-out variances rise and fall together.
    """
    scale, odds = 0.0, W * held_out
    for _ in range(30):  # Newton's method, which rises to the root of a concave function
        rest = 1 / (1 + scale * odds)
        scale += (change := float((dof - scale * odds @ rest) / (odds @ rest**2)))
        if change < 1e-6 * scale:
            break
    return scale * held_out / (1 + scale * odds)


def _in_function_space(H: FunctionSpace) -> Traces:
    root = inverse(H.L)
    hat = pinned(H.own, H.L, root)
    dof = hat.sum(keepdims=True)
    if len(H.v) > 1:
        dof, overlap = _by_block(H, square(root))
    elif H.inputs.is_large:
        N = solve_factored(H.L, (probes(H.inputs.rank, 16) * H.R) @ H.grams[0] * H.R) * H.v
        overlap = np.array([[np.vdot(N, N)]])
    else:
        overlap = np.array([[2 * squares_below(square(root)).sum() + hat @ hat]])
    return Traces(H.W, np.maximum(hat, 0) / H.W, dof, overlap)


def _by_block(H: FunctionSpace, C: Array) -> tuple[Array, Array]:
    """Return the dof, v_k tr(C K_k), and Hutchinson's estimate of the overlap, v_k v_l tr(C K_k C K_l).

    C comes as the lower triangle of inv(B), and is overwritten with that of R inv(B) R.
    """
    C *= H.R
    C *= H.R[:, None]
    v, grams, P = H.v, H.grams, probes(H.inputs.rank, max(32, _PROBE_VALUES // len(C)))
    dof = 2 * np.vecdot(C.T, grams).sum(axis=1, dtype=float) - grams.diagonal(0, 1, 2) @ C.diagonal()
    C32, grams32 = C.astype(np.float32, copy=False), H.inputs.grams32
    left = ssymm(1.0, C32, P.T, lower=1).T @ grams32
    right = ssymm(1.0, C32, np.concatenate(P @ grams32).T, lower=1).T
    overlap = left.reshape(len(v), -1) @ right.reshape(len(v), -1).T
    return v * dof, (overlap + overlap.T) / 2 * v * v[:, None]
