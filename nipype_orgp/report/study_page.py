"""The study report and its summary for sharing: self-contained pages, with the figures beside them."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from PIL import Image

from ..cohort import Cohort
from ..errors import Exclusion
from ..evaluation.result import TINY_CLASS
from ..limits import FEWEST_PEOPLE
from ..maps.weights import SIGNIFICANT, Weights
from ..model import FLAGS, Model
from ..options import Evaluation
from ..paths import PAGES_FOLDER, PAGES_INDEX, SUMMARY_FILE
from . import contrasts, figures, findings, gallery, sample, sharing
from .colours import UNTRAINED, class_colours
from .demographics import demographics
from .everyone import everyone
from .formatting import MEASURES, Result
from .methods import write_methods
from .pages import render
from .viewer import surface_data

_WEBP_PIXELS = 16_383


def _compressed(png: Path) -> bytes:
    """A shaded brain takes a sixth of the space as WebP, which keeps the report small enough to email."""
    webp = BytesIO()
    with Image.open(png) as image:
        image.thumbnail((_WEBP_PIXELS, _WEBP_PIXELS))  # a chart of thousands of features is taller
        image.convert("RGB").save(webp, "webp", quality=88, method=1)
    return webp.getvalue()


class Pages(NamedTuple):
    """The files in the folder of personal pages: by ID, and the contact sheet if there is one."""

    names: Mapping[str, str]
    contact_sheet: str = ""


def write_study_report(
    page: Path,
    *,
    model: Model,
    cohort: Cohort,
    evaluation: Evaluation,
    metrics: Result,
    predictions: pd.DataFrame,
    excluded: Sequence[Exclusion],
    brain: Mapping[str, Path],
    captions: Mapping[str, str],
    weights: Weights,
    formats: Sequence[str] = (),
    pages: Pages | None = None,
) -> None:
    """Write `page`; beside it the summary, the figures and any `pages`' index. The caller stages the write.

    `predictions` holds the rows of all_predictions.tsv; `brain` and `captions` are the maps' PNG files and
    their captions, under "weights", "pattern" and "ranking".
    """
    simulated = metrics["simulated"] or model.simulated
    marks = ["Simulated data"] * simulated + ["The model found no signal"] * (not model.has_signal)
    stamp, labels = ". ".join(marks), list(metrics["cohort"]["counts"])
    images = gallery.save_figures(page.parent / gallery.FOLDER, metrics, predictions, stamp, formats)
    left_out = sample.left_out(metrics, excluded)
    flags = sample.flagged(pd.concat(one[["participant_id", "flags"]] for one in (cohort.table, predictions)))
    people = everyone(cohort, metrics, predictions, left_out, flags, pages.names if pages else {})
    ranked = weights.table.sort_values("pattern", key=abs, ascending=False, kind="stable")
    common = {
        "model": model,
        "simulated": simulated,
        "glossary": contrasts.spelt_out([metrics["settings"]["label"], *labels]),
        "headline": findings.headline(metrics),
        "verdict": findings.verdict,
        "simpler_models": findings.simpler_models,
        "head_size_finding": findings.head_size_finding,
        "comparisons": findings.comparisons,
        "distinct_contrasts": contrasts.distinct_contrasts,
        "contrast_title": contrasts.contrast_title,
        "has_tiny_class": sharing.has_tiny_class,
        "numbered": contrasts.numbered(metrics["classes"]),
        "positive": contrasts.span(metrics, metrics["contrasts"]["all"]["positive"]),
        "later": contrasts.side_names(metrics)[1],
        "measures": MEASURES,
        "colours": class_colours(metrics["classes"]),
        "untrained": UNTRAINED,
        "meanings": FLAGS,
        "files": {
            "figures": gallery.FOLDER,
            "summary": SUMMARY_FILE,
            "pages": PAGES_FOLDER,
            "index": PAGES_INDEX,
        },
        "most_points": figures.MOST_POINTS,
        "most_per_group": figures.MOST_POINTS_PER_GROUP,
        "fewest": FEWEST_PEOPLE,
        "small_class": TINY_CLASS,
        "significant": SIGNIFICANT,
        "shares": model.block_shares().to_dict("records"),
        "features": ranked.assign(title=ranked.index.map(weights.title)).to_dict("records"),
        "brain": {name: _compressed(path) for name, path in brain.items()},
        "captions": captions,
        "surface": surface_data(weights),
    }
    text = render(
        "study.html",
        **common,
        sharing=False,
        metrics=metrics,
        notes=[sample.without_folders(note) for note in metrics["notes"]],
        demographics=demographics(cohort, evaluation, labels),
        left_out=left_out,
        flags=flags,
        everyone=people,
        images=images,
        methods=write_methods(model, metrics, cohort.table, excluded),
    )
    page.write_text(text, encoding="utf-8")

    # The summary is given nothing that names a person. An exclusion's reason can quote their measurements.
    shared, main = sharing.without_individuals(metrics), metrics["design"]
    text = render(
        "study.html",
        **common,
        sharing=True,
        metrics=shared,
        notes=shared["notes"],
        demographics=demographics(cohort, evaluation, labels, FEWEST_PEOPLE),
        left_out=sum(one.n for one in left_out),
        flags=[(one.text, one.n) for one in flags],
        images={main: gallery.figures_for_sharing(images[main], metrics, shared, predictions, stamp)},
        methods=write_methods(model, shared, cohort.table),
    )
    page.with_name(SUMMARY_FILE).write_text(text, encoding="utf-8")
    if pages:
        text = render("index.html", **common, metrics=metrics, everyone=people, report=page.name, pages=pages)
        (page.parent / PAGES_FOLDER / PAGES_INDEX).write_text(text, encoding="utf-8")
