"""Interfaces that make what goes into a paper: the evaluation, the maps and the report."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, InputMultiObject, TraitedSpec, traits

from . import specs
from .base import ContentInputs, InputFile, InputFolder, Step


class _EvaluateInputs(specs.ScanInputs, specs.StudyInputs, specs.EvaluationInputs, specs.ExcludedInputs):
    num_threads = specs.count(1, 1, "cores to use, which the node's n_procs also sets", nohash=True)
    out_dir = specs.out_name("evaluation")


class _EvaluateOutputs(TraitedSpec):
    evaluation_dir = Directory(exists=True, desc="every file of the evaluation")
    metrics_file = File(exists=True, desc="metrics.json")
    predictions_file = File(exists=True, desc="the held-out subjects' predictions")
    fold_weights_file = File(exists=True, desc="each fold's weights")
    excluded_file = File(exists=True, desc="the subjects left out, and why")


class ORGPEvaluate(Step):
    """Measure the model on held-out subjects, as `orgp evaluate` does."""

    input_spec = _EvaluateInputs
    output_spec = _EvaluateOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.evaluate import evaluate_study

        out = folder / given["out_dir"]
        evaluate_study(
            given["features_file"],
            specs.study_of(given),
            out,
            specs.evaluation_of(given),
            excluded_file=given.get("excluded_file"),
        )
        return {
            "evaluation_dir": out,
            "metrics_file": out / "metrics.json",
            "predictions_file": out / "predictions.tsv",
            "fold_weights_file": out / "fold_weights.tsv",
            "excluded_file": out / "excluded.tsv",
        }


class _FormatInputs(ContentInputs):
    formats = InputMultiObject(traits.Enum("png", "pdf", "svg"), desc="figure formats; PNG is always written")


class _MapsInputs(_FormatInputs):
    model_file = InputFile(mandatory=True, desc="a trained model")
    fold_weights_file = InputFile(desc="from ORGPEvaluate, to show each weight's stability")
    volume = InputFile(desc="your own aparc+aseg volume")
    annot = traits.Tuple(InputFile(), InputFile(), desc="your own (left, right) .annot files")
    out_dir = specs.out_name("maps")


class _MapsOutputs(TraitedSpec):
    maps_dir = Directory(exists=True, desc="every map and figure")
    weights_file = File(exists=True, desc="weights.tsv")
    weights_figure = File(exists=True, desc="weights.png")
    pattern_figure = File(exists=True, desc="pattern.png")


class WeightMaps(Step):
    """Put a model's weights and activation pattern on the brain, as `orgp maps` does."""

    input_spec = _MapsInputs
    output_spec = _MapsOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.maps import export_maps

        out = folder / given["out_dir"]
        export_maps(
            given["model_file"],
            out,
            fold_weights=given.get("fold_weights_file"),
            **specs.only(given, "formats", "volume", "annot"),
        )
        return {
            "maps_dir": out,
            "weights_file": out / "weights.tsv",
            "weights_figure": out / "weights.png",
            "pattern_figure": out / "pattern.png",
        }


class _ReportInputs(specs.StudyInputs, specs.EvaluationInputs, _FormatInputs):
    model_file = InputFile(mandatory=True, desc="from ORGPFit")
    features_file = InputFile(mandatory=True, desc="from ExtractFeatures")
    evaluation_dir = InputFolder(mandatory=True, desc="from ORGPEvaluate")
    maps_dir = InputFolder(mandatory=True, desc="from WeightMaps")
    out_dir = specs.out_name("report")


class _ReportOutputs(TraitedSpec):
    report_dir = Directory(exists=True, desc="the report and its figures")
    report_file = File(exists=True, desc="report.html, which stands alone")


class StudyReport(Step):
    """Write a study's report.html. Give it the options that ORGPEvaluate was given."""

    input_spec = _ReportInputs
    output_spec = _ReportOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.report import write_report

        out = folder / given["out_dir"] / "report.html"
        write_report(
            out,
            study=specs.study_of(given),
            evaluation=specs.evaluation_of(given),
            **specs.only(given, "model_file", "evaluation_dir", "maps_dir", "features_file", "formats"),
        )
        return {"report_dir": out.parent, "report_file": out}
