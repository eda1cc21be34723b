"""What gets drawn: a model's weights with what a reader must know about them, or a user's own values."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from ..atlases import FRACTION, Feature
from ..errors import InputError, listing
from ..paths import MAP_KINDS, PathLike
from .placement import Placement
from .region_names import match_name

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from ..model import Model


class Values(Protocol):
    """A number per region's name: a mapping, or a pandas Series."""

    def items(self) -> Iterable[tuple[str, float]]: ...


Source: TypeAlias = "Model | BaseEstimator | PathLike | Values | Weights"
#: The family-wise p-value below which a feature is marked.
SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False)
class Weights:
    #: By feature: `weight`; from a model, `weight_sd`, `pattern` and `block`; and those from an evaluation.
    table: pd.DataFrame
    features: dict[str, Feature]
    classes: tuple[str, ...] = ()  # none for a user's own values
    simulated: bool = False
    has_signal: bool = True
    folds: pd.DataFrame | None = None  # a row per fold and a column per feature
    #: How each measure that allows for head size does so: as a "share" of its total, or by the "icv".
    head_size: dict[str, str] = field(default_factory=dict)
    #: What stands in for the shares in the pattern: the measurements over the "icv", or in "mm3".
    pattern_of: str = ""
    _placements: dict[str, Placement] = field(default_factory=dict)

    def values(self, kind: str) -> "pd.Series[float]":
        if kind not in MAP_KINDS:
            raise InputError(f"There is no kind of map called {kind!r}. Choose 'weights' or 'pattern'.")
        if self.classes and MAP_KINDS[kind] not in self.table:
            raise InputError("An OrdinalGP keeps no activation pattern. Fit a StagingClassifier to draw one.")
        return self.table[MAP_KINDS[kind] if self.classes else "weight"]

    def significant(self, kind: str) -> set[str]:
        """The features that an evaluation found related to the class. It tests the pattern alone."""
        if kind != "pattern" or "pattern_p" not in self.table:
            return set()
        return set(self.table.index[self.table["pattern_p"] < SIGNIFICANT])

    def title(self, name: str) -> str:
        """A user's own values keep their names, since they may be of anything."""
        return self.features[name].title if self.classes else name

    def placement(self, volume: PathLike | None = None, annot: Sequence[PathLike] | None = None) -> Placement:
        """Place the features; each of a user's atlases is read only once."""
        return self._placements.setdefault(
            repr((volume, annot)), Placement(self.features.values(), volume, annot)
        )


def as_weights(source: Source, fold_weights: PathLike | pd.DataFrame | None = None) -> Weights:
    """Take a model, the path of its file, a fitted estimator, or a number per region's name."""
    if isinstance(source, Weights):
        return source
    if isinstance(source, str | os.PathLike):
        from ..model import load_model

        source = load_model(source)
    model: Any = getattr(source, "model_", source)
    if hasattr(source, "items"):
        return _own_values(source)
    if hasattr(model, "coef_sd_") and hasattr(model, "feature_names_in_"):
        table = pd.DataFrame({"weight": model.coef_, "weight_sd": model.coef_sd_}, model.feature_names_in_)
        features = {name: match_name(name) for name in table.index}
        weights = Weights(table, features, tuple(map(str, model.order_)), has_signal=model.has_signal_)
    elif hasattr(model, "feature_types"):
        table = model.weights().set_index("feature")[["weight", "weight_sd", "pattern", "block"]]
        # A column that no packaged atlas knows may still name a region, as of a user's own annotation.
        features = {
            name: match_name(name) if one.of_scan and not one.measure else one
            for name, one in model.feature_types.items()
        }
        weights = Weights(table, features, model.classes, model.simulated, model.has_signal)
        weights = replace(weights, head_size=_head_size(model), pattern_of=model.pattern_of)
    else:
        raise InputError(
            f"Cannot draw this {type(source).__name__}. Give a model, its file, a dict of regions, or an "
            "estimator of this package that was fitted on a DataFrame with named columns."
        )
    if fold_weights is None or (folds := _read_folds(fold_weights, list(table.index))) is None:
        return weights
    stability = (np.sign(folds) == np.sign(table["weight"])).mean()
    return replace(weights, table=table.assign(fold_sd=folds.std(), sign_stability=stability), folds=folds)


def _head_size(model: "Model") -> dict[str, str]:
    layout = model.layout
    divided = (
        one
        for j, one in enumerate(layout.features)
        if j in layout.areas or (one.is_standard and one.unit == FRACTION)
    )
    shares = (layout.features[columns[0]] for columns, _ in layout.shares)
    return {one.measure: "icv" for one in divided} | {one.measure: "share" for one in shares}


def _own_values(values: Values) -> Weights:
    """A missing value (NaN or None) leaves its region out, as if it were not listed."""
    numbers: dict[str, float] = {}
    for name, value in values.items():
        try:
            number = np.nan if value is None or value is pd.NA else float(value)
        except (TypeError, ValueError):
            number = np.inf
        if np.isinf(number):
            raise InputError(f"The value for {name} is not a finite number. Give one number per region.")
        if str(name) in numbers:
            raise InputError(f"{name} is listed twice. Give one number per region.")
        numbers[str(name)] = number
    column = pd.Series(numbers, dtype=float).dropna()
    if column.empty:
        raise InputError("There are no values to draw. Give a number for at least one region.")
    return Weights(column.to_frame("weight"), {name: match_name(name) for name in column.index})


def _read_folds(source: PathLike | pd.DataFrame, features: list[str]) -> pd.DataFrame | None:
    """Return the weights of each fold, or None for a single fit, which says nothing about stability."""
    from ..tables import as_table, read_table

    table = as_table(source, "fold_weights") if isinstance(source, pd.DataFrame) else read_table(source)
    table.expect(numbers=table.columns)
    columns = [name for name in table.columns if name not in ("repeat", "fold")]
    if different := sorted(set(columns) ^ set(features)):
        raise InputError(
            f"{table.path} and the model differ in these features: {listing(different)}. "
            "Give the fold_weights.tsv from evaluating the same study with the same options."
        )
    folds = pd.DataFrame({name: table.numbers(name) for name in features})
    return folds if len(folds) > 1 else None
