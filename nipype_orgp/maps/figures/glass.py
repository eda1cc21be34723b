"""The glass brain: the strongest value along each line of sight, under Nilearn's outlines of the brain.

It looks like `nilearn.plotting.plot_glass_brain`, which takes several times as long: it masks and copies the
volume again and again, and makes an artist of each of the outlines' thousands of strokes.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path as Shape
from matplotlib.transforms import Affine2D, Bbox
from nilearn.image import reorder_img
from nilearn.plotting.displays import GlassBrainAxes
from numpy.typing import NDArray

from ..placement import Placement
from ..weights import Weights
from .canvas import HEADER, MARGIN, TITLES, UNITS, WIDTH, Canvas, Header
from .legend import SCALE_HEIGHT, ColourBar, colour_scale

_HEIGHT = 1.75  # inches
#: The axis of sight of each view: from the left, from behind, from the right and from above.
_VIEWS = {"l": 0, "y": 1, "r": 0, "z": 2}


def draw_glass_brain(
    weights: Weights, placement: Placement, images: Mapping[tuple[str, str], nib.Nifti1Image]
) -> Figure:
    """Draw a row for each of `images`, which are keyed by kind and cortical measure, and a scale per kind."""
    kinds = list(dict.fromkeys(kind for kind, _ in images))
    row = HEADER + _HEIGHT
    canvas = Canvas(WIDTH, HEADER + len(images) * row + len(kinds) * SCALE_HEIGHT)
    Header("Glass brain", [weights]).draw(canvas)
    top = HEADER
    for kind in kinds:
        limit = placement.limit(weights.values(kind).to_dict(), has_signal=weights.has_signal)
        scale = colour_scale(-limit, limit)
        for (image_kind, measure), image in images.items():
            if image_kind != kind:
                continue
            shown = []
            if measure in placement.panels and placement.drawn_on.volume:
                shown.append(placement.title(measure))
            if placement.deep:
                shown.append("subcortical volumes")
            canvas.text(MARGIN, top + HEADER / 2, f"{TITLES[kind]}: {' and '.join(shown).lower()}", size=8)
            _draw_row(canvas, reorder_img(image, resample="nearest", copy_header=True), scale, top + HEADER)
            top += row
        ColourBar(scale, UNITS[kind]).draw(canvas, WIDTH / 2, top + 0.05)
        top += SCALE_HEIGHT
    return canvas.figure


def _draw_row(canvas: Canvas, image: nib.Nifti1Image, scale: ScalarMappable, top: float) -> None:
    """Draw the four views of an image whose axes run right, forward and up."""
    slots = np.array([_outline(view).bounds.width for view in _VIEWS])
    slots *= (WIDTH - 2 * MARGIN) / slots.sum()
    for view, centre, slot in zip(_VIEWS, MARGIN + slots.cumsum() - slots / 2, slots, strict=True):
        bounds, strokes = _outline(view)
        zoom = min(slot / bounds.width, _HEIGHT / bounds.height)
        to_inches = Affine2D().translate(*-(bounds.p0 + bounds.p1) / 2)
        to_inches.scale(-zoom if view == "l" else zoom, -zoom).translate(centre, top + _HEIGHT / 2)

        values, extent = strongest_values(image, view)
        colours = scale.to_rgba(np.rot90(np.where(values == 0, np.nan, values)), bytes=True)
        box = Bbox.from_extents(*np.sort(to_inches.transform(extent.get_points()), axis=0).ravel())
        canvas.pixels(box, colours[:, ::-1] if view == "l" else colours)
        for (colour, width), shapes in strokes.items():
            shape = shapes.transformed(to_inches)
            canvas.shape(shape, fill=False, edgecolor=colour, linewidth=width, alpha=0.7)
        if view in "yz":
            y = top + _HEIGHT / 2 - 0.45 * zoom * bounds.height
            canvas.text(centre - 0.4 * zoom * bounds.width, y, "L", va="top", color="black")
            canvas.text(centre + 0.4 * zoom * bounds.width, y, "R", va="top", ha="right", color="black")


def strongest_values(image: nib.Nifti1Image, view: str) -> tuple[NDArray, Bbox]:
    """Return the value that is farthest from 0 along each line of sight, and the box that they fill, in mm.

    A view from the side shows its own hemisphere alone.
    """
    data, axis = np.asarray(image.dataobj), _VIEWS[view]
    midline = max(0, int(-image.affine[0, 3] / image.affine[0, 0]))
    seen = {"l": data[:midline], "r": data[midline:]}.get(view, data)
    lowest: NDArray = np.fmin.reduce(seen, axis, initial=0)
    highest: NDArray = np.fmax.reduce(seen, axis, initial=0)
    corners = nib.affines.apply_affine(image.affine, [(0, 0, 0), np.subtract(data.shape, 1)])
    return np.where(highest > -lowest, highest, lowest), Bbox(np.delete(corners, axis, axis=1))


class _Outline(NamedTuple):
    """Nilearn's drawing of one view, in mm."""

    bounds: Bbox
    #: All the strokes of each colour and line width, as one shape.
    strokes: dict[tuple[object, float], Shape]


class _Recorder(Axes):
    """Axes that collect the strokes that are drawn on them, by colour and line width."""

    def __init__(self) -> None:
        super().__init__(Figure(), (0, 0, 1, 1), facecolor="white")
        self.strokes: dict[tuple[object, float], list[Shape]] = defaultdict(list)

    def add_patch(self, p: Patch) -> Patch:
        in_mm = p.get_path().transformed(p.get_data_transform() - self.transData)
        self.strokes[p.get_edgecolor(), p.get_linewidth()].append(in_mm)
        return p


@cache
def _outline(view: str) -> _Outline:
    if view == "r":
        return _outline("l")
    axes = _Recorder()
    left, right, bottom, top = GlassBrainAxes(axes, view, None).get_object_bounds()
    strokes = {style: Shape.make_compound_path(*shapes) for style, shapes in axes.strokes.items()}
    return _Outline(Bbox.from_extents(left, bottom, right, top), strokes)
