"""Interfaces that make a study's two tables: its features and its labels."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits
from nipype.utils.misc import flatten

from ..errors import InputError, listing
from ..options import Labelling, Selection
from ..paths import PathLike
from . import specs
from .base import InputFile, InputFolder, InputPath, Step


class _FeaturesInputs(specs.SourceInputs, specs.SelectionInputs):
    sources = InputMultiObject(
        InputPath(),
        mandatory=True,
        xor=["subjects_dir"],
        desc="SUBJECTS_DIRs, subjects' folders or tables, merged by subject",
    )
    subjects_dir = InputFolder(mandatory=True, xor=["sources"], desc="a SUBJECTS_DIR, as ReconAll gives it")
    subject_id = InputMultiObject(
        traits.CStr, requires=["subjects_dir"], hash_files=False, desc="the subjects in it. Default: all"
    )
    out_file = specs.out_name("features.tsv")

    def subject_folders(self) -> list[Path]:
        # A MapNode's own inputs hold a list for each of its items.
        return [Path(self.subjects_dir, name) for name in flatten(list(self.subject_id or [""]))]

    def watched(self, name: str, paths: list[Path]) -> Iterable[PathLike]:
        return super().watched("sources", self.subject_folders() if name == "subjects_dir" else paths)


class _FeaturesOutputs(TraitedSpec):
    features_file = File(exists=True, desc="one row of features per scan")
    excluded_file = File(exists=True, desc="the scans left out, and why; with skip_invalid")


class ExtractFeatures(Step):
    """Read FreeSurfer's stats files or tables into features.tsv, as `orgp features` does."""

    input_spec = _FeaturesInputs
    output_spec = _FeaturesOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        from ..steps.features import export_features

        out = folder / given["out_file"]
        sources = list(map(Path, given.get("sources", ()))) or self.inputs.subject_folders()
        if absent := [path.name for path in sources if not path.exists()]:
            raise InputError(f"{given['subjects_dir']} has no subject {listing(absent)}. Check subject_id.")
        export_features(sources, out, **specs.options_in(Selection, given))
        return {"features_file": out, "excluded_file": specs.excluded_beside(out, given)}


class _LabelsInputs(specs.LabellingInputs):
    visits_file = InputFile(mandatory=True, desc="one row per visit: ID, time and diagnosis")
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
        export_labels(given["visits_file"], out, **specs.options_in(Labelling, given))
        return {"participants_file": out, "excluded_file": specs.excluded_beside(out, given)}
