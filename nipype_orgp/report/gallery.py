"""Drawing every figure of a study in one style, and saving each for the paper."""

from collections.abc import Callable, Collection, Iterable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..errors import InputError, listing
from ..maps.canvas import save_figure
from ..paths import FORMATS
from . import figures, forest_plots, time_figures
from .colours import INK, MUTED
from .contrasts import distinct_contrasts
from .figure_parts import Figure
from .formatting import Result

FOLDER = "figures"
_DESIGNS = ("cross_validation", "independent", "pooled")
_KINDS = (
    *("confusion", "contrasts", "roc", "calibration", "scores", "clinical", "baselines", "permutation"),
    *("survival", "risk_calibration", "added_value", "subgroups", "trajectories"),
)
#: Every name that a figure's file can have.
FILES = frozenset(f"{design}_{kind}.{end}" for design in _DESIGNS for kind in _KINDS for end in FORMATS)

_STYLE = {
    "text.parse_math": False,  # a label with two dollar signs stays text
    "figure.dpi": 300,
    "figure.constrained_layout.w_pad": 0.06,
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "lines.linewidth": 1.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": "#e6eaef",
    "grid.linewidth": 0.6,
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


def evaluation_figures(
    metrics: Result,
    predictions: pd.DataFrame,
    design: str | None = None,
    *,
    kinds: Collection[str] = _KINDS,
    stamp: str | None = None,
    dots: bool = True,
) -> dict[str, Figure]:
    """Draw an evaluation's statistical figures, and write nothing.

    Parameters
    ----------
    metrics : dict
        What metrics.json holds.
    predictions : DataFrame
        The rows of all_predictions.tsv, with `label` as text.
    design : {"cross_validation", "independent", "pooled"}, optional
        By default the main one.
    kinds : collection of str, optional
        The figures wanted; by default all.
    stamp : str, optional
        A warning for each figure's corner; by default "Simulated data", where that is so.
    dots : bool, optional
        False draws no person's own point, and so leaves out the clinical figure.

    Returns
    -------
    dict of matplotlib.figure.Figure
        Those of confusion, contrasts, roc, calibration, scores, clinical, baselines, permutation, survival,
        risk_calibration, added_value, subgroups and trajectories that apply to this evaluation.

    Examples
    --------
    >>> evaluation_figures(metrics, predictions)["roc"].savefig("roc.pdf")  # doctest: +SKIP
    """
    design = design or metrics["design"]
    if design not in metrics["designs"]:
        raise InputError(
            f"This evaluation has no design {design!r}. Choose from {listing(metrics['designs'])}."
        )
    result, classes = metrics["designs"][design], metrics["classes"]
    rows = predictions[predictions["design"] == design]
    numbers = rows.columns.intersection(["orchid", "clinical"])
    people = rows.groupby(["label", "participant_id"])[numbers].mean().reset_index()
    conversion, repeated = result["conversion"] or {}, result["trajectories"]
    clinical = dots and (result["clinical"] or {}).get("n")
    # Whether each applies, and how it is drawn.
    recipes: dict[str, tuple[object, Callable[[], Figure]]] = {
        "confusion": (True, lambda: figures.confusion(result, classes)),
        "contrasts": (len(distinct_contrasts(result)) > 1, lambda: figures.contrasts(result)),
        "roc": (True, lambda: figures.roc(result)),
        "calibration": (True, lambda: figures.calibration(result)),
        "scores": (result["scores"], lambda: figures.scores(people, list(result["scores"]), classes, dots)),
        "clinical": (clinical, lambda: figures.clinical(people, result, classes)),
        "baselines": (result["baselines"], lambda: figures.baselines(result)),
        "permutation": (result["permutation"], lambda: figures.permutation(result["permutation"])),
        "survival": ("kaplan_meier" in conversion, lambda: time_figures.survival(conversion)),
        "risk_calibration": (
            time_figures.calibrated_horizons(conversion),
            lambda: time_figures.risk_calibration(conversion),
        ),
        "added_value": (result["added_value"], lambda: forest_plots.added_value(result)),
        "subgroups": (result["subgroups"], lambda: forest_plots.subgroups(result)),
        "trajectories": (
            time_figures.courses(repeated),
            lambda: time_figures.trajectories(repeated, classes),
        ),
    }
    with style.context(["default", _STYLE]):
        drawn = {kind: draw() for kind, (applies, draw) in recipes.items() if applies and kind in kinds}
        for figure in drawn.values():
            if text := "Simulated data" * metrics["simulated"] if stamp is None else stamp:
                figure.suptitle(text, x=0.99, ha="right", fontsize=7, color="#a83225")
            FigureCanvasAgg(figure)
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)  # or each format lays it out again
    return drawn


class Image(NamedTuple):
    """A figure as a page holds it."""

    #: Its files' name, without the suffix.
    stem: str
    svg: bytes
    dots: list[tuple[float, float, str, str, float]]


def save_figures(
    folder: Path, metrics: Result, predictions: pd.DataFrame, stamp: str, formats: Iterable[str]
) -> dict[str, dict[str, Image]]:
    """Write each design's figures, marked with `stamp`, as PNG, SVG and any of `formats`."""
    folder.mkdir(exist_ok=True)
    images: dict[str, dict[str, Image]] = {design: {} for design in metrics["designs"]}
    with style.context(["default", _STYLE]):
        for design in images:
            for kind, figure in evaluation_figures(metrics, predictions, design, stamp=stamp).items():
                stem = f"{design}_{kind}"
                for end in {"png", "svg", *formats}:
                    save_figure(figure, folder / f"{stem}.{end}")
                images[design][kind] = Image(stem, (folder / f"{stem}.svg").read_bytes(), figure.dots())
    return images


def figures_for_sharing(
    images: dict[str, Image], metrics: Result, shared: Result, predictions: pd.DataFrame, stamp: str
) -> dict[str, Image]:
    """Take the main design's `images`, and draw again without dots those that `shared` changes."""
    changed = {"scores", "clinical"} | {
        kind for kind in ("calibration", "subgroups") if shared[kind] != metrics[kind]
    }
    if not shared["conversion"]:
        changed |= {"survival", "risk_calibration"}
    kept = {kind: image for kind, image in images.items() if kind not in changed}
    with style.context(["default", _STYLE]):
        for kind, figure in evaluation_figures(
            shared, predictions, kinds=changed, stamp=stamp, dots=False
        ).items():
            save_figure(figure, svg := BytesIO(), ".svg")
            kept[kind] = Image(images[kind].stem, svg.getvalue(), [])
    return kept
