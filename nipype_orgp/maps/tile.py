"""One view of the brain, as the region and the brightness of each pixel: all that colouring needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: In place of a parcel's index: tissue that is no region, such as the medial wall; and the page.
TISSUE, PAGE = -1, -2
#: Regions are found on a grid this many times finer than the pixels, for borders without stairs.
FINE = 2
_LINE_BRIGHTNESS = 0.2


class Parcel(NamedTuple):
    """One side of one region of an atlas."""

    name: str
    side: str  # "L", "R", or "" on the midline


@dataclass(frozen=True, eq=False)
class Tile:
    parcels: Sequence[Parcel]
    index: NDArray[np.int16]  # (height, width), into `parcels`, or TISSUE or PAGE
    light: NDArray[np.uint8]  # (height, width), borders included


def outline(light: NDArray, fine: NDArray, line: int) -> NDArray[np.uint8]:
    """Darken `light`, from 0 to 1, along the borders in `fine`, with a line `line` fine pixels wide."""
    edge = np.zeros(fine.shape, bool)
    edge[1:] = fine[1:] != fine[:-1]
    edge[:, 1:] |= fine[:, 1:] != fine[:, :-1]
    # A round pen, so that diagonals are no thicker than the rest.
    pen = np.argwhere(np.ones((line, line), bool))
    pen = pen[np.hypot(*(pen - pen.mean()).T) < max(line / 2 - 0.1, 0.8)] - line // 2
    ink = np.zeros(fine.size, bool)
    ink[np.clip(np.flatnonzero(edge)[:, None] + pen @ (fine.shape[1], 1), 0, fine.size - 1)] = True
    cover = ink.view(np.uint8).reshape(fine.shape)
    cover = np.sum([cover[i::FINE, j::FINE] for i in range(FINE) for j in range(FINE)], 0, dtype=np.uint8)
    return (light * (255 - np.float32(255 * (1 - _LINE_BRIGHTNESS) / FINE**2) * cover)).astype(np.uint8)
