"""Fit the ordinal GP, at O(n D^2) a pass in weight space or O(n^3) in function space."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtrs
from threadpoolctl import ThreadpoolController

from .laplace import Problem, State
from .likelihood import Array, Indices
from .posterior import DualPosterior, ExactPosterior, FullPosterior, Posterior
from .search import FIRST_CEILING, maximise_evidence
from .spaces import Inputs, WeightSpace, cholesky
from .start import starting_point

# With one block, a pass costs the same in both spaces at this many features per subject.
_WIDE = 0.75


def solve(
    X: Array,
    stages: Indices,
    n_classes: int,
    blocks: Indices | None,
    start: Posterior | None,
    tolerance: float,
) -> FullPosterior:
    """See `fit_posterior`. X is Z with the bias's column of ones."""
    counts = np.bincount(stages, minlength=n_classes)
    if n_classes < 2 or not counts.all():
        raise ValueError(f"Two or more classes are needed, with a subject in each; the counts are {counts}.")
    block = np.zeros(X.shape[1], dtype=np.intp)
    if blocks is not None:
        block[:-1] = blocks
    widths = np.maximum(np.bincount(block), 1)

    # Threads cost more than they gain on most of these matrices, and would make results depend on the cores.
    with _one_thread():
        span = _Span(X, block, widths)
        problem = Problem(span.inputs, stages, n_classes, widths)
        first = starting_point(problem, counts) if start is None else _resume(problem, span, start)
        # A wide posterior moves further for the same gain in evidence.
        end, log_evidence = maximise_evidence(first, tolerance * min(size := len(X) / 500, size**2))
        H = span.inputs.precision(end.lik.W, end.v)
        common: dict[str, Any] = {
            "weights": span.expand(end.w),
            "prior_variance": end.v[block],
            "thresholds": end.b,
            "class_counts": counts,
            "log_evidence": float(log_evidence),
        }
        if isinstance(H, WeightSpace):
            return ExactPosterior(**common, covariance=H.covariance(), basis=None)
        return DualPosterior(**common, X=X, root_W=H.R, L=H.L)


def _one_thread() -> AbstractContextManager[Any]:
    """Setting a limit costs a twentieth of a small fit, and an evaluation has set it already."""
    is_set = all(library.num_threads == 1 for library in _blas().lib_controllers)
    return nullcontext() if is_set else _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _resume(problem: Problem, span: "_Span", start: Posterior) -> State:
    v = np.empty(len(problem.widths))
    v[span.block] = start.prior_variance
    shrink = min(1, FIRST_CEILING / (v * problem.widths).max())
    return State(
        problem, span.reduce(start.weights) * shrink**0.5, start.thresholds * shrink**0.5, v * shrink
    )


class _Span:
    """The solver's `inputs`. A block wider than n is replaced by L, where LL' is its Gram matrix."""

    def __init__(self, X: Array, block: Indices, widths: Indices) -> None:
        n, D = X.shape
        self.block = block
        #: For each such block: its columns of X, their values, its columns of the inputs, and L.
        self._wide: list[tuple[Indices, Array, slice, Array]] = []
        self._kept = np.ones(D, dtype=bool)
        if widths.max() <= n and _WIDE * n * len(widths) ** (1 / 3) >= D:
            self.inputs = Inputs(X, block)
            return
        grams = np.empty((len(widths), n, n))
        for index, gram in enumerate(grams):
            columns = np.flatnonzero(block[:-1] == index)
            Z = X[:, :-1] if len(columns) == D - 1 else X.take(columns, axis=1)
            np.matmul(Z, Z.T, out=gram)
            if len(columns) > n:
                L = cholesky(gram.copy(), 1e-10 * gram.trace() / n + 1e-30)  # centring costs it one rank
                self._wide.append((columns, Z, slice(n * len(self._wide), n * len(self._wide) + n), L))
                self._kept[columns] = False
        grams[0] += 1
        self.inputs = Inputs(
            np.hstack([*(L for *_, L in self._wide), X[:, self._kept]]),
            np.concatenate([*(block[columns[:n]] for columns, *_ in self._wide), block[self._kept]]),
            grams,
        )

    def reduce(self, weights: Array) -> Array:
        """Return the inputs' weights that give the training set the same scores."""
        parts = (dtrtrs(L, Z @ weights[columns], lower=1)[0] for columns, Z, _, L in self._wide)
        return np.concatenate([*parts, weights[self._kept]])

    def expand(self, w: Array) -> Array:
        """Return the features' weights, from those of the inputs."""
        weights = np.empty(len(self._kept))
        weights[self._kept] = w[len(w) - self._kept.sum() :]
        for columns, Z, own, L in self._wide:
            weights[columns] = dtrtrs(L, w[own], lower=1, trans=1)[0] @ Z
        return weights
