"""Fit the ordinal GP in weight space, at O(n D^2) a pass."""

from functools import cache

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import ThreadpoolController

from .laplace import Problem
from .likelihood import Array, Indices
from .posterior import ExactPosterior
from .search import maximise_evidence
from .start import starting_point


def solve(X: Array, stages: Indices, n_classes: int, blocks: Indices | None) -> ExactPosterior:
    """See `fit_posterior`. X is Z with the bias's column of ones."""
    counts = np.bincount(stages, minlength=n_classes)
    if n_classes < 2 or not counts.all():
        raise ValueError(f"Two or more classes are needed, with a subject in each; the counts are {counts}.")
    block = np.zeros(X.shape[1], dtype=np.intp)
    if blocks is not None:
        block[:-1] = blocks

    # Threads cost more than they gain on matrices this narrow, and would make results depend on the cores.
    with _blas().limit(limits=1, user_api="blas"):
        basis, own_block = _span(X[:, :-1], block)
        problem = Problem(X if basis is None else X @ basis, stages, n_classes, own_block, np.bincount(block))
        w, S, b, v, log_evidence = maximise_evidence(problem, *starting_point(problem, counts))
    return ExactPosterior(
        weights=w if basis is None else basis @ w,
        covariance=S,
        basis=basis,
        prior_variance=v[block],
        thresholds=b,
        class_counts=counts,
        log_evidence=log_evidence,
    )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _span(Z: Array, block: Indices) -> tuple[Array | None, Indices]:
    """Return an orthonormal basis that narrows blocks wider than n to their span, and its blocks."""
    n, d = Z.shape
    if d <= n or np.bincount(block[:-1]).max() <= n:
        return None, block
    parts = []
    for index in range(block.max() + 1):
        columns = Z[:, block[:-1] == index]
        parts.append(np.linalg.qr(columns.T)[0] if columns.shape[1] > n else np.eye(columns.shape[1]))
    basis = np.empty((d + 1, sum(part.shape[1] for part in parts) + 1))
    basis[np.r_[np.argsort(block[:-1], kind="stable"), d]] = block_diag(*parts, 1.0)
    return basis, np.r_[np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts]), 0]
