"""SAMSEG as an interface."""

import json
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, traits

from .. import recon
from ..errors import InputError
from ..recon import arguments, run_samseg
from .base import InputFile, InputFolder
from .segmenting import Segmenting, SegmentingInputs, SegmentingOutputs

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_FILES = {"stats_file": "samseg.stats", "labels_file": "seg.mgz", "corrected_file": recon.SAMSEG.input_copy}


class _Inputs(SegmentingInputs):
    subject_id = traits.Str(mandatory=True, desc="the name of the scan's folder")
    subjects_dir = InputFolder(mandatory=True, hash_files=False, desc="where that is looked for and put")
    T1_files = InputMultiObject(InputFile(), hash_files=False, desc="one T1 image, or its echoes")
    coarse = traits.Bool(False, usedefault=True, desc="fit the atlas at 2 mm only, in under half the time")
    num_threads = traits.Range(low=1, value=1, usedefault=True, nohash=True, desc="threads to use")


class _Outputs(SegmentingOutputs):
    subject_id = traits.Str(desc="the name of the scan's folder")
    subjects_dir = traits.Str(desc="the folder that holds it")
    stats_file = File(exists=True, desc="each structure's volume")
    labels_file = File(exists=True, desc="FreeSurfer's label of each voxel")
    corrected_file = File(exists=True, desc="the T1 without its bias field")


class Samseg(Segmenting):
    """Segment one T1 with SAMSEG, in minutes and with no licence key, or reuse its finished segmentation.

    A finished subject is never written to, and is refused if it was made from another T1. An unfinished
    one, or one whose image proved not to be a T1 of a whole head, is never visible in `subjects_dir`.

    Examples
    --------
    >>> samseg = Samseg(T1_files="t1.nii.gz", subject_id="sub-01", subjects_dir="samseg")  # doctest: +SKIP
    >>> samseg.run().outputs.subject_dir  # doctest: +SKIP
    '/data/samseg/sub-01'
    """

    input_spec = _Inputs
    output_spec = _Outputs

    def job(self) -> recon.Job:
        from ..recon.t1 import group_echoes

        given = self.inputs
        arguments.check_subject(given.subject_id)
        images = tuple(map(Path, given.T1_files or ()))
        if len(group_echoes(images)) > 1:
            raise InputError(f"{given.subject_id} has several runs, and SAMSEG takes one. Choose the best.")
        return recon.Job(
            recon.SAMSEG,
            Path(given.subjects_dir),
            given.subject_id,
            images=images,
            options=run_samseg.mode_options(given.coarse),
            variables={
                **recon.licence_variables(given.license_file or None),  # for the copy inside FreeSurfer
                **dict.fromkeys(_THREAD_VARIABLES, str(given.num_threads)),
                "PYTHONUNBUFFERED": "1",
            },
            retry_failed=given.retry_failed,
        )

    def _command(self, folder: Path, runs: list[Path]) -> list[str]:
        made, threads = folder / self.inputs.subject_id, str(self.inputs.num_threads)
        words = [run_samseg.COMMAND, "-i", str(runs[0]), "-o", str(made), "--threads", threads]
        if self.inputs.coarse:
            (options := folder / ".coarse.json").write_text(json.dumps(run_samseg.COARSE))
            words += ["--options", str(options)]
        return words

    def _files(self, job: recon.Job) -> dict[str, Any]:
        return {key: str(job.folder / name) for key, name in _FILES.items() if (job.folder / name).exists()}
