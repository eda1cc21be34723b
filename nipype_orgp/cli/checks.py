"""Refusing an output that cannot be written, before the work that would fill it."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..output import EXCLUDED_FILE, PathLike, check_beside_excluded, check_targets

MAP_FILES = (
    "weights.tsv",
    "glass.png",
    *(
        name + ending
        for name in ("weights", "pattern")
        for ending in (".png", ".nii.gz", "_hemi-L.shape.gii", "_hemi-R.shape.gii")
    ),
)


def check_file(out: Path, inputs: Iterable[PathLike | None], *, with_excluded: bool = False) -> None:
    """Refuse the output file `out`, and excluded.tsv if that goes beside it."""
    if out.exists() and not (out.is_file() or out.is_dir()):
        raise InputError(f"The output {out} is a device or a pipe. Name an ordinary file.")
    if with_excluded:
        check_beside_excluded(out)
    check_folder(out.parent, [out.name, EXCLUDED_FILE] if with_excluded else [out.name], inputs)


def check_folder(folder: Path, names: Iterable[str] = (), inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a folder that cannot be made or written to, or in which one of `names` is an input."""
    targets = [folder / name for name in names]
    paths = [Path(path) for path in inputs if path is not None]
    try:
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder that you can write to, with free "
            "space."
        ) from error
    check_targets(targets, paths)
    # Listing a large SUBJECTS_DIR takes a while, so it is done only for what could be one of its files.
    folders = [path for path in paths if path.is_dir()]
    if folders and any(one.exists() and one.resolve().parent.name in ("stats", "scripts") for one in targets):
        from ..freesurfer import source_files

        check_targets(targets, source_files(folders))
