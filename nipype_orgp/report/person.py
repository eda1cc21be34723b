"""A printable page for each person. Its charts are HTML and its brain is pre-rendered, so it is cheap."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import maps
from ..atlases import Feature
from ..cohort import Cohort
from ..errors import listing
from ..maps.captions import head_size_phrase
from ..model import FLAGS, WITHHELD, Model
from ..model.covariates import MIN_CONTROLS
from ..paths import PAGES_INDEX, PathLike
from ..progress import track
from ..recon.preview import Preview
from .axis import Axis
from .colours import class_colours
from .contrasts import spelt_out
from .page_names import page_names
from .pages import render
from .regions import DIGITS, Term, comparison, measurement, round_together
from .segmentation import OwnAnatomy
from .trajectory import Trajectory, Visit, latest

LARGEST = 8


class HeldOut(NamedTuple):
    """What the pages of a study add: they are of people whom the model is known not to have seen."""

    #: The report's file, in the folder above.
    report: str
    #: The page of everyone in the study, by ID.
    names: Mapping[str, str]
    #: All the scans of those who have several.
    visits: Mapping[str, list[Visit]]


@lru_cache(1)
def _painter(features: tuple[Feature, ...]) -> maps.BrainPainter:
    """The models of a study's folds share one."""
    return maps.BrainPainter(maps.Placement(features))


def visits_by_person(cohort: Cohort, predictions: pd.DataFrame, years: pd.Series) -> dict[str, list[Visit]]:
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
        given = str(predicted) if WITHHELD.keys().isdisjoint(tokens) else ""
        people[person].append(Visit(row, session, time, stream == "long", score, sd, given, tokens))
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
    held_out: HeldOut | None = None,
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
    held_out : HeldOut, optional
        For `orgp run --pages`.

    Returns
    -------
    list of pathlib.Path
        The pages, in the order of the scans.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    people = visits_by_person(cohort, predictions, years)
    names = held_out.names if held_out else page_names(people)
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
    painter = _painter(tuple(weights.features.values())) if placement.drawn else None
    risks = predictions[model.risk.columns if model.risk else []].to_numpy(float)
    blocks = np.array([one.block for one in model.layout.features])
    shared = {
        "held_out": held_out,
        "index": PAGES_INDEX,
        "simulated": cohort.simulated,
        "glossary": spelt_out(model.classes),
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
    # A study shows the progress of its folds.
    for person, visits in (
        people.items() if held_out else track(people.items(), "Writing personal pages", len(people))
    ):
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
        course = held_out.visits.get(person, []) if held_out else alike
        values = dict(zip(features, exact, strict=False))
        limit = placement.limit(values, has_signal=model.has_signal)
        page = render(
            "person.html",
            **shared,
            person=person,
            scan=scan,
            withheld=withheld,
            label=cohort.labels[scan.row] if held_out else "",
            risks=[None if np.isnan(risk) else risk for risk in risks[scan.row].tolist()],
            lacking=list(dict.fromkeys(blocks[np.isnan(design.X[scan.row])].tolist())),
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
            trajectory=Trajectory.of(course),
            unlike=len(visits) - len(alike),
        )
        (folder / names[person]).write_text(page, encoding="utf-8")
    return [folder / name for name in map(names.__getitem__, people)]
