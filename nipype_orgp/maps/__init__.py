"""Values per region on the brain: as GIFTI and NIfTI files, as figures, and as quick pictures."""

from importlib import import_module
from typing import TYPE_CHECKING

FORMATS = ("png", "pdf", "svg")

# Loaded on first use: Matplotlib takes a second to import, and Nilearn's plotting three.
_HOMES = {
    "ABSENT": "palette",
    "BrainPainter": "painter",
    "MEANING": "captions",
    "WALL": "palette",
    "colours": "palette",
    "load_hemisphere": "surface",
    "plot_ranking": "ranking",
    "plot_volume": "cuts",
    "plot_weights": "figure",
    "scale_limit": "atlas",
    "unshown": "atlas",
}
__all__ = [
    "ABSENT",
    "FORMATS",
    "MEANING",
    "WALL",
    "BrainPainter",
    "colours",
    "load_hemisphere",
    "plot_ranking",
    "plot_volume",
    "plot_weights",
    "scale_limit",
    "unshown",
]

if TYPE_CHECKING:
    from .atlas import scale_limit, unshown
    from .captions import MEANING
    from .cuts import plot_volume
    from .figure import plot_weights
    from .painter import BrainPainter
    from .palette import ABSENT, WALL, colours
    from .ranking import plot_ranking
    from .surface import load_hemisphere


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
