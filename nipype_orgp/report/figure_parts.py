"""What the statistical figures share. Each is one journal column wide, which is also readable on a phone."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..maps.canvas import NotebookFigure
from .colours import UNTRAINED

WIDTH = 3.5
CHANCE: dict[str, Any] = {"color": UNTRAINED, "linestyle": (0, (3, 3)), "linewidth": 0.8}


class Figure(NotebookFigure):
    """A figure that knows whose dots it has. The IDs never reach its files."""

    def __init__(self, height: float = 3.3) -> None:
        super().__init__(figsize=(WIDTH, height), layout="constrained")
        self._dots: list[tuple[Axes, pd.DataFrame, np.ndarray]] = []

    def add_dots(self, axes: Axes, people: pd.DataFrame, y: ArrayLike, **style: Any) -> None:
        """Draw each person at their score."""
        axes.scatter(people["orchid"], y, linewidths=0, **style)
        self._dots.append((axes, people, np.c_[people["orchid"], y]))

    def dots(self) -> list[tuple[float, float, str, str, float]]:
        """Each dot's place, as shares of the figure from its top left, with its ID, group and score."""
        found = []
        for axes, people, xy in self._dots:
            x, y = (axes.transData - self.transFigure).transform(xy).T
            place = x.round(4).tolist(), (1 - y).round(4).tolist()
            who = people["participant_id"], people["label"], people["orchid"].round(2)
            found += sorted(zip(*place, *who, strict=True))
        return found


def wrap(text: str, width: int) -> str:
    """Break a label into lines; an overlong one loses its middle, since labels often differ at the end."""
    parts = textwrap.wrap(text, width)
    return "\n".join(parts if len(parts) <= 3 else [parts[0], parts[1] + "…", parts[-1]])


def most_lines(labels: Sequence[str]) -> int:
    return max(label.count("\n") + 1 for label in labels)


def rows_only(axes: Axes) -> None:
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
