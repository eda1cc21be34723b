"""How well a model stages people that it has not seen: folds, metrics, intervals, baselines and tests."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names
from .terminal import summary

# Loaded on first use: printing a summary needs no numerics, and a fit needs only `training_rows`.
_HOMES = {"Results": "runner", "evaluate": "runner", "training_rows": "selection"}
__all__ = ["Results", "evaluate", "summary", "training_rows"]

if TYPE_CHECKING:
    from .runner import Results, evaluate
    from .selection import training_rows

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
