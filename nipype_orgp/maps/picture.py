"""Lay the views and slices out on one picture, which any set of values can then colour."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .palette import ABSENT
from .placement import USUAL, Owners, Placement
from .slices import SAGITTAL, plan_cuts, render_cut
from .tile import FINE, PAGE, Tile, outline
from .views import VIEWS, render_views

_DOT_SPACING = 14


class Label(NamedTuple):
    """Text centred on a pixel; `strong` for headings, L and R."""

    text: str
    x: float
    y: float
    strong: bool = False


class Picture:
    """Surface views for each cortical measure, above slices if any is deep.

    A pixel's colour is its feature's, or white if it has none, times its `light`. Every grey is thus
    fixed here: the medial wall, the anatomy, and the hatching of regions that no feature names.
    """

    def __init__(self, placement: Placement, width: int, text_height: int) -> None:
        self._placement, self.features = placement, placement.drawn
        self.labels: list[Label] = []
        self.has_absent = False
        #: Empty space around the first ventral views: its centre's x, and its top above and below them.
        self.pockets: tuple[float, float, float] | None = None
        self._width, self._text = width, text_height
        self._tiles: list[tuple[Tile, Owners, int, int]] = []
        height = 0
        for measure, owners in placement.panels.items():
            if list(placement.panels) != [USUAL]:
                height = self._add_heading(placement.title(measure), height)
            height = self._add_surfaces(owners, height)
        if placement.deep:
            if len(placement.panels) > 1:
                height = self._add_heading("Subcortical volumes", height)
            height = self._add_slices(height)

        #: Per pixel, an index into `features`; one past their end for none.
        self.owner = np.full((height, width), len(self.features), np.int16)
        self.light = np.full((height, width), 255, np.uint8)
        for tile in self._tiles:
            self._paste(*tile)

    def rgba(self, colours: ArrayLike) -> NDArray[np.uint8]:
        """Colour the picture with RGB, 0 to 255, for each of `features`; shape (height, width, 4)."""
        table = np.full((len(self.features) + 1, 256, 4), 255, np.uint8)
        base = np.vstack([colours, [255, 255, 255]])
        table[..., :3] = np.round(base[:, None] * np.linspace(0, 1, 256)[:, None])
        # Four bytes at a time: one look-up per pixel.
        pixels = table.view(np.uint32).take(self.owner.astype(np.int32) << 8 | self.light)
        return pixels[..., None].view(np.uint8)

    def outline(self, features: Collection[str]) -> None:
        """Draw a heavy line round each of these features, and dot it: neighbours share their lines."""
        kept = np.array([k + 1 if name in features else 0 for k, name in enumerate([*self.features, None])])
        regions = kept.astype(np.int16).take(self.owner)
        light = self.light / np.float32(255) * np.where(regions > 0, stipple(regions.shape), np.float32(1))
        self.light = outline(light, regions.repeat(FINE, 0).repeat(FINE, 1), self._width // 260)

    def _add_heading(self, text: str, top: int) -> int:
        self.labels.append(Label(text, self._width / 2, top + 0.75 * self._text, strong=True))
        return top + self._text * 5 // 4

    def _add_surfaces(self, owners: Owners, start: int) -> int:
        """A row per hemisphere; the ventral views meet at the midline, as one brain seen from below."""
        gutter, gap = self._text, self._width // 200
        width = (self._width - gutter - 2 * gap) // 3
        left, right = (render_views(one, width, 2 + width // 500) for one in self._placement.hemispheres)
        middle = start + self._text + left[0].index.shape[0] + gap // 2
        for column, view in enumerate(VIEWS):
            x = gutter + column * (width + gap)
            apart = 0 if view == "ventral" else gap // 2
            top = middle - apart - left[column].index.shape[0]
            self._tiles += [(left[column], owners, x, top), (right[column], owners, x, middle + apart)]
            self.labels.append(Label(view.capitalize(), x + width / 2, top - self._text / 2))
        for side, reach in (("L", -left[0].index.shape[0]), ("R", right[0].index.shape[0])):
            self.labels.append(Label(side, 0.4 * gutter, middle + reach / 2, strong=True))
        self.pockets = self.pockets or (x + width / 2, start + self._text, middle + right[-1].index.shape[0])
        return middle + gap + max(tile.index.shape[0] for tile in right)

    def _add_slices(self, top: int) -> int:
        """One row under the surfaces; with the picture to themselves, two rows of larger slices."""
        segmentation, alone = self._placement.segmentation, not self._placement.panels
        cuts = plan_cuts(segmentation, roomy=alone)
        split = (len(cuts) + 1) // 2 if alone and len(cuts) > 3 else len(cuts)
        rows = [row for row in (cuts[:split], cuts[split:]) if row]
        widest = max(sum(cut.size[0] for cut in row) for row in rows)
        scale = self._width / max(widest, 2.6 * max(cut.size[1] for cut in cuts))
        for row in rows:
            tiles = [render_cut(segmentation, cut, scale, 2 + int(scale > 4)) for cut in row]
            heights, widths = np.array([tile.index.shape for tile in tiles]).T
            space = (self._width - widths.sum()) // len(row)
            x = space // 2
            base = top + heights.max() + self._text * 2 // 5
            for cut, tile, height, width in zip(row, tiles, heights, widths, strict=True):
                self._tiles.append((tile, self._placement.deep, x, top + (heights.max() - height) // 2))
                self.labels.append(Label(cut.title, x + width / 2, base))
                ends = "PA" if cut.axis == SAGITTAL else "LR"
                for end, share in zip(ends, (0.22, 0.78), strict=True):
                    self.labels.append(Label(end, x + share * width, base, strong=True))
                x += width + space
            top = int(base + self._text // 2)
        return top

    def _paste(self, tile: Tile, owners: Owners, left: int, top: int) -> None:
        none = len(self.features)
        rank = {feature: index for index, feature in enumerate(self.features)}
        ranks = [rank[owners[one]] if one in owners else none for one in tile.parcels]
        owner = np.array(ranks + [none] * -PAGE, np.int16).take(tile.index)
        box = np.s_[top : top + owner.shape[0], left : left + owner.shape[1]]
        self.owner[box] = owner
        self.light[box] = tile.light
        absent = (owner == none) & (tile.index >= 0)
        if absent.any():
            y, x = np.nonzero(absent)
            self.light[box][absent] = tile.light[absent] * hatching(x + y, self._width)
            self.has_absent = True


def stipple(shape: tuple[int, ...]) -> NDArray[np.floating]:
    """Return the brightness of a grid of dark dots, for a picture at 300 dpi."""
    steps = np.arange(_DOT_SPACING, dtype=np.float32) - _DOT_SPACING // 2
    cell = np.clip(np.hypot(steps, steps[:, None]) - 1.3, 0.2, 1)
    return cell[np.ix_(*(np.arange(size) % _DOT_SPACING for size in shape))]


def hatching(diagonal: NDArray, width: int) -> NDArray[np.float32]:
    """Return the brightness of a region outside the model at each x + y, in a picture `width` wide."""
    period = max(5, width // 170)
    stripe = np.clip(period / 8 + 0.5 - np.abs(np.arange(period) - period // 2), 0, 1)
    return ((ABSENT[0] + 30 - 80 * stripe) / 255).astype(np.float32)[diagonal % period]
