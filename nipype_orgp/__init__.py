"""Stage people on an ordered continuum from FreeSurfer results, with an ordinal Gaussian process."""

from typing import TYPE_CHECKING

from .lazy import lazy_names

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "OrdinalGP": "gp.estimator",
    "load_model": "model",
    "plot_weights": "maps",
    "read_features": "freesurfer",
}
__all__ = ["InputError", "OrdinalGP", "load_model", "plot_weights", "read_features"]

if TYPE_CHECKING:
    from .errors import InputError
    from .freesurfer import read_features
    from .gp.estimator import OrdinalGP
    from .maps import plot_weights
    from .model import load_model

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
