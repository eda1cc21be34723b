"""The study report: one self-contained page, with its statistical figures beside it."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import pandas as pd
from PIL import Image

from ..cohort import Cohort
from ..errors import Exclusion
from ..model import FLAGS, Model
from ..options import Evaluation
from . import contrasts, figures, findings, gallery, sample
from .colours import UNTRAINED, class_colours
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
    formats: Sequence[str] = (),
) -> None:
    """Write `page`, and the figures in a folder beside it. The caller stages the write.

    `predictions` holds the rows of all_predictions.tsv; `brain` and `captions` are the maps' PNG files and
    their captions, under "weights", "pattern" and "ranking".
    """
    simulated = metrics["simulated"] or model.simulated
    marks = ["Simulated data"] * simulated + ["The model found no signal"] * (not model.has_signal)
    text = render(
        "study.html",
        model=model,
        metrics=metrics,
        simulated=simulated,
        notes=[sample.without_folders(note) for note in metrics["notes"]],
        headline=findings.headline(metrics),
        verdict=findings.verdict,
        simpler_models=findings.simpler_models,
        head_size_finding=findings.head_size_finding,
        comparisons=findings.comparisons,
        distinct_contrasts=contrasts.distinct_contrasts,
        contrast_title=contrasts.contrast_title,
        numbered=contrasts.numbered(metrics["classes"]),
        positive=contrasts.span(metrics, metrics["contrasts"]["all"]["positive"]),
        later=contrasts.side_names(metrics)[1],
        measures=MEASURES,
        colours=class_colours(metrics["classes"]),
        untrained=UNTRAINED,
        demographics=sample.demographics(cohort, evaluation, list(metrics["cohort"]["counts"])),
        left_out=sample.left_out(metrics, excluded),
        flags=sample.flagged(
            pd.concat(scans[["participant_id", "flags"]] for scans in (cohort.table, predictions))
        ),
        meanings=FLAGS,
        folder=gallery.FOLDER,
        images=gallery.save_figures(
            page.parent / gallery.FOLDER, metrics, predictions, ". ".join(marks), formats
        ),
        most_points=figures.MOST_POINTS,
        most_per_group=figures.MOST_POINTS_PER_GROUP,
        shares=model.block_shares().to_dict("records"),
        brain={name: _compressed(path) for name, path in brain.items()},
        captions=captions,
        surface=surface_data(model),
        methods=write_methods(model, metrics, cohort.table, excluded),
    )
    page.write_text(text, encoding="utf-8")
