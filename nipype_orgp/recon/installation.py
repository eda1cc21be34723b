"""Finding FreeSurfer and its licence, so that their absence is known before any work starts."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import InputError, listing
from ..output import PathLike
from . import arguments
from .job import Job

_SET_UP = "Set FreeSurfer up (source $FREESURFER_HOME/SetUpFreeSurfer.sh, or load its module)"


def licence_variables(licence: PathLike | None) -> dict[str, str]:
    """Return the environment that names the licence: the one given, or the user's with its full path."""
    licence = licence or os.environ.get("FS_LICENSE")
    return {"FS_LICENSE": str(Path(licence).absolute())} if licence else {}


def find_licence(variables: Mapping[str, str]) -> Path | None:
    """Return the licence file that FreeSurfer would read. With FS_LICENSE set, it looks nowhere else."""
    environment = {**os.environ, **variables}
    home = Path(environment.get("FREESURFER_HOME", os.devnull))
    named = environment.get("FS_LICENSE")
    files = [Path(named)] if named else [home / ".license", home / "license.txt"]
    return next(
        (one for one in files if os.access(one, os.R_OK) and one.is_file() and one.stat().st_size), None
    )


def identifying_files(variables: Mapping[str, str]) -> list[Path]:
    """Return the files that differ when FreeSurfer's release or licence does."""
    stamp = Path({**os.environ, **variables}.get("FREESURFER_HOME", os.devnull), "build-stamp.txt")
    return [file for file in (stamp, find_licence(variables)) if file and file.is_file()]


def require_tools(tools: Iterable[str], why: str, otherwise: str, variables: Mapping[str, str]) -> None:
    path = variables.get("PATH")
    if missing := [tool for tool in tools if not shutil.which(tool, path=path)]:
        raise InputError(f"{why}, but {listing(missing)} is not on the PATH. {_SET_UP}, or {otherwise}.")


def check_ready(jobs: Sequence[Job]) -> None:
    """Refuse, before any of these jobs starts, what would make them fail. They share one set-up."""
    if not jobs:
        return
    variables = jobs[0].variables
    why = f"FreeSurfer is needed to reconstruct {listing(job.name for job in jobs)}"
    require_tools(["recon-all"], why, "name a SUBJECTS_DIR with finished reconstructions", variables)
    environment = {**os.environ, **variables}
    home = environment.get("FREESURFER_HOME")
    if not (home and os.path.isdir(home)):
        raise InputError(f"{why}, but FREESURFER_HOME does not name a folder. {_SET_UP}.")
    if not find_licence(variables):
        named = environment.get("FS_LICENSE")
        lack = (
            f"its licence {named} is missing, empty or unreadable" if named else f"{home} has no license.txt"
        )
        raise InputError(
            f"{why}, but {lack}. Name your licence with --fs-license-file or FS_LICENSE. It is free from "
            "https://surfer.nmr.mgh.harvard.edu/registration.html."
        )
    for folder in {job.subjects_dir for job in jobs}:
        if not (arguments.is_plain(folder) and arguments.is_plain(folder.resolve())):
            raise InputError(
                f"recon-all cannot work in {folder.resolve()}: the path holds a space or a shell character. "
                "Choose another SUBJECTS_DIR (--fs-subjects-dir); the images and the results can stay."
            )
        if not is_writable(folder):
            raise InputError(f"{why}, but {folder} cannot be written to. Choose another SUBJECTS_DIR.")
    for job in jobs:
        for image in job.images:
            arguments.check_image(image)


def is_writable(folder: Path) -> bool:
    """Tell whether `folder` can be written to, once it has been made."""
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)
