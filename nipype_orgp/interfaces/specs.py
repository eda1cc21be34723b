"""The inputs that several interfaces share. Each has the name and the default of its command-line option."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from nipype.interfaces.base import InputMultiObject, traits

from ..options import FEATURE_SETS, Evaluation, Study
from ..output import excluded_path
from .base import ContentInputs, InputFile, InputPath


def text(desc: str, default: str | None = None, **metadata: Any) -> Any:
    """Return a trait for a name, which is never looked at as an input file."""
    return traits.Str(default or "", usedefault=bool(default), hash_files=False, desc=desc, **metadata)


def names(desc: str) -> Any:
    return InputMultiObject(traits.CStr, hash_files=False, desc=desc)


def count(least: int, default: int, desc: str, **metadata: Any) -> Any:
    return traits.Range(low=least, value=default, usedefault=True, desc=desc, **metadata)


def out_name(default: str) -> Any:
    return traits.CStr(default, usedefault=True, hash_files=False, desc="what to write, in the node's folder")


class FeatureSetInputs(ContentInputs):
    features = traits.Enum(
        *FEATURE_SETS,
        desc="which features to use; unset, all those of a features.tsv, and the paper's from other sources",
    )


class SkipInputs(ContentInputs):
    skip_invalid = traits.Bool(False, usedefault=True, desc="go on without unusable subjects")


class SourceInputs(ContentInputs):
    """For inputs that name SOURCEs: of a SUBJECTS_DIR, only the files that are read are watched."""

    def watched(self, name: str, paths: list[Path]) -> Iterable[Path]:
        if name in ("sources", "features_file") and any(path.is_dir() for path in paths):
            from ..freesurfer import source_files

            return source_files(paths)
        return super().watched(name, paths)


class ScanInputs(SourceInputs, SkipInputs):
    features_file = InputMultiObject(
        InputPath(), mandatory=True, desc="features.tsv from ExtractFeatures, or any other sources"
    )


class ExcludedInputs(ContentInputs):
    excluded_file = InputFile(desc="excluded.tsv of an earlier node, whose reasons are then reported")


class IdInputs(ContentInputs):
    id = text("the sheet's column of IDs")


class SheetInputs(IdInputs):
    participants_file = InputFile(mandatory=True, desc="sheet with each person's ID and label")
    extra = traits.Dict(traits.Str, InputFile(), desc="further blocks of features, as {name: table}")


class StudyColumns(IdInputs):
    label = text("the sheet's column of classes", Study.label)
    covariates = names("columns whose effects are removed, such as age and sex")
    site = text("the column of sites or scanners to harmonise")


class StudyInputs(SheetInputs, StudyColumns, FeatureSetInputs, SkipInputs):
    order = names("the classes, mildest first")


class TestInputs(ContentInputs):
    test = traits.Tuple(
        traits.Str,
        traits.CStr,
        hash_files=False,
        desc="(column, value) that marks an independent test cohort",
    )


class TrainingInputs(TestInputs):
    seed = count(0, Evaluation.seed, "seed of every random draw")


class EvaluationColumns(TestInputs):
    clinical = text("the column of a clinical measure to correlate with the score")
    group = text("the column whose groups are held out whole")


class EvaluationInputs(TrainingInputs, EvaluationColumns):
    folds = count(2, Evaluation.folds, "cross-validation folds")
    repeats = count(1, Evaluation.repeats, "rounds of new folds")
    permutations = count(0, Evaluation.permutations, "refits on shuffled labels, for a p-value")
    split = traits.CStr(hash_files=False, desc="first class of the disease-like side")


def study_of(given: dict[str, Any]) -> Study:
    return Study(participants=given["participants_file"], **_settings(Study, {"features": None, **given}))


def evaluation_of(given: dict[str, Any]) -> Evaluation:
    return Evaluation(nprocs=given.get("num_threads", 1), **_settings(Evaluation, given))


def inputs_of(study: Study, evaluation: Evaluation) -> dict[str, Any]:
    """Return the interface inputs that stand for these settings: the inverse of the two functions above."""
    given = {**vars(study), **vars(evaluation)}
    renamed = {"participants": "participants_file", "nprocs": "num_threads"}
    return {renamed.get(name, name): value for name, value in given.items() if value not in (None, (), {})}


def _settings(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    values = {field.name: given[field.name] for field in fields(kind) if field.name in given}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def only(given: dict[str, Any], *wanted: str) -> dict[str, Any]:
    """Return those of the wanted inputs that are set, so that a step's own defaults fill the rest."""
    return {name: given[name] for name in wanted if name in given}


def excluded_beside(out: Path, given: dict[str, Any]) -> Path | None:
    """Return the excluded.tsv that a step wrote beside `out`, if it wrote one."""
    return excluded_path(out) if given.get("skip_invalid") else None
