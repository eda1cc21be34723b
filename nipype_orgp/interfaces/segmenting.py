"""What ReconAll and Samseg share: they trust the subject's folder, and never Nipype's cache."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterface, BaseInterfaceInputSpec, TraitedSpec, traits

from .. import recon
from ..errors import InputError
from .base import InputFile


class SegmentingInputs(BaseInterfaceInputSpec):
    license_file = InputFile(desc="FreeSurfer's licence. Default: $FS_LICENSE, or in $FREESURFER_HOME")
    retry_failed = traits.Bool(False, usedefault=True, desc="try a scan again that failed with these inputs")
    keep_going = traits.Bool(False, usedefault=True, desc="put a scan's failure in `problem`; do not raise")


class SegmentingOutputs(TraitedSpec):
    subject_dir = traits.Str(desc="the finished subject's folder")
    problem = traits.Str(desc="why there is no result, with the end of the log; empty if there is one")


class Segmenting(BaseInterface):
    """Makes one subject's folder, or reuses it. List this class before any other among a class's bases."""

    _always_run = True
    _can_resume = False
    _problem = ""
    #: Set to the reason when a scheduler has ended this interface's job. Running it then only reports.
    ended_by = ""

    def job(self) -> recon.Job:
        raise NotImplementedError

    def _command(self, folder: Path, runs: list[Path]) -> list[str]:
        """Return the command that makes the subject from `runs`, in the private SUBJECTS_DIR `folder`."""
        raise NotImplementedError

    def _files(self, job: recon.Job) -> dict[str, Any]:
        """Return the outputs that name a finished subject's files."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any, correct_return_codes: tuple[int, ...] = (0,)) -> Any:
        job = self.job()
        status = recon.assess(job) if self.ended_by else recon.run_job(job, self._command)
        self._problem = "" if status.state == "finished" else f"{status.reason}{self.ended_by}"
        if self._problem and not self.inputs.keep_going:
            raise InputError(f"{job.name}: {self._problem}")
        return runtime

    def _list_outputs(self) -> dict[str, Any]:
        if self._problem:
            return {"problem": self._problem}
        job = self.job()
        where = {
            "subjects_dir": str(job.subjects_dir),
            "subject_id": job.name,
            "subject_dir": str(job.folder),
        }
        return {**self._files(job), **where, "problem": ""}


def interface_of(segmenter: str) -> type[Segmenting]:
    if segmenter == recon.SAMSEG.name:
        from .samsegment import Samseg

        return Samseg
    from .reconall import ReconAll  # Nipype's FreeSurfer package is slow to import

    return ReconAll
