"""The brain figure: surface views, deep slices and their one colour scale."""

from collections.abc import Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from ..errors import InputError, listing
from ..freesurfer.regions import feature_title
from ..output import PathLike
from .atlas import Atlas, scale_limit
from .palette import INK, MUTED, WALL, colours
from .picture import Picture, hatching
from .ranking import draw_bars
from .sheet import (
    DPI,
    HEADER,
    MARGIN,
    TITLES,
    UNITS,
    WIDTH,
    Sheet,
    number,
    shorten,
    symmetric_ticks,
    text_width,
)
from .weights import Source, Weights, as_weights

COLORMAP = ListedColormap(colours(np.linspace(-1, 1, 255), 1) / 255, "orgp")
_PIXELS = round((WIDTH - 2 * MARGIN) * DPI)
_SCALE_HEIGHT, _NOTE_HEIGHT = 0.47, 0.15


def plot_weights(
    source: Source,
    *,
    kind: str = "weights",
    title: str | None = None,
    label: str | None = None,
    limit: float | None = None,
    volume: PathLike | None = None,
    annot: Sequence[PathLike] | None = None,
) -> Figure:
    """Draw a model's weights, or any value per region, on the brain. Needs no display and no network.

    source: a model, the path of its file, or a mapping such as {"entorhinal": -1, "Left-Amygdala": 0.4}.
    kind: for a model, "weights" or "pattern".
    title, label: the text above the figure, and that of the colour scale.
    limit: the scale runs from -limit to limit; by default, to the largest value drawn.
    volume, annot: your own aparc+aseg, and (lh, rh) annotations, in place of the packaged atlases.

    Names that the atlas lacks are listed under the scale. If it has none of them, the figure is a bar chart.
    """
    return draw_map(as_weights(source), Atlas(volume, annot), kind, title=title, label=label, limit=limit)


def draw_map(
    weights: Weights,
    atlas: Atlas,
    kind: str,
    *,
    title: str | None = None,
    label: str | None = None,
    limit: float | None = None,
) -> Figure:
    values = weights.values(kind)
    if limit is not None and not 0 < limit < np.inf:
        raise InputError(f"The limit of the colour scale must be a positive number, not {limit}.")
    if title is None:
        title = TITLES[kind] if weights.classes else ""
    if label is None:
        label = UNITS[kind] if weights.classes else "Value"
    picture = Picture(values.index, _PIXELS, atlas, text_height=42)
    if not picture.features:
        return draw_bars(weights, kind, f"{title or 'Values'} (no feature is on the atlas)", label)

    drawn = values[picture.features].to_numpy()
    limit = limit or scale_limit(values, atlas, has_signal=weights.has_signal)
    rest = values.drop(picture.features).sort_values(key=abs, ascending=False)
    top = HEADER if title else HEADER * (weights.simulated or not weights.has_signal)
    bottom = top + len(picture.owner) / DPI
    footer = (0.03 if picture.pockets else _SCALE_HEIGHT) + _NOTE_HEIGHT * bool(len(rest))
    sheet = Sheet(bottom + footer, title, weights)

    sheet.image(MARGIN, top, picture.rgba(drawn, limit))
    for text, x, y, strong in picture.labels:
        style = {"weight": "bold"} if strong else {"color": MUTED}
        sheet.text(MARGIN + x / DPI, top + y / DPI, text.replace("-", "\N{MINUS SIGN}"), ha="center", **style)

    beyond = bool(np.abs(drawn).max() > limit)
    if picture.pockets:
        x, above, below = np.array(picture.pockets) / DPI + (MARGIN, top, top)
        _add_scale(sheet, x, below + 0.17, limit, label, beyond)
        _add_key(sheet, x - 0.4, above + 0.14, picture)
    else:
        _add_scale(sheet, WIDTH / 2, bottom + 0.07, limit, label, beyond)
        _add_key(sheet, WIDTH / 2 + 1.4, bottom + 0.07, picture)
    if len(rest):
        named = [
            f"{shorten(feature_title(name), 6, 1.6)} ({number(value)})" for name, value in rest[:6].items()
        ]
        more = [""] * (len(rest) - len(named))
        notes = (f"Not on the atlas: {listing(named + more, most)}" for most in range(len(named), 0, -1))
        note = next(note for note in notes if text_width(note, 6) < WIDTH - 0.3)
        sheet.text(WIDTH / 2, sheet.height - 0.09, note, size=6, color=MUTED, ha="center")
    return sheet.figure


def _add_scale(sheet: Sheet, centre: float, top: float, limit: float, label: str, beyond: bool) -> None:
    bar = sheet.figure.colorbar(
        ScalarMappable(Normalize(-limit, limit), COLORMAP),
        sheet.axes(centre - 0.98, top, 1.96, 0.09),
        orientation="horizontal",
        extend="both" if beyond else "neither",
    )
    symmetric_ticks(bar.ax, limit)
    bar.ax.spines["outline"].set(linewidth=0.5, edgecolor=MUTED)
    sheet.text(centre, top + 0.31, shorten(label, 7, 2.25), ha="center")


def _add_key(sheet: Sheet, x: float, top: float, picture: Picture) -> None:
    diagonal = np.add.outer(np.arange(27), np.arange(54))
    swatches = {}
    if picture.has_absent:
        swatches["Not included"] = hatching(diagonal, _PIXELS)
    if picture.has_surfaces:
        swatches["Medial wall"] = np.full(diagonal.shape, WALL[0] / 255)
    for row, (meaning, swatch) in enumerate(swatches.items()):
        y = top + 0.15 * row
        grey = np.pad(255 * swatch, 1, constant_values=90)
        sheet.image(x, y, np.dstack([grey, grey, grey, np.full_like(grey, 255)]).astype(np.uint8))
        sheet.text(x + 0.24, y + 0.045, meaning, size=6.5, color=INK)
