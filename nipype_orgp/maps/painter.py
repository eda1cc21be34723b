"""The same brain picture for many people, at a few milliseconds each."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .palette import colours
from .picture import Picture
from .placement import Placement

# A byte per pixel compresses several times faster than RGB. Its 256 colours go to 19 steps of the scale
# and to grey, at 12 and 28 brightnesses; most of these are in the range of the sulcal shading.
_STEPS = 19
_SHADES = np.r_[0.2, 0.35, 0.5, 0.62, np.linspace(0.74, 1, 8)]
_GREYS = np.linspace(0.12, 1, 256 - _STEPS * len(_SHADES))
_COLOURS = colours(np.linspace(-1, 1, _STEPS), 1)[:, None] * _SHADES[:, None]
_PALETTE = (
    np.vstack([_COLOURS.reshape(-1, 3), np.outer(_GREYS, [255] * 3)]).round().astype(np.uint8).tobytes()
)


class BrainPainter:
    """Render the views once for a model's features; then `png` colours them for one person."""

    def __init__(self, placement: Placement, width: int = 1200) -> None:
        picture = Picture(placement, width, text_height=width // 28)
        self._features = picture.features
        self.size = (width, len(picture.owner))
        self._owner = picture.owner.astype(np.intp)

        page = Image.fromarray(picture.light)
        pen, font = ImageDraw.Draw(page), ImageFont.load_default(max(8, width // 40))
        for text, x, y, strong in picture.labels:
            if "=" not in text:  # slice coordinates are too small to read on a page
                pen.text((x, y), text, fill=30 if strong else 90, font=font, anchor="mm")
        shade, grey = (
            np.abs(np.arange(256)[:, None] / 255 - levels).argmin(1).astype(np.uint8)[np.asarray(page)]
            for levels in (_SHADES, _GREYS)
        )
        self._shade = np.where(self._owner < len(self._features), shade, grey)

    def png(self, values: Mapping[str, float], limit: float) -> bytes:
        """Draw a value for each feature, on a scale from -limit to limit."""
        drawn = np.array([values[feature] for feature in self._features], float)
        steps = np.round((np.clip(drawn / limit, -1, 1) + 1) * (_STEPS // 2))
        first = (np.append(steps, [_STEPS]) * len(_SHADES)).astype(np.uint8)
        image = Image.fromarray(first.take(self._owner) + self._shade)
        image.putpalette(_PALETTE)
        buffer = BytesIO()
        image.save(buffer, "png", compress_level=2)
        return buffer.getvalue()
