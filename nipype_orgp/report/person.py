"""A printable page for each person. Its charts are HTML and its brain is pre-rendered, so it is cheap."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import maps
from ..errors import listing
from ..model import FLAGS, Model
from ..output import PathLike
from ..progress import track
from .axis import Axis
from .colours import class_colours
from .page_names import page_names
from .pages import render
from .trajectory import Trajectory, Visit, latest

LARGEST = 8
DIGITS = 3


class Term(NamedTuple):
    """A line of the sum that gives the score; `shown` is `exact` as printed."""

    title: str
    exact: float
    shown: float


def round_together(values: np.ndarray, total: float, digits: int = DIGITS) -> np.ndarray:
    """Round each value up or down so that they still add up to their rounded total (largest remainders)."""
    scaled = values * 10**digits
    units = np.floor(scaled)
    short = round(round(total, digits) * 10**digits - units.sum())
    units[np.argsort(units - scaled, kind="stable")[:short]] += 1
    return units / 10**digits


def _visits(table: pd.DataFrame, predictions: pd.DataFrame, years: pd.Series) -> dict[str, list[Visit]]:
    blank = [""] * len(table)
    scans = zip(
        predictions["participant_id"],
        predictions.get("session_id", blank),
        years,
        table.get("stream", blank),
        predictions["orchid"],
        predictions["orchid_sd"],
        predictions["predicted"],
        predictions["flags"],
        strict=True,
    )
    people = defaultdict(list)
    for row, (person, session, time, stream, score, sd, predicted, flags) in enumerate(scans):
        tokens = flags.split(";") if flags else []
        people[person].append(Visit(row, session, time, stream == "long", score, sd, str(predicted), tokens))
    return people


def _training_groups(model: Model) -> dict[str, np.ndarray]:
    """Each class's 5th, 25th, 50th, 75th and 95th centile of the out-of-fold score."""
    levels = model.reference.index.to_numpy(float)
    return {
        name: np.interp([0.05, 0.25, 0.5, 0.75, 0.95], levels, model.reference[name])
        for name in model.classes
    }


def write_personal_pages(
    folder: PathLike,
    *,
    model: Model,
    table: pd.DataFrame,
    predictions: pd.DataFrame,
    years: pd.Series,
    prevalence: Sequence[float] | None = None,
) -> list[Path]:
    """Write one page per person. The caller stages the write.

    Parameters
    ----------
    folder : path
    model : Model
    table, predictions, years
        A row per scan, in the same order: as the model scored it, its result, and its time.
    prevalence : sequence of float, optional
        What `predictions` assumed, if not equal classes.

    Returns
    -------
    list of pathlib.Path
        The pages, in the order of the table.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    people = _visits(table, predictions, years)
    names = page_names(people)
    frame, constant = model.contributions(table)
    contributions, features = frame.to_numpy(), list(frame.columns)
    weights = maps.as_weights(model)
    titles, placement = [*map(weights.title, features), "Constant"], weights.placement()
    probabilities = predictions[[f"p_{name}" for name in model.classes]].to_numpy()
    ranges = predictions[["class_low", "class_high"]].to_numpy()
    groups = _training_groups(model)
    extent = [end for centiles in groups.values() for end in centiles[[0, -1]]]
    painter = maps.BrainPainter(placement) if placement.drawn else None
    shared = {
        "model": model,
        "colours": class_colours(model.classes),
        "groups": groups,
        "prior": None if prevalence is None else np.divide(prevalence, np.sum(prevalence)).tolist(),
        "meanings": FLAGS,
        "sizes": dict(zip(model.classes, model.class_counts.tolist(), strict=True)),
        "unshown": listing(map(weights.title, placement.unshown), 5),
        "sided": any(weights.features[name].hemisphere for name in placement.drawn),
        "digits": DIGITS,
    }
    for person, visits in track(people.items(), "Writing personal pages", len(people)):
        scan = latest(visits)
        exact = np.append(contributions[scan.row], constant)
        *terms, last = map(Term, titles, exact.tolist(), round_together(exact, scan.score).tolist())
        terms.sort(key=lambda term: -abs(term.exact))
        values = dict(zip(features, exact, strict=False))
        limit = placement.limit(values, has_signal=model.has_signal)
        page = render(
            "person.html",
            **shared,
            person=person,
            scan=scan,
            axis=Axis.around(*extent, scan.low, scan.high),
            probabilities=probabilities[scan.row].tolist(),
            class_range=[str(name) for name in ranges[scan.row]],
            largest=terms[:LARGEST],
            others=terms[LARGEST:],
            constant=last,
            brain=painter and painter.png(values, limit),
            limit=limit,
            trajectory=Trajectory.of(visits),
        )
        (folder / names[person]).write_text(page, encoding="utf-8")
    return [folder / name for name in names.values()]
