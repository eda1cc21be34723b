"""Write a study's report: the last step of `orgp run`, and the StudyReport interface."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..errors import InputError, listing
from ..maps.weights import Weights, as_weights
from ..model import Model, load_model
from ..options import Evaluation
from ..output import staged
from ..paths import PAGES_FOLDER, PathLike
from ..report import gallery
from ..report.everyone import held_out_rows
from ..report.page_names import page_names
from ..report.study_page import Pages, write_study_report
from ..tables import read_excluded, read_table
from .metrics_file import read_metrics

_MAPS = ("weights", "pattern", "ranking")


def write_report(
    out: PathLike,
    *,
    model_file: PathLike,
    evaluation_dir: PathLike,
    maps_dir: PathLike,
    cohort: Cohort,
    evaluation: Evaluation,
    formats: Sequence[str] = (),
    pages: bool = False,
    sources: Sequence[PathLike] = (),
    inputs: Sequence[PathLike] = (),
) -> Path:
    """Write the report to `out`, and beside it summary.html and the statistical figures, in figures/.

    `cohort` and `evaluation` are what the model was fitted and evaluated with. The figures
    are PNG and SVG, and also PDF if `formats` has it. `pages` adds pages/, whose pictures of the
    segmentations come from those `sources` that are folders with images.
    """
    out = Path(out)
    results = _files(evaluation_dir, "evaluate", "metrics.json", "all_predictions.tsv", "excluded.tsv")
    drawings = _files(maps_dir, "maps", "captions.json", "weights.tsv", *(f"{name}.png" for name in _MAPS))
    metrics_file, predictions_file, excluded_file = results
    captions_file, weights_file, *images = drawings

    model, metrics = load_model(model_file), read_metrics(metrics_file)
    # The evaluation may have excluded people of the test cohort too.
    excluded = read_excluded(excluded_file)
    scans = zip(cohort.note("participant_id"), cohort.note("session_id"), strict=True)
    unusable = {(one.participant_id, one.session_id) for one in excluded}
    cohort = cohort.take([scan not in unusable for scan in scans])
    trained = [(name, metrics["cohort"]["training"][name]) for name in metrics["classes"]]
    fitted = list(zip(model.classes, model.class_counts, strict=True))
    if trained != fitted or len(cohort.labels) != metrics["cohort"]["n"]:
        raise InputError(
            f"{model_file}, {metrics_file} and the features do not describe the same people. "
            "Fit, evaluate and report with the same sources and options, as `orgp run` does."
        )

    inputs = [model_file, *inputs, *results, *drawings]
    # A figure of an earlier run that this one does not redraw could end up in the paper.
    earlier = [out.parent / gallery.FOLDER / name for name in gallery.FILES]
    predictions, written = _read_predictions(predictions_file), None
    with staged(out.parent, inputs=inputs, remove=earlier) as folder:
        if pages:
            from .held_out_pages import CONTACT_SHEET, write_held_out_pages

            scores = held_out_rows(metrics, predictions)["orchid"]
            names = page_names(scores.index.tolist())
            has_images = write_held_out_pages(
                folder / PAGES_FOLDER,
                model=model,
                cohort=cohort,
                evaluation=evaluation,
                scores=scores,
                names=names,
                report=out.name,
                sources=sources,
            )
            written = Pages(names, CONTACT_SHEET * has_images)
        write_study_report(
            folder / out.name,
            model=model,
            cohort=cohort,
            evaluation=evaluation,
            metrics=metrics,
            predictions=predictions,
            excluded=excluded,
            brain={path.stem: path for path in images},
            captions=json.loads(captions_file.read_bytes()),
            weights=_read_weights(model, weights_file),
            formats=formats,
            pages=written,
        )
    return out


def _files(folder: PathLike, command: str, *names: str) -> list[Path]:
    paths = [Path(folder, name) for name in names]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(f"{folder} lacks {listing(missing)}. Name the folder that `orgp {command}` wrote.")
    return paths


def _read_weights(model: Model, path: Path) -> Weights:
    """Add the pattern's intervals and p-values, if the maps were drawn with them."""
    weights, drawn = as_weights(model), pd.read_csv(path, sep="\t")
    own = weights.table["weight"]
    if len(drawn) != len(own) or not np.allclose(drawn["weight"], own, rtol=1e-6, atol=0):
        raise InputError(f"{path} is not of this model. Draw its maps again, with `orgp maps`.")
    tests = drawn.filter(like="pattern_").set_axis(weights.table.index)
    return replace(weights, table=weights.table.join(tests))


def _read_predictions(path: Path) -> pd.DataFrame:
    table, numbers = read_table(path, id_column="participant_id"), ["orchid", "clinical", "repeat"]
    table.expect(["design", "label", "predicted", "flags"], numbers=numbers)
    text = pd.DataFrame({name: table[name] for name in ("participant_id", "design", "label", "predicted")})
    text["flags"] = table.text("flags")
    return text.assign(**{name: table.numbers(name) for name in numbers if table.find(name)})
