"""Refusing an output that cannot be written, before the work that would fill it."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..output import EXCLUDED_FILE, PathLike, check_targets, excluded_path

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
    """Refuse the output file `out`, and the list of exclusions if one goes beside it."""
    inputs = list(inputs)
    check_folder(out.parent, [out.name, *[EXCLUDED_FILE] * with_excluded], inputs, overwrite=True)
    if with_excluded:
        check_targets([excluded_path(out)], inputs)


def check_folder(
    folder: Path,
    names: Iterable[str] = (),
    inputs: Iterable[PathLike | None] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Refuse a folder that cannot be made or written to, or in which one of `names` may not be replaced."""
    targets = [folder / name for name in names]
    paths = [Path(path) for path in inputs if path is not None]
    check_targets(targets, paths, overwrite=True)
    try:
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder that you can write to, with free "
            "space."
        ) from error
    # Listing a large SUBJECTS_DIR takes a while, so it is done only for what could be one of its files.
    folders = [path for path in paths if path.is_dir()]
    if folders and any(one.exists() and one.resolve().parent.name in ("stats", "scripts") for one in targets):
        from ..freesurfer import source_files

        paths = list(map(Path, source_files(folders)))
    check_targets(targets, paths, overwrite=overwrite)
