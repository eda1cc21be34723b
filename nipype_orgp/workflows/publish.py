"""Putting a run's results into the user's folder: all of them or none, and none left from an earlier run."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..interfaces.digests import file_digest
from ..output import PathLike, staged

#: The names and digests of the files that the last run wrote. Nothing else in the folder is ever removed.
MANIFEST = ".orgp-run.json"


def publish(files: Mapping[str, Path], folder: Path, inputs: Iterable[PathLike]) -> None:
    """Copy `files`, keyed by their names in `folder`, and remove what only an earlier run wrote."""
    digests = {name: file_digest(file) for name, file in sorted(files.items())}
    stale = [folder / name for name in _still_ours(folder) if name not in files]
    for leftover in folder.glob(f".orgp-*/{MANIFEST}"):  # the scratch folder of a run that was killed
        shutil.rmtree(leftover.parent, ignore_errors=True)
    with staged(folder, inputs=inputs, remove=stale) as scratch:
        (scratch / MANIFEST).write_text(json.dumps(digests, indent=1) + "\n")
        for name, file in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(file.read_bytes())


def _still_ours(folder: Path) -> list[str]:
    """Return the files of the last run that nobody has changed since."""
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []
    inside = [name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())]
    return [
        name for name in inside if (folder / name).is_file() and file_digest(folder / name) == listed[name]
    ]
