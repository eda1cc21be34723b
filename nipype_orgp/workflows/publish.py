"""Putting a run's results into the user's folder: all of them or none, and none left from an earlier run."""

import json
import logging
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import listing
from ..interfaces.digests import file_digest
from ..output import PathLike, lock_directory, staged

logger = logging.getLogger(__name__)

#: The names and digests of the files that the last run wrote. Nothing else in the folder is ever removed.
MANIFEST = ".orgp-run.json"


def publish(files: Mapping[str, Path], folder: Path, inputs: Iterable[PathLike]) -> None:
    """Copy `files`, keyed by their names in `folder`, and remove what only an earlier run wrote."""
    with lock_directory(folder):  # or one job would clear another's scratch folder as a killed run's
        _replace(files, folder, inputs)


def _replace(files: Mapping[str, Path], folder: Path, inputs: Iterable[PathLike]) -> None:
    digests = {name: file_digest(file) for name, file in sorted(files.items())}
    earlier = {name: digest for name, digest in _last_run(folder).items() if name not in files}
    stale = [folder / name for name, digest in earlier.items() if file_digest(folder / name) == digest]
    for leftover in folder.glob(".orgp-*/"):
        if any(leftover.rglob(MANIFEST)):  # the scratch folder of a run that was killed
            shutil.rmtree(leftover, ignore_errors=True)
    with staged(folder, inputs=inputs, remove=stale) as scratch:
        (scratch / MANIFEST).write_text(json.dumps(digests, indent=1) + "\n")
        for name, file in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(file.read_bytes())

    twins = {name[:-3] + kind for name in files if name.endswith(".png") for kind in ("pdf", "svg")}
    if old := sorted(name for name in {*earlier, *twins} - {*files} if (folder / name).exists()):
        logger.warning("Not from this run, and kept since they may be your work: %s.", listing(old))


def _last_run(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes()))
        root = folder.resolve()
        return {name: listed[name] for name in listed if (root / name).resolve().is_relative_to(root)}
    except (OSError, ValueError, TypeError):
        return {}
