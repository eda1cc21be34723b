"""The ordinal GP as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError, listing
from ..limits import CLASSES, check_limit
from ..options import PAPER_CLASSES
from .likelihood import Array, Indices
from .training import standardise_and_fit


class NoSignalWarning(UserWarning):
    """The features explain the labels no better than chance would."""


class OrdinalGP(ClassifierMixin, BaseEstimator):
    """Ordinal regression with a linear-kernel Gaussian process, tuned by its evidence.

    Parameters
    ----------
    order
        The classes from first stage to last. Numbers, an ordered pandas categorical and the classes
        CTL, MCI-s, MCI-c and AD need none.
    blocks
        A name for each feature. Features that share a name share a prior variance.

    Attributes
    ----------
    classes_ : the labels, sorted as scikit-learn's scorers expect; the columns of `predict_proba`
    order_ : the labels by stage
    coef_, coef_sd_ : the weight of each standardised feature, and its posterior SD
    intercept_, thresholds_ : the bias, and the rising edges between stages on the latent scale
    prior_variance_ : the prior variance of each feature's weight
    log_evidence_ : the Laplace approximation to the log marginal likelihood
    has_signal_ : whether the evidence beats a model without features by more than chance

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
        """Standardise X (n, d), tune the thresholds and prior, and fit. `order` overrides the parameter."""
        if order is None:
            order = self.order
        if order is None and getattr(dtype := getattr(y, "dtype", None), "ordered", False):
            order = list(dtype.categories)  # type: ignore[union-attr]
        features, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._stage_of_class = _stages(self.classes_, order)
        self.order_ = self.classes_[np.argsort(self._stage_of_class)]

        self._mean, self._inv_scale, posterior = standardise_and_fit(
            features, self._stage_of_class[codes], len(self.classes_), self._block_numbers()
        )
        self._posterior = posterior
        self.coef_, self.coef_sd_, self.intercept_ = posterior.coef, posterior.coef_sd, posterior.weights[-1]
        self.thresholds_, self.prior_variance_ = posterior.thresholds, posterior.prior_variance[:-1]
        self.log_evidence_, self.has_signal_ = posterior.log_evidence, posterior.has_signal
        if not self.has_signal_:
            warnings.warn(f"No signal. {NoSignalWarning.__doc__}", NoSignalWarning, stacklevel=2)
        return self

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the score (higher is a later stage) and its posterior SD, each (n,)."""
        mean, variance = self._latent(X)
        return mean, np.sqrt(variance)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return probabilities under equal class priors, (n, R), with columns as `classes_`."""
        mean, variance = self._latent(X)
        return self._posterior.probabilities(mean, variance)[:, self._stage_of_class]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class under equal class priors."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, whose classes have no order
        return tags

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


def _stages(classes: NDArray[Any], order: Sequence[Any] | None) -> Indices:
    """Return the stage of each of the sorted classes."""
    labels = classes.tolist()
    text = any(isinstance(label, str | bytes) for label in labels)
    if len(labels) < 2:
        raise InputError(f"y has only one class, {labels[0]!r}. Two or more are needed.")
    if order is None and not text and len(labels) > 10 and any(label % 1 for label in labels):
        raise InputError("Unknown label type: y looks continuous. Bin it into classes, or pass order=[...].")
    check_limit(len(labels), CLASSES, "classes", "y", "If it is continuous, bin it into stages first.")
    if order is None and not text:
        return np.arange(len(labels))
    if order is None and not set(labels) <= set(PAPER_CLASSES):
        raise InputError(
            f"The order of the labels {listing(labels)} is not known. Pass order=[...], first stage first."
        )
    ranked = list(PAPER_CLASSES if order is None else order)
    if len(set(ranked)) < len(ranked):
        raise InputError(f"order names a class twice: {listing(ranked)}.")
    if unknown := [label for label in labels if label not in ranked]:
        raise InputError(f"y has {listing(unknown)}, which order ({listing(ranked)}) does not list.")
    return np.argsort(np.argsort([ranked.index(label) for label in labels]))
