"""Evaluate a study: `orgp evaluate` and the ORGPEvaluate interface."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..cohort import load_cohort
from ..evaluation import evaluate
from ..options import Evaluation, Study
from ..output import EVALUATION_FILES, EXCLUDED_FILE, PathLike, check_targets, staged
from ..tables import read_excluded, write_excluded, write_table
from .outputs import note_excluded


def evaluate_study(
    sources: Sequence[PathLike],
    study: Study,
    out_dir: PathLike,
    evaluation: Evaluation | None = None,
    *,
    excluded_file: PathLike | None = None,
) -> Path:
    """Write EVALUATION_FILES to `out_dir`. `excluded_file` lists the scans that an earlier step left out."""
    evaluation = evaluation or Evaluation()
    inputs = [*sources, *study.files]
    check_targets([Path(out_dir, name) for name in EVALUATION_FILES], inputs)
    earlier = read_excluded(excluded_file) if excluded_file else []
    cohort = load_cohort(sources, study, ignore=evaluation.columns, earlier=earlier)
    # Staged first, so that a folder that cannot be written to is found before the long work.
    with staged(out_dir, inputs=inputs) as folder:
        results = evaluate(cohort, evaluation, skip_invalid=study.skip_invalid)
        write_table(results.predictions, folder / "predictions.tsv")
        write_table(results.all_predictions, folder / "all_predictions.tsv")
        write_table(results.fold_weights, folder / "fold_weights.tsv")
        write_excluded(results.excluded, folder / EXCLUDED_FILE)
        text = json.dumps(results.metrics, indent=1, allow_nan=False)
        (folder / "metrics.json").write_text(text + "\n", encoding="utf-8")
    note_excluded(results.excluded, EXCLUDED_FILE)
    return Path(out_dir)
