"""The nodes of the study workflow, which read the cohort once and pass it on."""

import pickle
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec

from ..options import Evaluation, Study, Training
from . import specs
from .base import InputFile, InputPath, Step
from .results import EvaluateOutputs, ReportInputs, StudyReport, evaluation_outputs

# Only these, so that other folds or another seed do not make the node read again.
_NamedColumns: Any = specs.declared(Evaluation, only=("clinical", "group", "by", "test"))


class _ReadInputs(
    specs.SourceInputs,
    specs.ExcludedInputs,
    specs.StudyInputs,
    _NamedColumns,
):
    sources = InputMultiObject(InputPath(), mandatory=True, desc="SUBJECTS_DIRs, subjects' folders or tables")
    untabled_file = InputFile(desc="the scans that were kept from FreeSurfer's table tools, and why")


class _ReadOutputs(TraitedSpec):
    features_file = File(exists=True, desc="one row of features per scan")
    cohort_file = File(exists=True, desc="the labelled people with all their columns, for this graph alone")


class ReadCohort(Step):
    """Read the scans and the sheets, and join them."""

    input_spec = _ReadInputs
    output_spec = _ReadOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..features import note_flags
        from ..steps.reading import read_study
        from ..tables import write_table

        settings = (specs.settings_of(Study, given), specs.settings_of(Evaluation, given))
        scans, cohort = read_study(
            given["sources"], *settings, given.get("excluded_file"), given.get("untabled_file")
        )
        note_flags(scans.table["flags"])
        (folder / "cohort.pickle").write_bytes(pickle.dumps(cohort))
        return {
            "features_file": write_table(scans.table, folder / "features.tsv"),
            "cohort_file": folder / "cohort.pickle",
        }


class _CohortInputs(specs.ContentInputs):
    cohort_file = InputFile(mandatory=True, desc="from ReadCohort")


def _cohort(given: dict[str, Any]) -> Any:
    return pickle.loads(Path(given["cohort_file"]).read_bytes())


class _FitInputs(_CohortInputs, specs.TrainingInputs):
    pass


class _FitOutputs(TraitedSpec):
    model_file = File(exists=True, desc="the model")


class FitCohort(Step):
    """ORGPFit for a cohort that has been read."""

    input_spec = _FitInputs
    output_spec = _FitOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..evaluation import fit_training_set

        model = fit_training_set(_cohort(given), specs.settings_of(Training, given))
        return {"model_file": model.save(folder / "model.json")}


class _EvaluateInputs(_CohortInputs, specs.ThreadInputs, specs.EvaluationInputs, specs.SkippingInputs):
    model_file = InputFile(mandatory=True, desc="from FitCohort; an independent test measures it")


class EvaluateCohort(Step):
    """ORGPEvaluate for a cohort that has been read, and its model."""

    input_spec = _EvaluateInputs
    output_spec = EvaluateOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..evaluation import evaluate
        from ..model import load_model
        from ..steps.evaluate import write_results

        evaluation, model = specs.settings_of(Evaluation, given), load_model(given["model_file"])
        results = evaluate(
            _cohort(given), evaluation, skip_invalid=given.get("skip_invalid", False), model=model
        )
        (out := folder / "evaluation").mkdir()
        write_results(results, out)
        return evaluation_outputs(out)


class _ReportInputs(_CohortInputs, ReportInputs):
    pass


class ReportCohort(StudyReport):
    """StudyReport for a cohort that has been read."""

    input_spec = _ReportInputs

    def _cohort(self, given: dict[str, Any]) -> Any:
        return _cohort(given)
