"""A fitted ordinal GP, and its predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .likelihood import Array, Indices, edges, log_probability

# With labels unrelated to the features, the log evidence gains this much on a model without features
# about one time in twenty: half the 90th percentile of chi-squared(1), as v is tested at its boundary.
_NULL_THRESHOLD = 1.353
# So many rows are scored at a time, which keeps their copies in the cache.
_ROWS = 1_000


def with_bias(features: Array) -> Array:
    """Return a copy of the features (n, d) with a last column of ones."""
    X = np.empty((len(features), features.shape[1] + 1))
    X[:, :-1], X[:, -1] = features, 1
    return X


@dataclass(frozen=True, kw_only=True)
class Posterior:
    """The Laplace posterior of f = w'x, where x = (z, 1) holds d standardised features and the bias."""

    weights: Array  # (d + 1,), the bias last
    prior_variance: Array  # (d + 1,)
    thresholds: Array  # (R - 1,)
    class_counts: Indices  # (R,)
    log_evidence: float

    @property
    def coef(self) -> Array:
        return self.weights[:-1]

    @property
    def coef_sd(self) -> Array:
        raise NotImplementedError

    @property
    def has_signal(self) -> bool:
        """Whether the features explain the labels better than they would by chance."""
        counts = self.class_counts
        return bool(self.log_evidence - counts @ np.log(counts / counts.sum()) > _NULL_THRESHOLD)

    def latent(self, Z: Array) -> tuple[Array, Array]:
        """Return the mean and the variance of f for standardised features Z (n, d)."""
        raise NotImplementedError

    def probabilities(self, mean: Array, variance: Array, prevalence: Array | None = None) -> Array:
        """Return P(y = k), shape (n, R), under equal class priors or else under `prevalence`.

        P(y = k) ~ [Phi(z_k) - Phi(z_k-1)] prevalence_k / n_k,   z_k = (b_k - mean) / sqrt(1 + variance)
        """
        # With a row for each class, every sum runs over whole rows, which is much quicker.
        z = (edges(self.thresholds)[:, None] - mean) / np.sqrt(1 + variance)
        log_p = log_probability(np.array((z[:-1], z[1:])))
        p = np.exp(log_p - log_p.max(axis=0))
        p *= ((1 if prevalence is None else prevalence) / self.class_counts)[:, None]
        return (p / p.sum(axis=0)).T


@dataclass(frozen=True, kw_only=True)
class FullPosterior(Posterior):
    """A posterior that keeps its whole covariance S, in some form."""

    @cached_property
    def coef_sd(self) -> Array:
        return np.sqrt(np.maximum(self.covariances(np.empty((2, 0), dtype=np.intp))[0][:-1], 0))

    def latent(self, Z: Array) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(Z)))
        for rows in (slice(start, start + _ROWS) for start in range(0, len(Z), _ROWS)):
            X = with_bias(Z[rows])
            mean[rows], variance[rows] = np.einsum("ij,j->i", X, self.weights), self.variance(X)
        return mean, np.maximum(variance, 0)

    def variance(self, X: Array) -> Array:
        """Return x'Sx for each row of X (n, d + 1)."""
        raise NotImplementedError

    def covariances(self, pairs: Indices) -> tuple[Array, Array]:
        """Return the diagonal of S, and its entry for each of the pairs of weights (2, k)."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ExactPosterior(FullPosterior):
    """S is `covariance`, as in a model file of format 1. With more features than subjects it has a `basis`.

    Then `covariance` is that of the coordinates x @ basis, and outside their span the prior holds.
    """

    covariance: Array
    basis: Array | None

    def variance(self, X: Array) -> Array:
        if self.basis is None:
            return np.einsum("ij,ij->i", X @ self.covariance, X)
        U = X @ self.basis
        change = np.einsum("ij,ij->i", U @ self._covariance_less_prior(self.basis), U)
        return change + (X * X) @ self.prior_variance

    def covariances(self, pairs: Indices) -> tuple[Array, Array]:
        if self.basis is None:
            return self.covariance.diagonal(), self.covariance[pairs[0], pairs[1]]
        change = self.basis @ self._covariance_less_prior(self.basis)
        diagonal = self.prior_variance + np.vecdot(change, self.basis)
        return diagonal, np.vecdot(change[pairs[0]], self.basis[pairs[1]])

    def _covariance_less_prior(self, basis: Array) -> Array:
        # Each basis vector lies inside one block, so the prior stays diagonal in its coordinates.
        return self.covariance - np.diag(self.prior_variance @ (basis * basis))


@dataclass(frozen=True, kw_only=True)
class PrimalPosterior(FullPosterior):
    """S = inv(LL')."""

    L: Array  # (d + 1, d + 1)

    def variance(self, X: Array) -> Array:
        U = X @ self._root.T
        return np.vecdot(U, U)

    def covariances(self, pairs: Indices) -> tuple[Array, Array]:
        U = self._root.T
        return np.vecdot(U, U), np.vecdot(U[pairs[0]], U[pairs[1]])

    @cached_property
    def _root(self) -> Array:
        from .triangles import inverse  # loaded by the fit; a saved model does without LAPACK

        return inverse(self.L).astype(float, copy=False)


@dataclass(frozen=True, kw_only=True)
class DualPosterior(FullPosterior):
    """S = V - U'U, where V is the prior's, U = inv(L) R X V, R = sqrt(W) and LL' = I + R X V X'R.

    It serves fits with about as many features as subjects, or more. X is the training set itself.
    """

    X: Array  # (n, d + 1)
    root_W: Array  # (n,)
    L: Array  # (n, n)

    def variance(self, X: Array) -> Array:
        VX = X * self.prior_variance
        U = self._whiten(self.X @ VX.T)
        return np.vecdot(VX, X) - np.einsum("ij,ij->j", U, U)

    def covariances(self, pairs: Indices) -> tuple[Array, Array]:
        U, v = self._whiten(self.X), self.prior_variance
        first, second = (U.take(side, axis=1) * v[side] for side in pairs)
        return v - v * v * np.einsum("ij,ij->j", U, U), -np.einsum("ij,ij->j", first, second)

    def training_variance(self) -> Array:
        """Return `variance(X)`, without a product over the features."""
        from .triangles import inverse

        root = inverse(self.L)
        return np.maximum(1 - np.einsum("ij,ij->j", root, root), 0) / self.root_W**2

    def _whiten(self, columns: Array) -> Array:
        from scipy.linalg.blas import dtrsm  # loaded by the fit; a saved model does without it

        return dtrsm(
            1.0, self.L, (columns * self.root_W[:, None]).T, side=1, lower=1, trans_a=1, overwrite_b=1
        ).T
