"""Drawing every figure of a study in one style, and saving each for the paper."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..maps import FORMATS
from . import figures
from .colours import INK, MUTED
from .contrasts import distinct_contrasts
from .formatting import Result

FOLDER = "figures"
_DESIGNS = ("cross_validation", "independent", "pooled")
_KINDS = ("confusion", "contrasts", "roc", "calibration", "scores", "clinical", "baselines", "permutation")
#: Every name that a figure's file can have.
FILES = frozenset(f"{design}_{kind}.{end}" for design in _DESIGNS for kind in _KINDS for end in FORMATS)
# With no date in them, the same results give the same files.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}

_STYLE = {
    "text.parse_math": False,  # a label with two dollar signs stays text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "orgp",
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


def _draw(result: Result, people: pd.DataFrame, classes: list[str]) -> Iterator[tuple[str, Figure]]:
    yield "confusion", figures.confusion(result, classes)
    if len(distinct_contrasts(result)) > 1:
        yield "contrasts", figures.contrasts(result)
    yield "roc", figures.roc(result)
    yield "calibration", figures.calibration(result)
    yield "scores", figures.scores(people, list(result["scores"]), classes)
    if result["clinical"] and result["clinical"]["n"]:
        yield "clinical", figures.clinical(people, result, classes)
    if result["baselines"]:
        yield "baselines", figures.baselines(result)
    if result["permutation"]:
        yield "permutation", figures.permutation(result["permutation"])


def save_figures(
    folder: Path, metrics: Result, held_out: pd.DataFrame, stamp: str, formats: Iterable[str]
) -> dict[str, dict[str, bytes]]:
    """Write each design's figures, marked with `stamp`, as PNG, SVG and any of `formats`. Return the SVGs.

    `held_out` has a row per design and person, with `label`, `orchid` and any `clinical` value.
    """
    folder.mkdir(exist_ok=True)
    images: dict[str, dict[str, bytes]] = {design: {} for design in metrics["designs"]}
    with style.context(["default", _STYLE]):
        for design, result in metrics["designs"].items():
            for kind, figure in _draw(result, held_out[held_out["design"] == design], metrics["classes"]):
                if stamp:
                    figure.suptitle(stamp, x=0.99, ha="right", fontsize=7, color="#a83225")
                FigureCanvasAgg(figure)
                ConstrainedLayoutEngine().execute(figure)
                figure.set_layout_engine(None)  # or each format lays it out again
                for end in {"png", "svg", *formats}:
                    figure.savefig(folder / f"{design}_{kind}.{end}", metadata=_UNDATED.get(end))
                images[design][kind] = (folder / f"{design}_{kind}.svg").read_bytes()
    return images
