"""The nodes on either side of a graph's segmentations: one checks that they can start, one gathers them."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, File, TraitedSpec, traits

from .. import recon
from ..errors import Exclusion, InputError, listing, refuse_unusable
from ..freesurfer import name_scans
from ..tables import write_excluded
from .base import Step
from .segmenting import interface_of

logger = logging.getLogger(__name__)


class _Images(traits.TraitType):
    """Each scan's file or files, by position or by name. Paths are made absolute when they are set."""

    def validate(self, objekt: Any, name: str, value: Any) -> Any:
        def files(one: Any) -> list[str]:
            return [os.path.abspath(file) for file in ([one] if isinstance(one, str | os.PathLike) else one)]

        if isinstance(value, Mapping):
            return {str(subject): files(one) for subject, one in value.items()}
        return [files(value)] if isinstance(value, str | os.PathLike) else [files(one) for one in value]


class _CheckInputs(BaseInterfaceInputSpec):
    subject_ids = traits.List(traits.Str, mandatory=True, desc="a name for each scan")
    t1_files = _Images(desc="each scan's T1 image or images: a list in that order, or a dict by name")
    subjects_dir = Directory(resolve=True, mandatory=True, desc="the SUBJECTS_DIR; made if it is not there")
    license_file = File(resolve=True, desc="FreeSurfer's licence")
    segmenter = traits.Enum(*recon.SEGMENTERS, usedefault=True, desc="the program")
    settings = traits.Dict(traits.Str, usedefault=True, desc="its interface's other inputs")


class _CheckOutputs(TraitedSpec):
    t1_files = traits.Dict(traits.Str, desc="each scan's T1 images, by name")
    subjects_dir = Directory(exists=True, desc="the SUBJECTS_DIR")
    license_file = File(desc="FreeSurfer's licence")


class CheckScans(Step):
    """Refuse at once what would make segmentations fail, if any is needed."""

    input_spec = _CheckInputs
    output_spec = _CheckOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        images = _by_name(given["subject_ids"], given.get("t1_files", {}))
        licence = given.get("license_file")
        named = [*(file for files in images.values() for file in files), *filter(None, [licence])]
        if missing := [file for file in named if not os.path.isfile(file)]:
            raise InputError(f"There is no file {listing(missing)}.")
        Path(given["subjects_dir"]).mkdir(parents=True, exist_ok=True)
        shared = {"subjects_dir": given["subjects_dir"], **({"license_file": licence} if licence else {})}
        interface = interface_of(given["segmenter"])
        jobs = [
            interface(subject_id=name, T1_files=files, **shared, **given["settings"]).job()
            for name, files in images.items()
        ]
        statuses = recon.assess_all(jobs)
        recon.check_ready([job for job, status in zip(jobs, statuses, strict=True) if status.state == "todo"])
        return {"t1_files": images, **shared}


def _by_name(names: list[str], images: Any) -> dict[str, list[str]]:
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"Each scan needs a name of its own, but {listing(twice)} names more than one.")
    if isinstance(images, dict):
        if unknown := [name for name in images if name not in names]:
            raise InputError(f"t1_files names {listing(unknown)}, which subject_ids does not.")
        return {name: images.get(name, []) for name in names}
    if len(images) != len(names):
        raise InputError(
            f"t1_files has {len(images)} entries for {len(names)} subjects. Give each one file, or one "
            "list of files."
        )
    return dict(zip(names, images, strict=True))


class _GatherInputs(BaseInterfaceInputSpec):
    subject_ids = traits.List(traits.Str, mandatory=True, desc="a name for each scan")
    problems = traits.List(traits.Str, mandatory=True, desc="what went wrong with each, or ''")
    subjects_dir = Directory(exists=True, mandatory=True, desc="the SUBJECTS_DIR")
    skip_invalid = traits.Bool(False, usedefault=True, desc="go on without the scans that failed")


class _GatherOutputs(TraitedSpec):
    subject_dirs = traits.List(traits.Str, desc="the folder of each finished scan")
    excluded_file = File(exists=True, desc="the other scans, each with the end of its log")


class GatherScans(Step):
    """List the finished scans and the others, once all have had their turn."""

    input_spec = _GatherInputs
    output_spec = _GatherOutputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        names, where = given["subject_ids"], given["subjects_dir"]
        scans = list(zip(names, name_scans(names), given["problems"], strict=True))
        finished = [os.path.join(where, name) for name, _, problem in scans if not problem]
        excluded = [Exclusion(who[0], problem, who[1]) for _, who, problem in scans if problem and who]
        refuse_unusable(excluded, usable=len(finished), where=where, skip_invalid=given["skip_invalid"])
        if excluded:
            logger.warning("Going on without %s.", listing(one.name for one in excluded))
        return {
            "subject_dirs": finished,
            "excluded_file": write_excluded(excluded, folder / "excluded.tsv"),
        }
