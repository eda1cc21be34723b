"""A printable page for each person. Its charts are HTML and its brain is pre-rendered, so it is cheap."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .. import maps
from ..cohort import Cohort
from ..errors import listing
from ..maps.captions import head_size_phrase
from ..model import FLAGS, WITHHELD, Model
from ..model.covariates import MIN_CONTROLS
from ..output import PathLike
from ..progress import track
from ..recon.preview import Preview
from .axis import Axis
from .colours import class_colours
from .page_names import page_names
from .pages import render
from .regions import DIGITS, Term, comparison, measurement, round_together
from .segmentation import OwnAnatomy
from .trajectory import Trajectory, Visit, latest

LARGEST = 8


def _visits(cohort: Cohort, predictions: pd.DataFrame, years: pd.Series) -> dict[str, list[Visit]]:
    scans = zip(
        predictions["participant_id"],
        cohort.note("session_id"),
        years,
        cohort.note("stream"),
        predictions["orchid"],
        predictions["orchid_sd"],
        predictions["predicted"].fillna(""),
        predictions["flags"],
        strict=True,
    )
    people = defaultdict(list)
    for row, (person, session, time, stream, score, sd, predicted, flags) in enumerate(scans):
        tokens = flags.split(";") if flags else []
        people[person].append(Visit(row, session, time, stream == "long", score, sd, str(predicted), tokens))
    return people


def _training_groups(model: Model) -> dict[str, np.ndarray | None]:
    """Each class's 5th, 25th, 50th, 75th and 95th centile of the out-of-fold score; None for a tiny one."""
    return {
        name: None if scores.hasnans else np.interp([0.05, 0.25, 0.5, 0.75, 0.95], scores.index, scores)
        for name, scores in model.reference.items()
    }


def write_personal_pages(
    folder: PathLike,
    *,
    model: Model,
    cohort: Cohort,
    predictions: pd.DataFrame,
    years: pd.Series,
    prevalence: Sequence[float] | None = None,
    preview_of: Callable[[int], Preview | None] = lambda row: None,
) -> list[Path]:
    """Write one page per person. The caller stages the write.

    Parameters
    ----------
    folder : path
    model : Model
    cohort, predictions, years
        A row per scan, in the same order: as the model read it, what `Model.stage` gave it, and its time.
    prevalence : sequence of float, optional
        What `predictions` assumed, if not equal classes.
    preview_of : callable, optional
        Gives the slices of the scan in a row, where its images are there.

    Returns
    -------
    list of pathlib.Path
        The pages, in the order of the scans.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    people = _visits(cohort, predictions, years)
    names = page_names(people)
    frame, constant = model.contributions(cohort)
    contributions, features = frame.to_numpy(), list(frame.columns)
    distances = model.deviations(cohort).reindex(columns=features).to_numpy()
    design, weights = model.design(cohort), maps.as_weights(model)
    titles, placement = list(map(weights.title, features)), weights.placement()
    # Volumes may have been read in another unit than the model was trained on.
    scan_part = model.layout.scan
    types = [*cohort.feature_types[scan_part], *model.layout.features[scan_part.stop :]]
    programs = cohort.note("program").tolist()
    probabilities = predictions[[f"p_{name}" for name in model.classes]].to_numpy()
    ranges = predictions[["class_low", "class_high"]].to_numpy()
    groups = _training_groups(model)
    extent = [end for centiles in groups.values() if centiles is not None for end in centiles[[0, -1]]]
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
        "averaged": any(len(one.sides) > 1 for one in types),
        "head_size": head_size_phrase(weights.head_size),
        "few_controls": model.class_counts[0] < MIN_CONTROLS,
        "card": list(filter(None, model.provenance["card"].split("\n\n"))),
    }
    for person, visits in track(people.items(), "Writing personal pages", len(people)):
        scan = latest(visits)
        withheld = [flag for flag in scan.flags if flag in WITHHELD]
        exact = np.append(contributions[scan.row], constant)
        shown = round_together(exact, scan.score).tolist()
        columns = (
            titles,
            exact.tolist(),
            shown,
            types,
            design.X[scan.row].tolist(),
            distances[scan.row].tolist(),
        )
        terms = [
            Term(title, part, rounded, measurement(one, value, design.icv[scan.row]), z, comparison(one, z))
            for title, part, rounded, one, value, z in zip(*columns, strict=False)
        ]
        if not withheld:
            terms.sort(key=lambda term: -abs(term.exact))
        # The scores of a program that the model has not seen are on a scale of their own.
        scales = [("other-program" in visit.flags) and programs[visit.row] for visit in (scan, *visits)]
        alike = [visit for visit, scale in zip(visits, scales[1:], strict=True) if scale == scales[0]]
        values = dict(zip(features, exact, strict=False))
        limit = placement.limit(values, has_signal=model.has_signal)
        page = render(
            "person.html",
            **shared,
            person=person,
            scan=scan,
            withheld=withheld,
            axis=Axis.around(*extent, scan.low, scan.high),
            probabilities=probabilities[scan.row].tolist(),
            class_range=[str(name) for name in ranges[scan.row]],
            largest=terms[:LARGEST],
            others=terms[LARGEST:],
            constant=Term("Constant", constant, shown[-1]),
            brain=not withheld and painter and painter.png(values, limit),
            anatomy=OwnAnatomy.of(
                preview_of(scan.row), () if withheld else zip(types, exact, strict=False), limit
            ),
            limit=limit,
            trajectory=Trajectory.of(alike),
            unlike=len(visits) - len(alike),
        )
        (folder / names[person]).write_text(page, encoding="utf-8")
    return [folder / name for name in names.values()]
