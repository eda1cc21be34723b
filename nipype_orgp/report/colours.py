"""The colours of classes, the same in every figure and page. A name always stands beside its colour."""

from collections.abc import Sequence

import numpy as np

from .. import maps

INK = "#1c2733"
MUTED = "#5b6876"
ACCENT = "#24578f"
UNTRAINED = "#8a94a0"
_RAMP = np.array([(46, 98, 163), (42, 157, 160), (226, 164, 44), (190, 62, 48)])


def _css(rgb: np.ndarray) -> str:
    return "#" + bytes(np.rint(rgb).astype(np.uint8)).hex()


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """Run from blue for the first class to red for the last."""
    at = np.linspace(0, len(_RAMP) - 1, len(classes))
    rgb = np.column_stack([np.interp(at, np.arange(len(_RAMP)), channel) for channel in _RAMP.T])
    return {name: _css(colour) for name, colour in zip(classes, rgb, strict=True)}


def brain_scale() -> list[str]:
    """Even stops of the brain maps' scale, from its negative end to its positive one."""
    return [_css(colour) for colour in maps.colours(np.linspace(-1, 1, 11), 1)]
