"""Forest plots: the added value of blocks, and the results in subgroups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from .colours import ACCENT
from .figure_parts import CHANCE, Figure, most_lines, rows_only, wrap
from .formatting import Result, count, sentence


class _Panel(NamedTuple):
    title: str
    key: str
    #: For each row, the part of the metrics that has `key`; None for a heading.
    parts: Sequence[Result | None]
    reference: float | None
    scale: float = 1


def _forest(names: Sequence[str], panels: Sequence[_Panel], hollow: Sequence[bool]) -> Figure:
    figure = Figure(0.85 + len(names) * (0.08 + 0.12 * most_lines(names)))
    grid = figure.subplots(1, len(panels), sharey=True)
    for axes, panel in zip(grid, panels, strict=True):
        if panel.reference is not None:
            axes.axvline(panel.scale * panel.reference, **CHANCE)
        for row, part in enumerate(panel.parts):
            if part and part[panel.key] is not None:
                if ends := part[f"{panel.key}_ci"]:
                    axes.plot(panel.scale * np.array(ends), [row, row], color=ACCENT, linewidth=1)
                fill = "white" if hollow[row] else ACCENT
                axes.plot(panel.scale * part[panel.key], row, "o", color=ACCENT, markersize=4, mfc=fill)
        axes.set_xlabel(panel.title, fontsize=7)
        axes.margins(x=0.12)
        axes.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="x", labelsize=6.5)
        rows_only(axes)
    grid[0].set_yticks(range(len(names)), names)
    grid[0].set_ylim(len(names) - 0.5, -0.5)
    for label, part in zip(grid[0].get_yticklabels(), panels[0].parts, strict=True):
        label.set_fontweight("normal" if part else "bold")
    return figure


def added_value(result: Result) -> Figure:
    """The whole model minus each model of fewer blocks."""
    reduced = result["added_value"].values()
    gains = [one["difference"] for one in reduced]
    accuracies, aucs = [one["ordinal"] for one in gains], [one["contrasts"]["all"] for one in gains]
    panels = [
        _Panel("Gain in balanced\naccuracy, all\nclasses (points)", "balanced_accuracy", accuracies, 0, 100),
        _Panel("Gain in AUC", "auc", aucs, 0),
    ]
    return _forest([wrap(sentence(one["title"]), 18) for one in reduced], panels, [False] * len(gains))


def subgroups(result: Result) -> Figure:
    """Each subgroup against the whole sample's value, or against no bias. Small ones are hollow."""
    names: list[str] = []
    rows: list[Result | None] = []
    for column, levels in result["subgroups"].items():
        names.append(wrap(column, 16))
        names += [wrap(f"{name} ({count(one['n'])}){'*' * one['small']}", 18) for name, one in levels.items()]
        rows += [None, *levels.values()]
    whole, sides = result["contrasts"]["all"], [one and one["contrasts"]["all"] for one in rows]
    panels = [
        _Panel(
            "Two-way\nbalanced\naccuracy (%)", "balanced_accuracy", sides, whole["balanced_accuracy"], 100
        ),
        _Panel("AUC", "auc", sides, whole["auc"]),
        _Panel("Calibration\nbias (points)", "bias", [one and one["calibration"] for one in rows], 0, 100),
    ]
    figure = _forest(names, panels, small := [bool(one and one["small"]) for one in rows])
    if any(small):
        figure.supxlabel("* Small: too few people in some class", fontsize=7, x=0.02, ha="left")
    return figure
