"""FreeSurfer's recon-all, as a Segmenter."""

import fnmatch
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import InputError, listing
from ..freesurfer import subject_state
from ..freesurfer.scan_folder import list_folder
from . import arguments, recon_flags
from .installation import SET_UP, build_stamp, find_licence, major_version, require_tools, variable
from .job import Job
from .segmenter import Segmenter

#: What recon-all reads from its SUBJECTS_DIR, for all the subjects in it.
SHARED_FILES = ("global-expert-options.txt", "fs-allowed-versions.txt")


class ReconAllProgram(Segmenter):
    name = title = "recon-all"
    doing = "Reconstructing"
    home = "freesurfer"
    log = "scripts/recon-all.log"
    input_copy = "mri/orig/001.mgz"
    stats = "stats/aseg.stats"
    hours = 24
    averages_runs = True

    def is_whole(self, folder: Path) -> bool:
        # Its first stage alone also signs off, but leaves no stats.
        names = list_folder(f"{folder}/stats")
        written = os.path.isfile(f"{folder}/{self.stats}") and all(
            fnmatch.filter(names, f"{side}h.aparc*.stats") for side in "lr"
        )
        return written and subject_state(folder) in ("finished", "stats-only")

    def check_ready(self, jobs: Sequence[Job]) -> None:
        variables = jobs[0].variables
        why = f"FreeSurfer is needed to reconstruct {listing(job.name for job in jobs)}"
        otherwise = "name a SUBJECTS_DIR with finished reconstructions, or pass --segmenter samseg"
        require_tools(["recon-all"], why, otherwise, variables)
        home = variable("FREESURFER_HOME", variables)
        if not os.path.isdir(home):
            raise InputError(f"{why}, but FREESURFER_HOME does not name a folder. {SET_UP}.")
        if not find_licence(variables):
            named = variable("FS_LICENSE", variables)
            lack = f"its licence {named} is missing, empty or unreadable"
            raise InputError(
                f"{why}, but {lack if named else f'{home} has no license.txt'}. Name your licence with "
                "--fs-license-file or FS_LICENSE. It is free from "
                "https://surfer.nmr.mgh.harvard.edu/registration.html."
            )
        for folder in {job.subjects_dir for job in jobs}:
            if not (arguments.is_plain(folder) and arguments.is_plain(folder.resolve())):
                raise InputError(
                    f"recon-all cannot work in {folder.resolve()}: the path holds a space or a shell "
                    "character. Choose another SUBJECTS_DIR (--fs-subjects-dir); the images and the results "
                    "can stay."
                )
        for job in jobs:
            for image in job.images:
                arguments.check_image(image)
        recon_flags.check_known(jobs[0].flags, variables)

    def mem_gb(self, variables: Mapping[str, str]) -> float:
        # FreeSurfer 8 runs neural networks, unless this variable turns them off.
        return 24 if major_version(variables) >= 8 and variable("FS_V8_XOPTS", variables) != "0" else 8

    def installation(self, job: Job) -> list[Path]:
        shared = (job.subjects_dir / name for name in SHARED_FILES)
        return [build_stamp(job.variables), *filter(None, [find_licence(job.variables)]), *shared]

    def difference(self, made: Sequence[str], asked: Sequence[str]) -> str:
        lacking = [word for word in recon_flags.affecting_results(asked) if word not in made]
        return f"without {' '.join(lacking)}" if lacking else ""

    def settings(self, job: Job) -> dict[str, str]:
        if major_version(job.variables) < 8:
            return {}
        return {"FS_V8_XOPTS": variable("FS_V8_XOPTS", job.variables) or "1"}

    def working_name(self, name: str) -> str:
        return arguments.without_stop_words(name)


RECON_ALL = ReconAllProgram()
