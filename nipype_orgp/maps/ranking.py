"""The ranked bar chart, which holds every feature, on the atlas or not."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure, SubFigure

from ..gp import Z_95
from ..paths import MAP_KINDS, PathLike
from .canvas import HEADER, MARGIN, TITLES, UNITS, WIDTH, Canvas, shorten, text_width
from .palette import INK, MUTED, colours
from .placement import largest
from .weights import SIGNIFICANT, Source, Weights, as_weights

_ROW, _SMALL_ROW, _GAP, _AXIS = 0.125, 0.085, 0.16, 0.36  # inches
# Up to a page of features get a full row each. Of more, the largest do, and the rest follow in columns.
_PAGE, _LARGEST, _COLUMNS = 70, 40, 3


def plot_ranking(source: Source, *, fold_weights: PathLike | pd.DataFrame | None = None) -> Figure:
    """Rank a model's weights by size, with 95% posterior intervals, beside the activation pattern.

    Parameters
    ----------
    source
        As for `plot_weights`.
    fold_weights : path or DataFrame, optional
        An evaluation's fold_weights.tsv, to show each weight's stability across folds.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = plot_ranking({"entorhinal": -0.9, "age": 0.4})
    """
    weights = as_weights(source, fold_weights)
    if not weights.classes:
        return draw_bars(weights, "weights", "", "Value")
    return draw_bars(
        weights,
        "weights",
        f"{TITLES['weights']}, ranked",
        UNITS["weights"],
        with_pattern="pattern" in weights.table,
    )


def draw_bars(
    weights: Weights,
    kind: str,
    title: str,
    label: str,
    *,
    with_pattern: bool = False,
    figure: Figure | SubFigure | None = None,
) -> Figure:
    values = weights.values(kind).sort_values(key=abs, ascending=False, kind="stable")
    table, titles = weights.table.loc[values.index], [weights.title(name) for name in values.index]
    of_weights = bool(weights.classes) and MAP_KINDS[kind] == "weight"
    error = Z_95 * table["weight_sd"] if of_weights else 0 * values
    folds = weights.folds if of_weights else None
    full = len(values) if len(values) <= _PAGE else _LARGEST
    per_column = -(-(len(values) - full) // _COLUMNS)
    row = float(np.clip(2 / full, _ROW, 0.22))
    top, height = HEADER + 0.16 * of_weights, full * row
    rest_top = top + height + _AXIS + 0.25
    canvas = Canvas(
        rest_top + per_column * _SMALL_ROW + _AXIS if per_column else top + height + _AXIS,
        title,
        weights,
        figure,
    )

    left = MARGIN + _add_names(canvas, titles[:full], MARGIN, top, row, size=6.5, most=2.7)
    room = WIDTH - 0.12 - left - (0.62 + _GAP) * (folds is not None)
    width = 0.62 * room if with_pattern else room
    reach = largest([*(values.abs() + error), *(() if folds is None else folds.abs().max())])
    axes = canvas.axes(left, top, width, height)
    _add_bars(canvas, axes, values[:full], error[:full], reach, full)
    canvas.text(left + width / 2, top + height + 0.25, label, ha="center")
    if of_weights:
        key = "Lines: 95% posterior interval" + ("" if folds is None else ". Ticks: each fold")
        canvas.text(left + width / 2, top - 0.08, key, size=6, color=MUTED, ha="center")
    if with_pattern:
        x, narrow = left + width + _GAP, room - width - _GAP
        pattern = table["pattern"][:full]
        ends, beside = (
            table.filter(["pattern_low", "pattern_high"])[:full],
            canvas.axes(x, top, narrow, height),
        )
        _add_bars(canvas, beside, pattern, 0 * pattern, largest([*pattern, *ends.to_numpy().ravel()]), full)
        if "pattern_p" in table:
            beside.hlines(np.arange(full), ends["pattern_low"], ends["pattern_high"], color=INK, lw=0.6)
            for rank in np.flatnonzero(pattern.index.isin(weights.significant("pattern"))):
                canvas.text(x + narrow + 0.01, top + (rank + 0.7) * row, "*")
            key = f"95% interval. * p < {SIGNIFICANT}"
            canvas.text(x + narrow / 2, top - 0.08, key, size=6, color=MUTED, ha="center")
        canvas.text(x + narrow / 2, top + height + 0.25, UNITS["pattern"], ha="center")
    if folds is not None:
        rows = np.tile(np.arange(full), len(folds))
        axes.vlines(folds[values.index[:full]].to_numpy().ravel(), rows + 0.1, rows + 0.38, color=INK, lw=0.3)
        _add_stability(canvas, table["sign_stability"][:full], left + room + _GAP, top, row)

    if per_column:
        canvas.text(
            MARGIN, rest_top - 0.12, f"Ranks {full + 1} to {len(values)}, down each column", weight="bold"
        )
        for column in range(_COLUMNS):
            part = slice(full + column * per_column, full + (column + 1) * per_column)
            x = MARGIN + column * (WIDTH - 2 * MARGIN) / _COLUMNS
            names = _add_names(canvas, titles[part], x, rest_top, _SMALL_ROW, size=5, most=1.4, least=1.4)
            axes = canvas.axes(x + names, rest_top, 0.78, per_column * _SMALL_ROW)
            _add_bars(
                canvas, axes, values[part], error[part], largest((values.abs() + error)[full:]), per_column
            )
        canvas.text(WIDTH / 2, canvas.height - 0.11, label, ha="center")
    return canvas.figure


def _add_names(
    canvas: Canvas,
    titles: list[str],
    x: float,
    top: float,
    row: float,
    *,
    size: float,
    most: float,
    least: float = 0,
) -> float:
    """Write the names right-aligned in a column at most `most` inches wide; return the room taken."""
    names = [shorten(title, size, most) for title in titles]
    width = 0.04 + (least or max(text_width(name, size) for name in names))
    for rank, name in enumerate(names):
        canvas.text(x + width, top + (rank + 0.5) * row, name, size=size, ha="right")
    return width + 0.05


def _boxes(starts: np.ndarray, ends: np.ndarray, rows: np.ndarray, half: float) -> np.ndarray:
    xs, ys = np.stack([starts, ends, ends, starts], 1), rows[:, None] + half * np.array([-1, -1, 1, 1])
    return np.stack([xs, ys], -1)


def _frame(axes: Axes, low: float, high: float, rows: int) -> None:
    """Set the ranges, and band every other row to lead the eye from a name to its bar."""
    banded = np.arange(0, rows, 2)
    bands = _boxes(np.full(len(banded), low), np.full(len(banded), high), banded, 0.5)
    axes.add_collection(PolyCollection(list(bands), facecolors="#f4f4f4", linewidths=0))
    axes.set(xlim=(low, high), ylim=(rows - 0.5, -0.5), yticks=[], facecolor="white")
    axes.spines[["left", "right", "top"]].set_visible(False)


def _add_bars(
    canvas: Canvas, axes: Axes, values: pd.Series, error: pd.Series, reach: float, rows: int
) -> None:
    _frame(axes, -1.04 * reach, 1.04 * reach, rows)
    ends, ranks = values.to_numpy(), np.arange(len(values))
    fill = colours(np.sign(ends), 1.6) / 255
    axes.add_collection(
        PolyCollection(list(_boxes(0 * ends, ends, ranks, 0.38)), facecolors=fill, linewidths=0)
    )
    if error.any():
        axes.hlines(ranks, ends - error, ends + error, color=INK, lw=0.6)
    axes.axvline(0, color=MUTED, lw=0.5)
    canvas.round_ticks(axes, -reach, reach)


def _add_stability(canvas: Canvas, shares: pd.Series, x: float, top: float, row: float) -> None:
    ranks = np.arange(len(shares))
    axes = canvas.axes(x, top, 0.62, len(shares) * row)
    _frame(axes, 0, 100, len(shares))
    bars = _boxes(0 * ranks, 100 * shares.to_numpy(), ranks, 0.38)
    axes.add_collection(PolyCollection(list(bars), facecolors="#a8a8a8", linewidths=0))
    axes.set_xticks([0, 50, 100])
    canvas.text(x + 0.31, top - 0.08, "Folds that agree", size=6, color=MUTED, ha="center")
    canvas.text(x + 0.31, top + len(shares) * row + 0.25, "Same sign (%)", ha="center")
