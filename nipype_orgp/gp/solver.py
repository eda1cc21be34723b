"""Fit the ordinal GP, at O(n D^2) a pass in weight space or O(n^3) in function space."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtrs

from .laplace import Problem
from .likelihood import Array, Indices
from .posterior import DualPosterior, FullPosterior, PrimalPosterior
from .search import maximise_evidence
from .spaces import Inputs, WeightSpace
from .start import Ridge
from .threads import one_thread
from .triangles import cholesky

# With one block, a pass costs the same in both spaces at this many features per subject.
_WIDE = 0.9
#: With 500 subjects, the search may leave this much log evidence ungained.
TOLERANCE = 1e-6
# A large fit's passes are dear, and its estimated traces would blur the last of them.
_LARGE_TOLERANCE = 0.005


class Solver:
    """Fits X, which is Z with the bias's column of ones. Work that needs no label is done only once.

    See `fit_posterior` for the arguments. No fit leaves a trace in a later one.
    """

    def __init__(self, X: Array, blocks: Indices | None) -> None:
        self._X, self._block = X, np.zeros(X.shape[1], dtype=np.intp)
        if blocks is not None:
            self._block[:-1] = blocks
        with one_thread():
            self._span = _Span(X, self._block)
            self._ridge = Ridge(self._span.inputs)

    def fit(self, stages: Indices, n_classes: int, tolerance: float = TOLERANCE) -> FullPosterior:
        """A large fit, or one with more than the usual `tolerance`, may keep S in single precision."""
        counts, span = np.bincount(stages, minlength=n_classes), self._span
        if n_classes < 2 or not counts.all():
            raise ValueError(
                f"Two or more classes are needed, with a subject in each; the counts are {counts}."
            )
        tolerance = max(tolerance, _LARGE_TOLERANCE * span.inputs.is_large)
        with one_thread():
            first = self._ridge.starting_point(Problem(span.inputs, stages, n_classes), counts)
            # A wide posterior moves further for the same gain in evidence.
            end = maximise_evidence(first, tolerance * min(size := len(stages) / 500, size**2))
            is_rough = tolerance > TOLERANCE and span.inputs.grams is None
            H = span.inputs.precision(end.lik.W, end.v, rough=is_rough)
            common: dict[str, Any] = {
                "weights": span.expand(end.w),
                "prior_variance": end.v[self._block],
                "thresholds": end.b,
                "class_counts": counts,
                "log_evidence": -end.psi - H.half_log_det,
            }
            if isinstance(H, WeightSpace):
                return PrimalPosterior(**common, L=H.L)
            return DualPosterior(**common, X=self._X, root_W=H.R, L=H.L)


class _Span:
    """The solver's `inputs`. A block wider than n is replaced by L, where LL' is its Gram matrix."""

    def __init__(self, X: Array, block: Indices) -> None:
        (n, D), widths = X.shape, np.maximum(np.bincount(block), 1)
        #: For each such block: its columns of X, their values, its columns of the inputs, and L.
        self._wide: list[tuple[Indices, Array, slice, Array]] = []
        self._kept = np.ones(D, dtype=bool)
        if widths.max() <= n and _WIDE * n * len(widths) ** (1 / 6) >= D:
            self.inputs = Inputs(X, block, widths)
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
            np.hstack([*(L for *_, L in self._wide), X[:, self._kept]]) if self._wide else X,
            np.concatenate([*(block[columns[:n]] for columns, *_ in self._wide), block[self._kept]]),
            widths,
            grams,
        )

    def expand(self, w: Array) -> Array:
        """Return the features' weights, from those of the inputs."""
        weights = np.empty(len(self._kept))
        weights[self._kept] = w[len(w) - self._kept.sum() :]
        for columns, Z, own, L in self._wide:
            weights[columns] = dtrtrs(L, w[own], lower=1, trans=1)[0] @ Z
        return weights
