"""Interfaces that make, apply and adapt a model."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, TraitedSpec, traits

from ..options import Adaptation, Prediction, Study, Training
from . import specs
from .base import Step


class _FitInputs(specs.ScanInputs, specs.ExcludedInputs, specs.StudyInputs, specs.TrainingInputs):
    out_file = specs.out_name("model.json")


class _ModelOutputs(TraitedSpec):
    model_file = File(exists=True, desc="the model")
    excluded_file = File(exists=True, desc="the subjects left out, and why; with skip_invalid")


class ORGPFit(Step):
    """Train the ordinal Gaussian process, as `orgp fit` does."""

    input_spec = _FitInputs
    output_spec = _ModelOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.fit import fit_study

        out = folder / given["out_file"]
        fit_study(
            given["features_file"],
            specs.settings_of(Study, given),
            out,
            evaluation=specs.settings_of(Training, given),
            excluded_file=given.get("excluded_file"),
        )
        return {"model_file": out, "excluded_file": specs.excluded_beside(out, given)}


class _PredictInputs(specs.ScanInputs, specs.ExcludedInputs, specs.PredictionInputs):
    model_file = specs.ModelFile(mandatory=True, desc="a trained model, or oasis1")
    report = traits.Bool(False, usedefault=True, desc="also write a page for each person")
    out_file = specs.out_name("predictions.tsv")


class _PredictOutputs(TraitedSpec):
    predictions_file = File(exists=True, desc="each scan's stage, score and class probabilities")
    report_dir = Directory(exists=True, desc="the personal pages; with report")
    excluded_file = File(exists=True, desc="the scans left out, and why; with skip_invalid")


class ORGPPredict(Step):
    """Score scans with a trained model, as `orgp predict` does."""

    input_spec = _PredictInputs
    output_spec = _PredictOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.predict import predict_scans

        out = folder / given["out_file"]
        pages = folder / "pages" if given.get("report") else None
        predict_scans(
            given["model_file"],
            given["features_file"],
            out,
            report=pages,
            excluded_file=given.get("excluded_file"),
            **specs.options_in(Prediction, given),
        )
        return {
            "predictions_file": out,
            "report_dir": pages,
            "excluded_file": specs.excluded_beside(out, given),
        }


class _AdaptInputs(specs.ScanInputs, specs.AdaptationInputs):
    model_file = specs.ModelFile(mandatory=True, desc="a trained model, or oasis1")
    out_file = specs.out_name("adapted.json")


class ORGPAdapt(Step):
    """Teach a model a new site or scanner from its controls, as `orgp adapt` does."""

    input_spec = _AdaptInputs
    output_spec = _ModelOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.adapt import adapt_model

        out = folder / given["out_file"]
        adapt_model(given["model_file"], given["features_file"], out, **specs.options_in(Adaptation, given))
        return {"model_file": out, "excluded_file": specs.excluded_beside(out, given)}
