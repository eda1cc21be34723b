"""Compare two evaluations: `orgp compare`, `compare_evaluations` and the ORGPCompare interface."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..evaluation.comparison import Evaluated, compare
from ..output import staged_file
from ..paths import PathLike
from ..tables import read_table
from .metrics_file import read_metrics, write_metrics

FILES = ("metrics.json", "predictions.tsv")


def compare_evaluations(
    first: Any, second: Any, out: PathLike | None = None, *, skip_invalid: bool = False
) -> dict[str, Any]:
    """Compare two evaluations of the same people, as `orgp compare` does.

    Parameters
    ----------
    first, second : path or StudyResults
        A folder that `orgp evaluate` or `orgp run` wrote, or what `evaluate_model` returned.
    out : path, optional
        Also write the result here, as JSON.
    skip_invalid : bool
        Go on without the people who are in only one of them.

    Returns
    -------
    dict
        The metrics under "first" and "second", and the first's minus the second's under "difference". The 95%
        interval of `x` is `x_ci`.

    Examples
    --------
    >>> from nipype_orgp import evaluate_model
    >>> from nipype_orgp.demo import simulate_people
    >>> results = evaluate_model(*simulate_people(100), folds=3)
    >>> compare_evaluations(results, results)["difference"]["contrasts"]["all"]["auc"]
    0.0
    """
    result = compare(_evaluated(first, "first"), _evaluated(second, "second"), skip_invalid=skip_invalid)
    if out is not None:
        folders = [one for one in (first, second) if isinstance(one, str | os.PathLike)]
        with staged_file(out, [Path(folder, name) for folder in folders for name in FILES]) as path:
            write_metrics(result, path)
    return result


def _evaluated(source: Any, name: str) -> Evaluated:
    if not isinstance(source, str | os.PathLike):
        return Evaluated(name, source.metrics, source.predictions)
    metrics = read_metrics(Path(source, FILES[0]))
    table = read_table(Path(source, FILES[1]))
    if not table.find("label"):
        raise InputError(
            f"{table.path} has no labels, so it is not an evaluation's. Evaluate the study again."
        )
    numbers = ["orchid", *(f"p_{one}" for one in metrics["classes"])]
    numbers += [one for one in ("months_at_risk", "converted", "cluster") if table.find(one)]
    columns = {one: table.text(one) for one in ("participant_id", "label")}
    predictions = pd.DataFrame(columns | {one: table.numbers(one) for one in numbers})
    if predictions["participant_id"][predictions["label"].isin(metrics["classes"])].nunique() != metrics["n"]:
        raise InputError(f"The two files of {source} are not of the same people. Evaluate the study again.")
    return Evaluated(str(source), metrics, predictions)
