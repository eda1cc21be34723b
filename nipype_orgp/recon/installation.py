"""Finding FreeSurfer, its release and its licence."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError, listing
from ..freesurfer.scan_folder import read_start
from ..paths import PathLike

BUILT_IN = "use the built-in reader (leave out --extractor freesurfer), which needs no FreeSurfer"
SET_UP = "Set FreeSurfer up (source $FREESURFER_HOME/SetUpFreeSurfer.sh, or load its module)"


def variable(name: str, variables: Mapping[str, str]) -> str:
    """Return what a program that is given `variables` would see in its environment."""
    return variables.get(name, os.environ.get(name, ""))


def licence_variables(licence: PathLike | None) -> dict[str, str]:
    """Return the environment that names the licence: the one given, or the user's with its full path."""
    licence = licence or os.environ.get("FS_LICENSE")
    return {"FS_LICENSE": str(Path(licence).absolute())} if licence else {}


def find_licence(variables: Mapping[str, str]) -> Path | None:
    """Return the licence file that FreeSurfer would read. With FS_LICENSE set, it looks nowhere else."""
    home, named = _home(variables), variable("FS_LICENSE", variables)
    files = [Path(named)] if named else [home / "license.txt", home / ".license"]
    found = next((one for one in files if os.access(one, os.R_OK)), None)
    return found if found and found.is_file() and found.stat().st_size else None


def build_stamp(variables: Mapping[str, str]) -> Path:
    return _home(variables) / "build-stamp.txt"


def major_version(variables: Mapping[str, str]) -> int:
    """Return the 7 of freesurfer-linux-centos7_x86_64-7.4.1-20230613, or 0 if the stamp does not tell."""
    found = re.search(rb"-v?(\d+)\.\d+\.\d", read_start(build_stamp(variables), 512))
    return int(found[1]) if found else 0


def require_tools(tools: Iterable[str], why: str, otherwise: str, variables: Mapping[str, str]) -> None:
    path = variables.get("PATH")
    if missing := [tool for tool in tools if not shutil.which(tool, path=path)]:
        raise InputError(f"{why}, but {listing(missing)} is not on the PATH. {SET_UP}, or {otherwise}.")


def _home(variables: Mapping[str, str]) -> Path:
    return Path(variable("FREESURFER_HOME", variables) or os.devnull)
