"""What gets drawn: a model's weights with what a reader must know about them, or a user's own values."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..output import PathLike
from .parcels import Values

if TYPE_CHECKING:
    from ..model import Model

Source: TypeAlias = "Model | PathLike | Values | Weights"
#: Each kind of map, and its column of weights.tsv.
KINDS = {"weights": "weight", "pattern": "pattern"}


@dataclass(frozen=True, eq=False)
class Weights:
    #: By feature: `weight`; from a model, `weight_sd`, `pattern` and `block`; with folds, two columns more.
    table: pd.DataFrame
    classes: tuple[str, ...] = ()  # none for a user's own values
    simulated: bool = False
    has_signal: bool = True
    dkt: bool = False
    folds: pd.DataFrame | None = None  # a row per fold and a column per feature

    def values(self, kind: str) -> "pd.Series[float]":
        if kind not in KINDS:
            raise InputError(f"There is no kind of map called {kind!r}. Choose 'weights' or 'pattern'.")
        return self.table[KINDS[kind] if self.classes else "weight"]


def as_weights(source: Source, fold_weights: PathLike | pd.DataFrame | None = None) -> Weights:
    """Take a model, the path of its file, or a number per region name."""
    if isinstance(source, Weights):
        return source
    if isinstance(source, str | os.PathLike):
        from ..model import load_model

        source = load_model(source)
    if hasattr(source, "items"):
        return _own_values(source)
    if not hasattr(source, "weights"):
        raise InputError(
            f"Cannot draw a {type(source).__name__}. Give a model, its file, or a dict of regions."
        )
    table = source.weights().set_index("feature")[["weight", "weight_sd", "pattern", "block"]]
    folds = None if fold_weights is None else _read_folds(fold_weights, list(table.index))
    if folds is not None:
        table = table.assign(
            fold_sd=folds.std(), sign_stability=(np.sign(folds) == np.sign(table["weight"])).mean()
        )
    dkt = "DKT" in str(source.provenance.get("atlas"))
    return Weights(table, tuple(source.classes), source.simulated, source.has_signal, dkt, folds)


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
    return Weights(column.to_frame("weight"))


def _read_folds(source: PathLike | pd.DataFrame, features: list[str]) -> pd.DataFrame | None:
    """Return the weights of each fold, or None for a single fit, which says nothing about stability."""
    from ..tables import as_table, read_table

    table = as_table(source, "fold_weights") if isinstance(source, pd.DataFrame) else read_table(source)
    columns = [name for name in table.cells.columns if name not in ("repeat", "fold")]
    if different := sorted(set(columns) ^ set(features)):
        raise InputError(
            f"{table.path} and the model differ in these features: {listing(different)}. "
            "Give the fold_weights.tsv from evaluating the same study with the same options."
        )
    folds = pd.DataFrame({name: table.numbers(name) for name in features})
    return folds if len(folds) > 1 else None
