"""SAMSEG, FreeSurfer's fast whole-brain segmenter, as a Segmenter."""

import shutil
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..atlases import Feature
from ..errors import InputError, listing
from ..freesurfer import subject_state
from ..freesurfer.scan_folder import SAMSEG_FILES
from .arguments import is_image_file
from .installation import build_stamp
from .job import Job
from .segmenter import Segmenter

COMMAND = "run_samseg"
INSTALL = "pipx install --python python3.11 samseg==0.4a0"
#: For `run_samseg --options`: stop after the first of its two resolutions.
COARSE = {"optimizationOptions": {"multiResolutionSpecification": [{"targetDownsampledVoxelSpacing": 2.0}]}}


def mode_options(coarse: bool) -> tuple[str, ...]:
    return ("coarse" if coarse else "default",)


class SamsegProgram(Segmenter):
    name = home = "samseg"
    title = "SAMSEG"
    doing = "Segmenting"
    log = "scripts/samseg.log"
    input_copy = "mode01_bias_corrected.mgz"
    stats = SAMSEG_FILES[0]
    hours = 2
    averages_runs = False  # it takes further images for other contrasts, already aligned

    def is_whole(self, folder: Path) -> bool:
        written = all((folder / name).is_file() for name in SAMSEG_FILES)
        return written and subject_state(folder) in ("finished", "stats-only")

    def check_ready(self, jobs: Sequence[Job]) -> None:
        if not shutil.which(COMMAND, path=jobs[0].variables.get("PATH")):
            raise InputError(
                f"SAMSEG is needed to segment {listing(job.name for job in jobs)}, but {COMMAND} is not on "
                f"the PATH. Set up FreeSurfer 7 or later, or install SAMSEG alone: {INSTALL}"
            )
        if others := [image for job in jobs for image in job.images if not is_image_file(image)]:
            raise InputError(f"SAMSEG takes NIfTI or MGZ images. Convert {listing(others, 3)}.")

    def mem_gb(self, variables: Mapping[str, str]) -> float:
        return 7

    def installation(self, job: Job) -> list[Path]:
        command = shutil.which(COMMAND, path=job.variables.get("PATH"))
        return [build_stamp(job.variables), *([Path(command)] if command else [])]

    def difference(self, made: Sequence[str], asked: Sequence[str]) -> str:
        if not asked or list(made) == list(asked):
            return ""
        return "with --coarse" if "coarse" in made else "without --coarse"

    def measures(self, feature: Feature) -> bool:
        return not (feature.is_cortical or feature.region.startswith(("CSF", "CC_")))

    def settings(self, job: Job) -> dict[str, str]:
        return {"mode": " ".join(job.options)}

    def lacked_memory(self, exit_status: int, output: str) -> bool:
        # It is one process, so there is no shell to report that the kernel killed it.
        killed = exit_status in (-signal.SIGKILL, 128 + signal.SIGKILL)
        return killed or super().lacked_memory(exit_status, output)


SAMSEG = SamsegProgram()
