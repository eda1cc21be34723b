"""The ordinal GP as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError, NoSignalWarning
from .labels import OrdinalClassifier, is_integers
from .likelihood import Array, Indices
from .training import standardise_and_fit


class OrdinalGP(OrdinalClassifier):
    """Ordinal regression with a linear-kernel Gaussian process, tuned by its evidence.

    Parameters
    ----------
    order
        The classes from first stage to last. Numbers, an ordered pandas categorical and the classes
        CTL, MCI-s, MCI-c and AD need none. `cross_val_predict` and scikit-learn's ensembles replace labels
        by their alphabetical rank, so text labels always need it there: when y holds 0, 1, 2 ... and
        `order` does not, they are read as those ranks.
    blocks
        A name for each feature. Features that share a name share a prior variance.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted as scikit-learn's scorers expect. They are the columns of `predict_proba`.
    order_ : ndarray
        The labels by stage.
    coef_ : ndarray
        The weight of each standardised feature.
    coef_sd_ : ndarray
        The posterior SD of each weight. Predictions do without it, so it is worked out when first read.
    intercept_, thresholds_
        The bias, and the rising edges between stages on the latent scale.
    prior_variance_
        The prior variance of each feature's weight.
    log_evidence_ : float
        The Laplace approximation to the log marginal likelihood.
    has_signal_ : bool
        Whether the evidence beats a model without features by more than chance.

    Examples
    --------
    >>> X = [[3.1], [2.9], [2.8], [2.6], [2.7], [2.4], [2.5], [2.2], [2.1]]
    >>> y = ["none"] * 3 + ["mild"] * 3 + ["severe"] * 3
    >>> OrdinalGP(order=["none", "mild", "severe"]).fit(X, y).predict([[3.0], [2.0]]).tolist()
    ['none', 'severe']
    """

    def __init__(self, order: Sequence[Any] | None = None, blocks: Sequence[Any] | None = None) -> None:
        self.order = order
        self.blocks = blocks

    def fit(self, X: ArrayLike, y: ArrayLike, order: Sequence[Any] | None = None) -> Self:
        """Standardise the features, tune the thresholds and the prior, and fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features on any scale, with no missing value.
        y : array-like of shape (n_samples,)
            Labels of two or more classes.
        order : sequence, optional
            Overrides the estimator's `order`.

        Returns
        -------
        self

        Warns
        -----
        ClassOrderWarning
            If the features fit another order of the classes plainly better.
        NoSignalWarning
            If the features explain the labels no better than chance would.
        """
        features, _ = validate_data(self, X, y, dtype=np.float64, skip_check_array=_are_clean(X, y))
        stages = self._encode_labels(y, order)
        self._mean, self._inv_scale, posterior = standardise_and_fit(
            features, stages, len(self.classes_), self._block_numbers()
        )
        self._check_order(features, stages, self._inv_scale)
        self._posterior = posterior
        self.coef_, self.intercept_ = posterior.coef, posterior.weights[-1]
        self.thresholds_, self.prior_variance_ = posterior.thresholds, posterior.prior_variance[:-1]
        self.log_evidence_, self.has_signal_ = posterior.log_evidence, posterior.has_signal
        if not self.has_signal_:
            warnings.warn(f"No signal. {NoSignalWarning.__doc__}", NoSignalWarning, stacklevel=2)
        return self

    @property
    def coef_sd_(self) -> Array:
        """The posterior SD of each weight."""
        return self._posterior.coef_sd

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the latent score (ORCHID) and its uncertainty.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, as in `fit`.

        Returns
        -------
        score : ndarray of shape (n_samples,)
            The posterior mean, on the scale of `thresholds_`. Higher is a later stage.
        sd : ndarray of shape (n_samples,)
            The posterior standard deviation.
        """
        mean, variance = self._latent(X)
        return mean, np.sqrt(variance)

    def _stage_proba(self, X: ArrayLike) -> Array:
        return self._posterior.probabilities(*self._latent(X))

    def _latent(self, X: ArrayLike) -> tuple[Array, Array]:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return self._posterior.latent((features - self._mean) * self._inv_scale)

    def _block_numbers(self) -> Indices | None:
        if self.blocks is None:
            return None
        if len(self.blocks) != self.n_features_in_:
            raise InputError(f"blocks has {len(self.blocks)} names for {self.n_features_in_} features.")
        names = list(dict.fromkeys(self.blocks))
        return np.array([names.index(name) for name in self.blocks])


def _are_clean(X: ArrayLike, y: ArrayLike) -> bool:
    """Whether scikit-learn's checks, which take a fifth of a small fit, would leave X and y as they are."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or not X.size:
        return False
    return is_integers(y) and np.shape(y) == X.shape[:1] and bool(np.isfinite(X).all())
