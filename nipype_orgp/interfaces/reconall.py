"""recon-all as an interface that trusts FreeSurfer's own markers, and never Nipype's cache."""

import copy
import shlex
from pathlib import Path
from typing import Any

from nipype.interfaces import freesurfer
from nipype.interfaces.base import InputMultiObject, Undefined, isdefined, traits
from nipype.interfaces.freesurfer.preprocess import ReconAllInputSpec, ReconAllOutputSpec

from .. import recon
from ..errors import InputError
from ..manifest import checksum
from ..recon import arguments, recon_flags
from ..recon.recon_all import SHARED_FILES
from .base import InputFile, InputFolder
from .segmenting import Segmenting, SegmentingInputs, SegmentingOutputs

# Inputs that are files, and inputs that say where and how fast the work is done rather than what comes of it.
_OTHER_FILES = ("T2_file", "FLAIR_file", "expert")
_NO_EFFECT = ("directive", "subject_id", "subjects_dir", "openmp", "parallel")


class _Inputs(SegmentingInputs, ReconAllInputSpec):
    directive = traits.Enum("all", argstr="-%s", usedefault=True, position=0, desc="always a whole run")
    subjects_dir = InputFolder(
        argstr="-sd %s",
        mandatory=True,
        hash_files=False,
        desc="where finished subjects are looked for and put",
    )
    T1_files = InputMultiObject(
        InputFile(), argstr="-i %s...", hash_files=False, desc="a scan's runs, which are averaged, and echoes"
    )
    T2_file = InputFile(argstr="-T2 %s", requires=["subject_id"], desc="a T2 image, for use_T2")
    FLAIR_file = InputFile(argstr="-FLAIR %s", requires=["subject_id"], desc="a FLAIR image, for use_FLAIR")
    expert = InputFile(argstr="-expert %s", desc="a file of expert options")


class _Outputs(SegmentingOutputs, ReconAllOutputSpec):
    pass


class ReconAll(Segmenting, freesurfer.ReconAll):
    """Reconstruct one scan, or reuse its finished reconstruction.

    It takes the inputs of Nipype's ReconAll, for whole runs. A finished subject is never written to, and is
    refused if it was made from another T1. An unfinished one is never visible in `subjects_dir`.

    Examples
    --------
    >>> recon = ReconAll(T1_files="t1.nii.gz", subject_id="sub-01", subjects_dir="subjects")  # doctest: +SKIP
    >>> recon.run().outputs.subject_dir  # doctest: +SKIP
    '/data/subjects/sub-01'
    """

    input_spec = _Inputs
    output_spec = _Outputs

    @property
    def cmdline(self) -> str:
        return shlex.join(shlex.split(super().cmdline))

    def job(self) -> recon.Job:
        given = self.inputs.get_traitsfree()
        subjects_dir = Path(given["subjects_dir"])
        if "base_template_id" in given:
            name, needs = given["base_template_id"], given["base_timepoint_ids"]
            named = [name, *needs]
        elif "longitudinal_timepoint_id" in given:
            named = [given["longitudinal_timepoint_id"], given["longitudinal_template_id"]]
            name, listed = ".long.".join(named), subjects_dir / named[1] / "base-tps"
            needs = [*named, *(listed.read_text().split() if listed.is_file() else ())]
        elif "subject_id" in given:
            name, needs, named = given["subject_id"], [], [given["subject_id"]]
        else:
            raise InputError("ReconAll needs a subject_id.")
        if "hemi" in given:
            raise InputError("ReconAll makes whole reconstructions. For one hemisphere, use Nipype's own.")
        for one in named:
            arguments.check_subject(one)
        flags = recon_flags.split_flags(
            [*given.get("flags", ()), given.get("args", "")], has_threads="openmp" in given
        )
        skipped = [*_NO_EFFECT, *_OTHER_FILES, "T1_files", "flags", "args"]
        options = " ".join(self._parse_inputs(skip=skipped)).split()
        arguments.check_words(options)
        options += recon_flags.as_options(flags)
        options += [f"{key}={checksum(Path(given[key]))[:16]}" for key in _OTHER_FILES if key in given]
        options += [f"{key}={given[key]}" for key in self._binaries if key in given]
        return recon.Job(
            recon.RECON_ALL,
            subjects_dir,
            name,
            images=tuple(map(Path, given.get("T1_files", ()))),
            flags=flags,
            options=tuple(options),
            needs=tuple(dict.fromkeys(needs)),
            variables={**recon.licence_variables(given.get("license_file")), **given["environ"]},
            retry_failed=given["retry_failed"],
        )

    def _command(self, folder: Path, runs: list[Path]) -> list[str]:
        from ..recon.t1 import is_wider_than

        job = self.job()
        for name in (*job.needs, *SHARED_FILES):
            if (job.subjects_dir / name).exists():
                (folder / name).symlink_to(job.subjects_dir / name)
        flags = list(job.flags)
        if "-cw256" not in flags and is_wider_than(runs, 256):
            flags.append("-cw256")
        if arguments.STOP_WORDS.search(str(folder.resolve())):
            flags.append("-notime")  # its timer would see the word in each command, and skip that command
        staged = copy.deepcopy(self)
        staged.inputs.trait_set(subjects_dir=folder, flags=flags or Undefined, args=Undefined)
        if not job.needs:
            staged.inputs.subject_id = job.working_name
        linked = [arguments.plain_link(image, folder / f".T1-{index}") for index, image in enumerate(runs)]
        staged.inputs.T1_files = linked or Undefined
        for key in _OTHER_FILES:
            if isdefined(file := getattr(self.inputs, key)):
                setattr(staged.inputs, key, arguments.plain_link(Path(file), folder / f".{key}"))
        # It runs in `folder`, whose own path it need not see.
        return [word.replace(str(folder), ".") for word in shlex.split(staged.cmdline)]

    def _files(self, job: recon.Job) -> dict[str, Any]:
        source = freesurfer.preprocess.FreeSurferSource(subjects_dir=job.subjects_dir, subject_id=job.name)
        return {**self._outputs().get(), **source._list_outputs()}

    def _format_arg(self, name: str, trait_spec: Any, value: Any) -> str | None:
        if name == "T1_files":
            value = [shlex.quote(file) for file in value]
        elif name == "subject_id":
            value = shlex.quote(value)
        elif name == "directive":
            return "-all"
        return super()._format_arg(name, trait_spec, value)

    # Every run starts in an empty folder, so Nipype's table of steps, and its guesses from it, go unused.
    def _is_resuming(self) -> bool:
        return False

    def _get_expert_file(self) -> str:
        return ""
