"""Stage people on an ordered continuum from FreeSurfer results, with an ordinal Gaussian process."""

from importlib import import_module

__version__ = "0.1.0"

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "InputError": "errors",
    "OrdinalGP": "gp.estimator",
    "load_model": "model",
    "plot_weights": "maps",
    "read_features": "freesurfer",
}
__all__ = ["InputError", "OrdinalGP", "load_model", "plot_weights", "read_features"]

TYPE_CHECKING = False  # spares the command line the import of `typing`
if TYPE_CHECKING:
    from .errors import InputError
    from .freesurfer import read_features
    from .gp.estimator import OrdinalGP
    from .maps import plot_weights
    from .model import load_model


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
