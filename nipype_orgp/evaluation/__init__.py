"""How well a model stages people that it has not seen: folds, metrics, intervals, baselines and tests."""

from importlib import import_module
from typing import TYPE_CHECKING

from .terminal import summary

# Loaded on first use: printing a summary needs no numerics, and a fit needs only `training_rows`.
_HOMES = {"Results": "study", "evaluate": "study", "training_rows": "sheet"}
__all__ = ["Results", "evaluate", "summary", "training_rows"]

if TYPE_CHECKING:
    from .sheet import training_rows
    from .study import Results, evaluate


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
