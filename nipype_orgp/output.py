"""Writing results so that a failure leaves the previous ones whole, and no input is overwritten."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def staged(folder: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield an empty folder to write into; when the block succeeds, its files move into `folder`.

    Nothing moves if the block raises, or if any file would replace one of `inputs`. Each move is a
    rename, so a reader never sees half a file.
    """
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".orgp-", dir=folder) as scratch:
            yield Path(scratch)
            written = [path for path in Path(scratch).rglob("*") if path.is_file()]
            moves = {path: folder / path.relative_to(scratch) for path in written}
            check_targets(moves.values(), inputs)
            for path, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
    except OSError as error:
        if error.filename is not None and not Path(os.fsdecode(error.filename)).absolute().is_relative_to(
            folder.absolute()
        ):
            raise  # about some other file, which the error names
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier results there are unchanged. "
            "Free some space, or choose a folder that you can write to."
        ) from error


def check_targets(targets: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that are folders, or that are one of the input files under any name."""
    sources = [Path(path) for path in inputs if path is not None and Path(path).is_file()]
    for target in map(Path, targets):
        if target.is_dir():
            raise InputError(f"The output {target} is a folder. Name a file.")
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(f"The output {target} would overwrite an input. Write it somewhere else.")
