"""What a scikit-learn classifier of ordered classes does with its labels."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from ..errors import ClassOrderWarning, InputError, listing
from ..limits import CLASSES, check_limit
from ..options import PAPER_CLASSES
from .likelihood import Array, Indices
from .order_check import better_order


class OrdinalClassifier(ClassifierMixin, BaseEstimator):
    """The handling of labels for a classifier of ordered classes.

    A subclass stores `order`, calls `_encode_labels` and `_check_order` in `fit`, and defines `_stage_proba`.
    """

    order: Sequence[Any] | None

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability under equal class priors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`, which is sorted, and not `order_`.
        """
        check_is_fitted(self)
        return self._stage_proba(X)[:, self._stage_of_class]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class under equal class priors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`. Labels may be fractions, such as a CDR of 0.5.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, as in `fit`.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        float
            The share of rows whose class is predicted exactly.
        """
        predicted = self.predict(X)
        if predicted.dtype.kind == "f":  # scikit-learn takes fractions for a regression target
            true = column_or_1d(y, dtype=predicted.dtype)
            assert_all_finite(true, input_name="y")
            labels = np.union1d(true, predicted)
            y, predicted = labels.searchsorted(true), labels.searchsorted(predicted)
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, whose classes have no order
        return tags

    def _stage_proba(self, X: ArrayLike) -> Array:
        """Return the probabilities with a column per stage, first stage first."""
        raise NotImplementedError

    def _encode_labels(self, y: ArrayLike, order: Sequence[Any] | None = None) -> Indices:
        """Set `classes_` and `order_` from labels with no missing value, and return each row's stage.

        `_stage_names` is `order_`, but with the names from `order` where scikit-learn renumbered the labels.
        """
        if order is None:
            order = self.order
        if order is None and getattr(dtype := getattr(y, "dtype", None), "ordered", False):
            order = list(dtype.categories)  # type: ignore[union-attr]
        self.classes_, codes = np.unique(y if is_integers(y) else column_or_1d(y), return_inverse=True)
        names = _original_labels(self.classes_.tolist(), order)
        self._stage_of_class = _stages(names, order)
        by_stage = np.argsort(self._stage_of_class)
        self.order_, self._stage_names = self.classes_[by_stage], [names[index] for index in by_stage]
        return self._stage_of_class[codes]

    def _check_order(self, X: Array, stages: Indices, inv_scale: Array | float = 1.0) -> None:
        """Warn if the features contradict the order. The arguments are those of `better_order`."""
        if (better := better_order(X, stages, inv_scale)) is None:
            return
        names = self._stage_names
        message = (
            f"The features contradict the class order {names}: they fit {[names[stage] for stage in better]} "
            "or its reverse far better. Check order=[...]."
        )
        if names != self.order_.tolist():
            message += (
                f" y holds numbers, which were read as scikit-learn numbers labels: {self.order_.tolist()} "
                "for that order. If they are stages already, leave order out."
            )
        elif self.classes_.dtype.kind in "iu":
            message += (
                " cross_val_predict and ensembles number text labels alphabetically: "
                "there, always pass order with the labels' names."
            )
        warnings.warn(message, ClassOrderWarning, stacklevel=3)


def is_integers(y: object) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind == "i"


def _original_labels(labels: list[Any], order: Sequence[Any] | None) -> list[Any]:
    """Undo scikit-learn's `LabelEncoder`, if the sorted `labels` are its codes for the classes of `order`."""
    if order is None or set(labels) <= set(order):
        return labels
    if not all(type(label) is int and 0 <= label < len(order) for label in labels):
        return labels
    # Only the highest code shows that the encoder saw every class of `order`.
    if labels[-1] < len(order) - 1:
        raise InputError(
            f"y holds the numbers {listing(labels)}, and order names {len(order)} classes "
            f"({listing(order)}), so it is not clear which is which. scikit-learn renumbers labels in "
            "cross_val_predict and in ensembles: list in order only the classes that occur or, if a class is "
            "too rare to be in every sample, give y as stage numbers and leave order out."
        )
    names = np.sort(order).tolist()
    return [names[label] for label in labels]


def _stages(labels: list[Any], order: Sequence[Any] | None) -> Indices:
    """Return the stage of each of the sorted labels."""
    text = any(isinstance(label, str | bytes) for label in labels)
    if len(labels) < 2:
        raise InputError(f"y has only one class, {labels[0]!r}. Two or more are needed.")
    if order is None and not text and len(labels) > 10 and any(label % 1 for label in labels):
        raise InputError("Unknown label type: y looks continuous. Bin it into classes, or pass order=[...].")
    check_limit(len(labels), CLASSES, "classes", "y", "If it is continuous, bin it into stages first.")
    if order is None and (not text or _rising_numbers(labels)):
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


def _rising_numbers(labels: list[Any]) -> bool:
    """Whether sorted text labels, such as '0', '0.5' and '1', are also sorted as numbers."""
    try:
        return bool((np.diff([float(label) for label in labels]) > 0).all())
    except ValueError:
        return False
