"""The figures of follow-up: time to conversion, and repeated scans."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..limits import FEWEST_PEOPLE
from .colours import INK, UNTRAINED, class_colours
from .figure_parts import CHANCE, Figure, wrap
from .formatting import Result, count, sentence

_THIRDS = {"lowest third": "#24578f", "middle third": "#d1791f", "highest third": "#7d2a62"}
_MARKERS = "os^Dv"


def survival(conversion: Result) -> Figure:
    """Kaplan-Meier curves by thirds of the score, above their numbers at risk."""
    ticks, thirds = conversion["kaplan_meier"]["ticks"], conversion["kaplan_meier"]["thirds"]
    figure = Figure(3.6)
    axes, table = figure.subplots(2, sharex=True, height_ratios=(4.5, 1))
    for row, one in enumerate(thirds):
        colour, (share, low, high) = _THIRDS[one["name"]], (one[key] for key in ("survival", "low", "high"))
        axes.step(one["months"], 100 * np.array(share), where="post", color=colour, clip_on=False)
        band = 100 * np.array([low, high], dtype=float)
        axes.fill_between(one["months"], *band, step="post", color=colour, alpha=0.13, linewidth=0)
        for months, n in zip(ticks, one["at_risk"], strict=True):
            table.text(months, row, count(n), ha="center", va="center", fontsize=7 - 1.5 * (one["n"] > 999))
        table.plot(-0.07, row, "s", color=colour, ms=4, transform=table.get_yaxis_transform(), clip_on=False)
    longest = max(one["months"][-1] for one in thirds) or 1
    axes.set(ylim=(0, 100), xlim=(-0.06 * longest, 1.04 * longest), xticks=ticks)
    axes.set(xlabel="Months of follow-up", ylabel="Not converted (%)")
    axes.tick_params(labelbottom=True)
    table.set_yticks(range(len(thirds)), [sentence(one["name"].split()[0]) for one in thirds])
    table.set(ylim=(len(thirds) - 0.5, -0.5), title="Number at risk, by third of the score", frame_on=False)
    table.tick_params(length=0, labelbottom=False, pad=21)
    return figure


def calibrated_horizons(conversion: Result | None) -> list[Result]:
    return [one for one in (conversion or {}).get("horizons", ()) if one["calibration"]]


def risk_calibration(conversion: Result) -> Figure:
    """Each horizon's observed risk against the predicted one, in thirds of the latter."""
    horizons = calibrated_horizons(conversion)
    figure = Figure(3.45 + 0.15 * ((len(horizons) - 1) // 3))
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], **CHANCE)
    for k, horizon in enumerate(horizons):
        bins = [one for one in horizon["calibration"]["bins"] if one["observed"] is not None]
        x, y = ([100 * one[key] for one in bins] for key in ("predicted", "observed"))
        colour, label = (INK, *_THIRDS.values())[k % 4], f"{horizon['months']:g} months"
        ends = 100 * np.array([one["observed_ci"] for one in bins]).reshape(-1, 2).T
        axes.vlines(x, *ends, color=colour, linewidth=0.7, alpha=0.6)
        axes.plot(x, y, _MARKERS[k % 5] + "-", color=colour, markersize=4, clip_on=False, label=label)
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.set(xlabel="Predicted risk of converting (%)", ylabel="Observed risk, Kaplan-Meier (%)")
    figure.legend(loc="outside lower center", ncols=3, columnspacing=1)
    return figure


def courses(trajectories: Result | None) -> dict[str, pd.DataFrame]:
    """Each group's yearly means of enough people, if there are two or more."""
    points = {
        label: pd.DataFrame([one for one in group["by_year"] if one["n"] >= FEWEST_PEOPLE])
        for label, group in (trajectories or {}).get("groups", {}).items()
    }
    return {label: some for label, some in points.items() if len(some) > 1}


def trajectories(result: Result, classes: Sequence[str]) -> Figure:
    drawn, colours = courses(result), class_colours(classes)
    # A legend would drop a label that starts with an underscore.
    labels = [" " + wrap(f"{name} (n = {count(result['groups'][name]['n'])})", 44) for name in drawn]
    columns = 1 + (max(map(len, labels)) <= 20)
    figure = Figure(3.1 + 0.15 * sum(label.count("\n") + 1 for label in labels) / columns)
    axes = figure.subplots()
    for k, ((name, points), label) in enumerate(zip(drawn.items(), labels, strict=True)):
        colour, band = colours.get(name, UNTRAINED), np.transpose(points["score_ci"].tolist())
        band[:, 0] = points["score"][0]  # the later intervals are of the change, which starts at none
        axes.fill_between(points["years"], *band, color=colour, alpha=0.13, linewidth=0)
        line = _MARKERS[k % 5] + ("-" if name in colours else "--")
        axes.plot(points["years"], points["score"], line, color=colour, markersize=4, label=label)
    axes.set(xlabel="Years since the first scan", ylabel="Mean ORCHID score")
    figure.legend(loc="outside lower center", ncols=columns, columnspacing=1)
    return figure
