"""Values per region on the brain: as GIFTI and NIfTI files, as figures, and as quick pictures."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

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

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
