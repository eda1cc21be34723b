"""Interfaces that make, apply and adapt a model."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, TraitedSpec, traits

from . import specs
from .base import InputFile, Step


class _FitInputs(specs.ScanInputs, specs.StudyInputs, specs.TrainingInputs, specs.ExcludedInputs):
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
            specs.study_of(given),
            out,
            evaluation=specs.evaluation_of(given),
            excluded_file=given.get("excluded_file"),
        )
        return {"model_file": out, "excluded_file": specs.excluded_beside(out, given)}


class _PredictInputs(specs.ScanInputs, specs.SheetInputs, specs.ExcludedInputs):
    model_file = InputFile(mandatory=True, desc="a trained model")
    participants_file = InputFile(desc="sheet with the covariates and the site, if the model uses them")
    prevalence = traits.List(traits.Float, desc="each class's share of the population; unset, equal shares")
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
            participants=given.get("participants_file"),
            report=pages,
            **specs.only(given, "id", "extra", "prevalence", "skip_invalid", "excluded_file"),
        )
        return {
            "predictions_file": out,
            "report_dir": pages,
            "excluded_file": specs.excluded_beside(out, given),
        }


class _AdaptInputs(specs.ScanInputs, specs.SheetInputs):
    model_file = InputFile(mandatory=True, desc="a model trained with a site column")
    label = specs.text("the sheet's column of classes; unset, the model's")
    out_file = specs.out_name("adapted.json")


class ORGPAdapt(Step):
    """Teach a model a new site from that site's controls, as `orgp adapt` does."""

    input_spec = _AdaptInputs
    output_spec = _ModelOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.adapt import adapt_model

        out = folder / given["out_file"]
        adapt_model(
            given["model_file"],
            given["features_file"],
            out,
            participants=given["participants_file"],
            **specs.only(given, "id", "label", "extra", "skip_invalid"),
        )
        return {"model_file": out, "excluded_file": specs.excluded_beside(out, given)}
