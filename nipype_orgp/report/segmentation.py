"""Pictures of a segmentation on the person's own T1."""

import io
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..atlases import Feature
from ..maps.palette import colours
from ..recon.preview import EDGES, HEIGHT, Preview
from ..recon.tissues import CORTEX, HIPPOCAMPUS, NUCLEI, VENTRICLES, WHITE, tissues

#: Okabe and Ito's colours, which colour-blind readers can tell apart. Later outlines are drawn over earlier.
OUTLINES = {
    CORTEX: ("cortex", "#d55e00"),
    NUCLEI: ("deep grey matter", "#cc79a7"),
    VENTRICLES: ("ventricles", "#56b4e9"),
    HIPPOCAMPUS: ("hippocampus", "#f0e442"),
}
LEGEND = dict(reversed(OUTLINES.values()))
_VISIBLE_MM2 = 100
_CORNERS = (("L", "R"), ("L", "R"), ("left side", ""), ("right side", ""))
# The whole cortex of a side is one label in aseg and SAMSEG, and a label for each region in aparc+aseg.
_CORTEX = {"left": [3, *range(1000, 2000)], "right": [42, *range(2000, 3000)]}


class OwnAnatomy(NamedTuple):
    """What a personal page shows of the person's own images."""

    labels: bytes
    contributions: bytes | None
    #: Where their colour scale ends.
    limit: float
    problem: str
    legend: Mapping[str, str] = LEGEND

    @classmethod
    def of(
        cls, preview: Preview | None, values: Iterable[tuple[Feature, float]], limit: float
    ) -> "OwnAnatomy | None":
        if preview is None:
            return None
        # One sliver, such as a temporal horn, would otherwise leave everything that can be seen near white.
        by_feature, (ids, areas) = dict(values), np.unique(preview.labels, return_counts=True)
        seen = np.abs(label_values(by_feature).take(ids[areas >= _VISIBLE_MM2], mode="clip"))
        limit = float(np.nanmax([limit / 8, *seen]))
        return cls(draw_labels(preview), draw_values(preview, by_feature, limit), limit, preview.problem)


def draw_labels(preview: Preview, scale: float = 2) -> bytes:
    """Return a WebP image of the T1's slices, with the outlines of the labels."""
    canvas, labels = _enlarged(preview, scale)
    kinds = tissues(labels)
    for kind, (_, colour) in OUTLINES.items():
        inside = kinds == kind
        border = _border(labels * inside if kind == NUCLEI else inside)
        if kind in (VENTRICLES, HIPPOCAMPUS):
            border |= _border(inside & ~border)  # twice as thick
        canvas[border] = ImageColor.getrgb(colour)
    return _captioned(canvas, scale)


def draw_values(preview: Preview, values: Mapping[Feature, float], limit: float) -> bytes | None:
    """Return the same slices with each region in its value's colour; None if no region is in them."""
    canvas, labels = _enlarged(preview, 2)
    painted = label_values(values).take(labels, mode="clip")
    known = ~np.isnan(painted)
    if not known.any():
        return None
    canvas //= 2  # so that the near-white of a small value is not taken for white matter
    canvas[known] = colours(painted[known], limit)
    canvas[known & _border(labels) & (tissues(labels) == WHITE)] //= 2
    return _captioned(canvas, 2)


def label_values(values: Mapping[Feature, float]) -> NDArray[np.float64]:
    """Return, by FreeSurfer's label id, the sum of the values of the features measured there; else NaN."""
    table = np.full(3001, np.nan)
    has_regions = any(feature.is_cortical for feature in values)
    for feature, value in values.items():
        for side in feature.sides if feature.atlas else ():
            ids = [one for one in side.anatomy.labels[side.hemisphere == "right" :][:1] if one < 3000]
            if side.region == "Cerebral-Cortex" and not has_regions:
                ids = _CORTEX[side.hemisphere]
            table[ids] = np.nan_to_num(table[ids]) + value
    return table


def _enlarged(preview: Preview, scale: float) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    size = round(EDGES[-1] * scale), round(HEIGHT * scale)
    t1 = Image.fromarray(preview.t1).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    labels = Image.fromarray(preview.labels.astype(np.int32)).resize(size, Image.Resampling.NEAREST)
    return np.array(t1), np.asarray(labels)


def _border(regions: np.ndarray) -> NDArray[np.bool_]:
    """Mark the pixels, other than 0, that have a different one beside them."""
    padded = np.pad(regions, 1)
    beside = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.logical_or.reduce([other != regions for other in beside]) & (regions != 0)


def _captioned(canvas: NDArray[np.uint8], scale: float) -> bytes:
    image = Image.fromarray(canvas)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(8 * scale)
    for (first, last), left, right in zip(_CORNERS, EDGES, EDGES[1:], strict=False):
        draw.text(((left + 5) * scale, 4 * scale), first, "#cccccc", font)
        draw.text(((right - 5) * scale, 4 * scale), last, "#cccccc", font, anchor="ra")
    image.save(content := io.BytesIO(), "WEBP", quality=round(42 * scale), method=2)
    return content.getvalue()
