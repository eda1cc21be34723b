"""Putting a run's results into the user's folder: all of them or none, and none left from an earlier run."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import listing
from ..manifest import WHOLE_FOLDER, read_manifest, sha256
from ..output import staged
from ..paths import PathLike

logger = logging.getLogger(__name__)


def publish(files: Mapping[str, Path], folder: Path, inputs: Iterable[PathLike]) -> None:
    """Copy `files`, keyed by their names in `folder`, and remove what only an earlier run wrote."""
    listed = read_manifest(folder).items()
    earlier = {name: one.sha256 for name, one in listed if one.owner == WHOLE_FOLDER and name not in files}
    removed = {name for name in earlier if sha256(folder / name) == earlier[name]}
    with staged(folder, inputs=inputs, owner=WHOLE_FOLDER) as scratch:
        for name, file in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(file.read_bytes())

    twins = {name[:-3] + kind for name in files if name.endswith(".png") for kind in ("pdf", "svg")}
    if old := sorted(name for name in {*earlier, *twins} - {*files, *removed} if (folder / name).exists()):
        logger.warning("Not from this run, and kept since they may be your work: %s.", listing(old))
