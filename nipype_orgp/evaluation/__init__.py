"""How well a model stages people that it has not seen: folds, metrics, intervals, baselines and tests."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names
from .terminal import summary

# Loaded on first use: printing a summary needs no numerics, and a fit needs only `training_rows`.
_HOMES = {"Results": "study", "evaluate": "study", "training_rows": "sheet"}
__all__ = ["Results", "evaluate", "summary", "training_rows"]

if TYPE_CHECKING:
    from .sheet import training_rows
    from .study import Results, evaluate

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
