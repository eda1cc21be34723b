"""Evaluate a study: `orgp evaluate` and the ORGPEvaluate interface."""

from collections.abc import Sequence
from pathlib import Path

from ..evaluation import Results, evaluate
from ..options import Evaluation, Study
from ..output import staged
from ..paths import EVALUATION_FILES, EXCLUDED_FILE, PathLike
from ..tables import write_excluded, write_table
from ..targets import check_targets
from .metrics_file import write_metrics
from .outputs import note_excluded
from .reading import read_study

TRAJECTORIES_FILE = "trajectories.tsv"


def evaluate_study(
    sources: Sequence[PathLike],
    study: Study,
    out_dir: PathLike,
    evaluation: Evaluation | None = None,
    *,
    excluded_file: PathLike | None = None,
) -> Path:
    """Evaluate the model on held-out people, and write the metrics and predictions.

    Parameters
    ----------
    sources : list of paths
    study : Study
    out_dir : path
    evaluation : Evaluation, optional
    excluded_file : path, optional
        The scans that an earlier step left out of `sources`.

    Returns
    -------
    pathlib.Path
        `out_dir`.

    Examples
    --------
    >>> evaluate_study(["subjects"], Study(participants="participants.tsv"), "results")  # doctest: +SKIP
    """
    evaluation = evaluation or Evaluation()
    inputs = [*sources, *study.files]
    check_targets([Path(out_dir, name) for name in EVALUATION_FILES], inputs)
    _, cohort = read_study(sources, study, evaluation, excluded_file)
    if cohort.repeated is not None:
        check_targets([Path(out_dir, TRAJECTORIES_FILE)], inputs)
    # Staged first, so that a folder that cannot be written to is found before the long work.
    with staged(out_dir, inputs=inputs, remove=[Path(out_dir, TRAJECTORIES_FILE)]) as folder:
        write_results(evaluate(cohort, evaluation, skip_invalid=study.skip_invalid), folder)
    return Path(out_dir)


def write_results(results: Results, folder: Path) -> None:
    """Write EVALUATION_FILES, and the trajectories if there are any."""
    write_table(results.predictions, folder / "predictions.tsv")
    write_table(results.all_predictions, folder / "all_predictions.tsv")
    write_table(results.fold_weights, folder / "fold_weights.tsv")
    if results.trajectories is not None:
        write_table(results.trajectories, folder / TRAJECTORIES_FILE)
    write_excluded(results.excluded, folder / EXCLUDED_FILE)
    note_excluded(results.excluded, EXCLUDED_FILE)
    write_metrics(results.metrics, folder / "metrics.json")
