"""Where a result may be written: never over an input, or over another file of the user's."""

import os
from collections.abc import Iterable
from pathlib import Path

from . import manifest
from .errors import InputError, listing
from .paths import EXCLUDED_FILE, PathLike


def excluded_path(out: Path) -> Path:
    """Return where the output file `out` lists the subjects left out: excluded.tsv, unless that is taken."""
    if out.name.casefold() == EXCLUDED_FILE:
        raise InputError(f"{out} is where the subjects left out are listed. Give the output another name.")
    names = [EXCLUDED_FILE, f"{out.stem}_{EXCLUDED_FILE}", f"{out.name}_{EXCLUDED_FILE}"]
    owners = {name: entry.owner for name, entry in manifest.read_manifest(out.parent).items()}
    unlisted = out.exists() and out.name not in owners.values()
    if unlisted and not manifest.is_ours(out.with_name("metrics.json")):
        owners.setdefault(EXCLUDED_FILE, out.name)  # a list from 0.1.0, and not a study's
    own = [name for name in names if owners.get(name) == out.name and manifest.is_ours(out.with_name(name))]
    free = [name for name in names if not os.path.lexists(out.with_name(name))]
    return out.with_name([*own, *free, names[-1]][0])


def check_targets(
    targets: Iterable[PathLike], inputs: Iterable[PathLike | None] = (), *, overwrite: bool = False
) -> None:
    """Refuse to write over a folder, an input under any name or, without `overwrite`, a file not ours."""
    paths, inputs = list(map(Path, targets)), list(inputs)
    for target in paths:
        if target.is_dir():
            raise InputError(f"The output {target} is a folder. Name a file, or move the folder.")
        if target.exists() and not target.is_file():
            raise InputError(f"The output {target} is a device or a pipe. Name an ordinary file.")
        if is_one_of(target, inputs):
            raise InputError(f"The output {target} would overwrite an input. Write it somewhere else.")
    blocking = [parent for parent in {target.parent for target in paths} if parent.is_file()]
    if not overwrite and (theirs := [*blocking, *manifest.foreign(paths)]):
        raise InputError(
            f"The results would replace {listing(theirs, 4)}, which orgp did not write. Nothing was changed. "
            "Move what is yours, or choose another folder."
        )


def is_one_of(path: Path, inputs: Iterable[PathLike | None]) -> bool:
    return path.exists() and any(one and os.path.isfile(one) and path.samefile(one) for one in inputs)
