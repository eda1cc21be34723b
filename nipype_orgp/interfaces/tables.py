"""Interfaces that make a study's two tables: its features and its labels."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from . import specs
from .base import ContentInputs, InputFile, InputPath, Step


class _SourcesInputs(specs.SourceInputs, specs.FeatureSetInputs):
    sources = InputMultiObject(
        InputPath(), mandatory=True, desc="SUBJECTS_DIRs, subjects' folders or tables, merged by subject"
    )


class _FeaturesInputs(_SourcesInputs, specs.SkipInputs):
    ignore = specs.names("columns of a table that are never features")
    out_file = specs.out_name("features.tsv")


class _FeaturesOutputs(TraitedSpec):
    features_file = File(exists=True, desc="one row of features per scan")
    excluded_file = File(exists=True, desc="the scans left out, and why; with skip_invalid")


class ExtractFeatures(Step):
    """Read FreeSurfer's stats files or tables into features.tsv, as `orgp features` does."""

    input_spec: type[ContentInputs] = _FeaturesInputs
    output_spec = _FeaturesOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.features import export_features

        out = folder / given.get("out_file", "features.tsv")
        export_features(given["sources"], out, **specs.only(given, "features", "ignore", "skip_invalid"))
        return {"features_file": out, "excluded_file": specs.excluded_beside(out, given)}


class _StudyFeaturesInputs(_SourcesInputs, specs.StudyColumns, specs.EvaluationColumns, specs.ExcludedInputs):
    untabled_file = InputFile(desc="the scans that were kept from FreeSurfer's table tools, and why")


class StudyFeatures(ExtractFeatures):
    """ExtractFeatures at the head of a study.

    It leaves out the columns that the study's options name. It hands unusable scans on in `excluded_file`,
    so that the node which also knows the sheet can list every unusable subject at once.
    """

    input_spec = _StudyFeaturesInputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..cohort import named_columns
        from ..tables import read_excluded, write_excluded

        study = specs.study_of({**given, "participants_file": ""})  # this node never opens the sheet
        ignore = [*named_columns(study), *specs.evaluation_of(given).columns]
        outputs = super()._run_step({**given, "ignore": ignore, "skip_invalid": True}, folder)
        lists = [*specs.only(given, "excluded_file", "untabled_file").values(), outputs["excluded_file"]]
        excluded = [one for file in lists if file for one in read_excluded(file)]
        write_excluded(excluded, folder / "excluded.tsv")
        return {**outputs, "excluded_file": folder / "excluded.tsv"}


class _LabelsInputs(specs.IdInputs, specs.SkipInputs):
    visits_file = InputFile(mandatory=True, desc="one row per visit: ID, time and diagnosis")
    horizon = traits.Range(
        low=0.0, value=12.0, usedefault=True, desc="months within which a conversion counts as MCI-c"
    )
    time = specs.text("the column of visit codes, months or dates")
    diagnosis = specs.names("the columns of diagnoses")
    codes = traits.Dict(traits.CStr, traits.Str, desc="what other diagnoses mean, as {value: CN, MCI or AD}")
    clinical = specs.names("measures to carry over, as they stood at the horizon")
    window = traits.Float(desc="months by which a visit may miss the horizon")
    out_file = specs.out_name("participants.tsv")


class _LabelsOutputs(TraitedSpec):
    participants_file = File(exists=True, desc="each person's group")
    excluded_file = File(exists=True, desc="the people left out, and why; with skip_invalid")


class LabelVisits(Step):
    """Turn visit histories into the paper's groups, as `orgp labels` does."""

    input_spec = _LabelsInputs
    output_spec = _LabelsOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.labels import export_labels

        out = folder / given["out_file"]
        settings = specs.only(given, "horizon", "id", "time", "diagnosis", "codes", "clinical", "window")
        export_labels(given["visits_file"], out, **settings, skip_invalid=given.get("skip_invalid", False))
        return {"participants_file": out, "excluded_file": specs.excluded_beside(out, given)}
