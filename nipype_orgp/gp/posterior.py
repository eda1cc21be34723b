"""A fitted ordinal GP, and its predictions."""

from dataclasses import dataclass

import numpy as np

from .likelihood import Array, Indices, edges, log_probability

# With labels unrelated to the features, the log evidence gains this much on a model without features
# about one time in twenty: half the 90th percentile of chi-squared(1), as v is tested at its boundary.
_NULL_THRESHOLD = 1.353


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
        z = (edges(self.thresholds) - mean[:, None]) / np.sqrt(1 + variance)[:, None]
        log_p = log_probability(np.stack((z[:, :-1], z[:, 1:])))
        p = np.exp(log_p - log_p.max(axis=1, keepdims=True)) / self.class_counts
        if prevalence is not None:
            p *= prevalence
        return p / p.sum(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class ExactPosterior(Posterior):
    """With more features than subjects, `covariance` is that of the coordinates x @ basis.

    Outside their span the prior holds. Otherwise `basis` is None.
    """

    covariance: Array
    basis: Array | None

    @property
    def coef_sd(self) -> Array:
        if self.basis is None:
            return np.sqrt(np.diag(self.covariance)[:-1])
        change = np.einsum("ij,ij->i", self.basis @ self._covariance_less_prior(self.basis), self.basis)
        return np.sqrt(np.maximum(self.prior_variance + change, 0)[:-1])

    def latent(self, Z: Array) -> tuple[Array, Array]:
        X = with_bias(Z)
        return np.einsum("ij,j->i", X, self.weights), self.variance(X)

    def variance(self, X: Array) -> Array:
        """Return x'Sx for each row of X (n, d + 1)."""
        if self.basis is None:
            variance = np.einsum("ij,ij->i", X @ self.covariance, X)
        else:
            U = X @ self.basis
            variance = np.einsum("ij,ij->i", U @ self._covariance_less_prior(self.basis), U)
            variance += (X * X) @ self.prior_variance
        return np.maximum(variance, 0)

    def _covariance_less_prior(self, basis: Array) -> Array:
        # Each basis vector lies inside one block, so the prior stays diagonal in its coordinates.
        return self.covariance - np.diag(self.prior_variance @ (basis * basis))
