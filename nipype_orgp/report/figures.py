"""The figures of classification and of the score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from .colours import ACCENT, INK, MUTED, UNTRAINED, class_colours
from .contrasts import contrast_title, distinct_contrasts, numbered, side_names, span
from .figure_parts import CHANCE, Figure, most_lines, rows_only, wrap
from .findings import comparisons, simpler_models
from .formatting import Result, count, estimate, interval, number, p_value, percent, sentence

#: Past these, a seeded sample of people is drawn. Boxes and statistics always use everyone.
MOST_POINTS = 2000
MOST_POINTS_PER_GROUP = 250
_BLUES = LinearSegmentedColormap.from_list("share", ["#f4f6f9", "#8fb0d6", "#1d4776"])


def _matrix(axes: Axes, counts: Sequence[Sequence[int]], rows: Sequence[str], columns: Sequence[str]) -> None:
    """Print the counts, and shade each cell by its share of the true class."""
    cells, size = np.array(counts), len(rows)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap=_BLUES, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    points = min(8, 180 / size / len(str(cells.max())))
    for (row, column), n in np.ndenumerate(cells):
        share = percent(shares[row, column])
        text = f"{n} ({share})" if size == 2 else f"{n}\n{share}" if size <= 5 else str(n)
        colour = "white" if shares[row, column] > 0.65 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize=points)
    axes.set_xticks(np.arange(size) + 0.5, columns)
    axes.set_yticks(np.arange(size) + 0.5, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def confusion(result: Result, classes: Sequence[str]) -> Figure:
    rows = columns = list(classes)
    if numbered(classes) or len(classes) * max(map(len, classes)) > 28:  # names would not fit side by side
        columns = [str(k + 1) for k in range(len(classes))]
        rows = [wrap(f"{k}: {name}", 24) for k, name in zip(columns, classes, strict=True)]
    figure = Figure(max(3.3, 0.7 + len(classes) * (0.05 + 0.13 * most_lines(rows))))
    axes = figure.subplots()
    _matrix(axes, result["ordinal"]["confusion"], rows, columns)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


def contrasts(result: Result) -> Figure:
    shown = list(distinct_contrasts(result).values())
    sides = [[wrap(span(result, one[side]), 22) for side in ("negative", "positive")] for one in shown]
    figure = Figure(max(3.3, 0.4 + len(shown) * (0.6 + 0.26 * max(map(most_lines, sides)))))
    for axes, one, rows in zip(figure.subplots(len(shown)), shown, sides, strict=True):
        _matrix(axes, one["confusion"], rows, side_names(result))
        axes.set_title(f"Two-way balanced accuracy {estimate(one, 'balanced_accuracy')}", loc="right")
    axes.set_xlabel("Predicted side")
    figure.supylabel("True class")
    return figure


def roc(result: Result) -> Figure:
    shown = [one for one in distinct_contrasts(result).values() if one["auc"] is not None]
    labels = [wrap(f"AUC {estimate(one, 'auc')}: {contrast_title(result, one)}", 46) for one in shown]
    figure = Figure(2.95 + 0.13 * sum(label.count("\n") + 1 for label in labels))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], **CHANCE)
    for one, label, colour, dashes in zip(
        shown, labels, (INK, ACCENT, "#d1791f"), ("-", "--", "-"), strict=False
    ):
        axes.plot(
            one["roc"]["fpr"], one["roc"]["tpr"], color=colour, linestyle=dashes, label=label, clip_on=False
        )
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="False positive rate", ylabel="Sensitivity")
    if shown:
        figure.legend(loc="outside lower left")
    return figure


def calibration(result: Result) -> Figure:
    bins = pd.DataFrame(result["calibration"]["bins"], columns=["low", "high", "n", "predicted", "observed"])
    figure = Figure()
    later = side_names(result)[1]
    axes, below = figure.subplots(2, sharex=True, height_ratios=(5, 1))
    axes.plot([0, 1], [0, 1], **CHANCE)
    axes.plot(bins["predicted"], bins["observed"], "o-", color=ACCENT, markersize=4, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel=f"Observed share, {later} side")
    axes.text(0.04, 0.97, f"Brier score {estimate(result['calibration'], 'brier')}", va="top")
    below.bar(
        (bins["low"] + bins["high"]) / 2, bins["n"], 0.9 * (bins["high"] - bins["low"]), color="#b9c6d6"
    )
    below.set(xlabel=f"Predicted probability, {later} side", ylabel="Count")
    figure.align_ylabels()
    return figure


def scores(people: pd.DataFrame, labels: Sequence[str], classes: Sequence[str], dots: bool) -> Figure:
    """`people` has a row per person, with their `label` and `orchid`."""
    groups = dict(iter(people.groupby("label")))
    names = [f"{wrap(label, 24)}\nn = {count(len(groups[label]))}" for label in labels]
    figure = Figure(max(3.3, 0.7 + len(labels) * (0.04 + 0.13 * most_lines(names))))
    axes, rng, colours = figure.subplots(), np.random.default_rng(0), class_colours(classes)
    for row, label in enumerate(labels):
        values, colour = groups[label]["orchid"].to_numpy(), colours.get(label, UNTRAINED)
        if dots:
            drawn = groups[label].iloc[rng.permutation(len(values))[:MOST_POINTS_PER_GROUP]]
            jitter = rng.uniform(0.08, 0.36, len(drawn))
            figure.add_dots(axes, drawn, row + jitter, s=4, color=colour, alpha=0.55)
        y = row - 0.14 * dots
        low, q1, median, q3, high = np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95])
        axes.plot([low, high], [y, y], color=colour, linewidth=1)
        axes.barh(y, q3 - q1, 0.26, left=q1, color=colour, zorder=2)
        axes.plot(
            [median] * 2,
            [y - 0.12, y + 0.12],
            color="white" if q3 > q1 else colour,
            solid_capstyle="butt",
        )
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(labels)), names)
    axes.set(ylim=(len(labels) - 0.45, -0.55), xlabel="ORCHID score")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    rows_only(axes)
    return figure


def clinical(people: pd.DataFrame, result: Result, classes: Sequence[str]) -> Figure:
    known = people[people["label"].isin(classes) & people["clinical"].notna()]
    drawn = known.sample(min(len(known), MOST_POINTS), random_state=0)
    colours, test = class_colours(classes), result["clinical"]
    # A legend would drop a label that starts with an underscore.
    labels = [" " + wrap(name, 44) for name in classes]
    columns = max(1, min(4, 44 // (max(map(len, labels)) + 4)))
    figure = Figure(3.15 + 0.15 * most_lines(labels) * -(-len(classes) // columns))
    axes = figure.subplots()
    figure.add_dots(axes, drawn, drawn["clinical"], s=9, c=list(drawn["label"].map(colours)), alpha=0.7)
    for name, label in zip(classes, labels, strict=True):
        axes.plot([], [], "o", color=colours[name], markersize=4, label=label)
    axes.set(xlabel="ORCHID score", ylabel=wrap(test["column"], 36))
    axes.yaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool((known["clinical"] % 1 == 0).all()))
    )
    ends = interval(test, "rho")
    axes.set_title(f"Spearman's rho {estimate(test, 'rho')}" + (f" ({ends})" if ends else ""))
    figure.legend(loc="outside lower center", ncols=columns, handletextpad=0, columnspacing=0.8)
    return figure


def baselines(result: Result) -> Figure:
    """Each baseline's deciding measure: the paired difference and its interval."""
    shown = result["baselines"]
    figure = Figure(0.7 + 0.75 * len(shown))
    axes = figure.subplots()
    axes.axvline(0, **CHANCE)
    for row, (name, baseline) in enumerate(shown.items()):
        first = comparisons(result, baseline)[0]
        outcome = first.outcome_among(len(simpler_models(result)) if name != "icv" else 1)
        colour = {"better": ACCENT, "worse": "#be3e30", "unclear": MUTED}[outcome]
        if (gain := first.difference[first.key]) is not None:
            axes.plot(100 * gain, row, "o", color=colour, markersize=5)
        if ends := first.difference[f"{first.key}_ci"]:
            axes.plot(100 * np.array(ends), [row, row], color=colour)
        label = f"{sentence(baseline['title'])}\n({first.scope})"
        box = {"color": "white", "pad": 1}
        axes.text(0, row - 0.17, label, transform=axes.get_yaxis_transform(), va="bottom", bbox=box)
    reach = max(1, *np.abs(axes.get_xlim()))
    axes.set(xlim=(-reach, reach), ylim=(len(shown) - 0.7, -0.75), yticks=[])
    axes.set_xlabel("Balanced accuracy, ordinal minus baseline (points)")
    rows_only(axes)
    return figure


def permutation(test: Result) -> Figure:
    figure = Figure()
    axes = figure.subplots()
    axes.hist(100 * np.array(test["null"], dtype=float), bins="sturges", color="#b9c6d6", rwidth=0.92)
    axes.axvline(100 * test["observed"], color=ACCENT)
    axes.set(xlabel="Balanced accuracy over all classes (%)", ylabel="Permutations")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.set_title(f"Observed {number(100 * test['observed'], 1)}%, {p_value(test['p'])}")
    return figure
