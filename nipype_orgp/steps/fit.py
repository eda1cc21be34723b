"""Train a model: `orgp fit` and the ORGPFit interface."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ..cohort import Cohort, load_cohort
from ..evaluation import training_rows
from ..model import fit_model, model_text
from ..options import Evaluation, Study
from ..output import PathLike
from ..tables import read_excluded
from .outputs import staged_with_excluded

logger = logging.getLogger(__name__)


def fit_study(
    sources: Sequence[PathLike],
    study: Study,
    out: PathLike,
    *,
    evaluation: Evaluation | None = None,
    excluded_file: PathLike | None = None,
) -> Path:
    """Write the model to `out`. The test cohort that `evaluation` names, if any, is not trained on.

    `excluded_file` lists the scans that an earlier step left out of `sources`.
    """
    evaluation = evaluation or Evaluation()
    earlier = read_excluded(excluded_file) if excluded_file else []
    cohort = load_cohort(sources, study, ignore=evaluation.columns, earlier=earlier)
    training = cohort.take(training_rows(cohort, evaluation))
    model = fit_model(training, seed=evaluation.seed)
    _note_unadjusted(training)
    if not model.has_signal:
        logger.warning(
            "No signal: the features explain %s no better than chance, so the model's scores and maps mean "
            "nothing. Check that the labels belong to these scans.",
            cohort.label,
        )
    inputs = [*sources, *study.files, excluded_file]
    with staged_with_excluded(out, cohort.excluded if study.skip_invalid else None, inputs) as path:
        path.write_text(model_text(model), encoding="utf-8")
    return Path(out)


def _note_unadjusted(cohort: Cohort) -> None:
    controls = cohort.table[cohort.stages == 0]
    for name in cohort.covariates:
        if controls[name].nunique() < 2:
            logger.warning(
                "Everyone in %s has the same %s, so nothing is removed for it.", cohort.classes[0], name
            )
