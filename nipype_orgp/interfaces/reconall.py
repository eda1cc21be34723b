"""recon-all as an interface that trusts FreeSurfer's own markers, and never Nipype's cache."""

import copy
import shlex
from contextlib import chdir
from pathlib import Path
from typing import Any

from nipype.interfaces import freesurfer
from nipype.interfaces.base import InputMultiObject, Undefined, isdefined, traits
from nipype.interfaces.freesurfer.preprocess import ReconAllInputSpec, ReconAllOutputSpec

from .. import recon
from ..errors import InputError
from ..recon import arguments
from ..recon.record import checksum
from .base import InputFile, InputFolder

# Inputs that are files, and inputs that say where and how fast the work is done rather than what comes of it.
_OTHER_FILES = ("T2_file", "FLAIR_file", "expert")
_NO_EFFECT = ("directive", "subject_id", "subjects_dir", "openmp", "parallel")


class _Inputs(ReconAllInputSpec):
    directive = traits.Enum("all", argstr="-%s", usedefault=True, position=0, desc="always a whole run")
    subjects_dir = InputFolder(
        argstr="-sd %s",
        mandatory=True,
        hash_files=False,
        desc="where finished subjects are looked for and put",
    )
    T1_files = InputMultiObject(
        InputFile(), argstr="-i %s...", hash_files=False, desc="one scan's T1 images, which are averaged"
    )
    T2_file = InputFile(argstr="-T2 %s", requires=["subject_id"], desc="a T2 image, for use_T2")
    FLAIR_file = InputFile(argstr="-FLAIR %s", requires=["subject_id"], desc="a FLAIR image, for use_FLAIR")
    expert = InputFile(argstr="-expert %s", desc="a file of expert options")
    license_file = InputFile(desc="FreeSurfer's licence; unset, $FS_LICENSE or the one in $FREESURFER_HOME")
    retry_failed = traits.Bool(False, usedefault=True, desc="try a scan again that failed with these inputs")
    keep_going = traits.Bool(False, usedefault=True, desc="put a scan's failure in `problem`; do not raise")


class _Outputs(ReconAllOutputSpec):
    subject_dir = traits.Str(desc="the finished subject's folder")
    problem = traits.Str(desc="why there is no result, with the end of the log; empty if there is one")


class ReconAll(freesurfer.ReconAll):
    """Reconstruct one scan, or reuse its finished reconstruction.

    It takes the inputs of Nipype's ReconAll, for whole runs. A finished subject is never written to, and is
    refused if it was made from another T1. An unfinished one is never visible in `subjects_dir`.
    """

    input_spec = _Inputs
    output_spec = _Outputs
    _always_run = True
    _can_resume = False
    _terminal_output = "file"
    _problem = ""
    #: Set to the reason when a scheduler has ended this interface's job. Running it then only reports.
    ended_by = ""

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
        arguments.split_flags([*given.get("flags", ()), given.get("args", "")])
        options = " ".join(self._parse_inputs(skip=[*_NO_EFFECT, *_OTHER_FILES, "T1_files"])).split()
        arguments.check_words(options)
        options += [f"{key}={checksum(Path(given[key]))[:16]}" for key in _OTHER_FILES if key in given]
        options += [f"{key}={given[key]}" for key in self._binaries if key in given]
        return recon.Job(
            subjects_dir,
            name,
            images=tuple(map(Path, given.get("T1_files", ()))),
            options=tuple(options),
            needs=tuple(dict.fromkeys(needs)),
            variables={**recon.licence_variables(given.get("license_file")), **given["environ"]},
            retry_failed=given["retry_failed"],
        )

    def _run_interface(self, runtime: Any, correct_return_codes: tuple[int, ...] = (0,)) -> Any:
        job = self.job()
        status = recon.assess(job)
        if status.state == "todo" and not self.ended_by:
            recon.check_ready([job])
            with recon.exclusive(job):
                if recon.assess(job).state == "todo":
                    self._reconstruct(job, runtime)
            status = recon.assess(job)
        self._problem = "" if status.state == "finished" else f"{status.reason}{self.ended_by}"
        if self._problem and not self.inputs.keep_going:
            raise InputError(f"{job.name}: {self._problem}")
        return runtime

    def _reconstruct(self, job: recon.Job, runtime: Any) -> None:
        folder = recon.attempt(job)
        if (folder / job.name).exists():
            recon.conclude(job, folder)
            return
        staged = copy.deepcopy(self)
        staged.inputs.subjects_dir = folder
        staged.inputs.environ = {**job.variables, "SUBJECTS_DIR": str(folder)}
        linked = [
            arguments.plain_link(image, folder / f".T1-{index}") for index, image in enumerate(job.images)
        ]
        staged.inputs.T1_files = linked or Undefined
        for key in _OTHER_FILES:
            if isdefined(file := getattr(self.inputs, key)):
                setattr(staged.inputs, key, arguments.plain_link(Path(file), folder / f".{key}"))
        # Not in the node's folder, which a later run may clear while this one is still going.
        inner = copy.copy(runtime)
        inner.cwd = str(folder)
        with chdir(folder):
            freesurfer.ReconAll._run_interface(staged, inner)
        recon.conclude(job, folder, inner.returncode)

    def _list_outputs(self) -> dict[str, Any]:
        if self._problem:
            return {"problem": self._problem}
        outputs = self._outputs().get()
        job = self.job()
        source = freesurfer.preprocess.FreeSurferSource(subjects_dir=job.subjects_dir, subject_id=job.name)
        return {
            **outputs,
            **source._list_outputs(),
            "subjects_dir": str(job.subjects_dir),
            "subject_id": job.name,
            "subject_dir": str(job.folder),
            "problem": "",
        }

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
