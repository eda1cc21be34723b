"""Writing results so that a failure leaves the previous ones whole, and no input is overwritten."""

import fcntl
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]

EXCLUDED_FILE = "excluded.tsv"
EVALUATION_FILES = (
    "predictions.tsv",
    "all_predictions.tsv",
    "fold_weights.tsv",
    "metrics.json",
    EXCLUDED_FILE,
)


@contextmanager
def staged(
    folder: PathLike, *, inputs: Iterable[PathLike | None] = (), remove: Iterable[PathLike] = ()
) -> Iterator[Path]:
    """Yield an empty folder to write into; when the block succeeds, its files move into `folder`.

    The files in `remove`, which earlier results left behind, go at the same time. Nothing changes if the
    block raises, a move fails, or a file would replace one of `inputs`. Each move is a rename, so a reader
    never sees half a file.
    """
    folder, inputs = Path(folder).absolute(), list(inputs)
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".orgp-", dir=folder) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            yield new
            moves = {folder / path.relative_to(new): path for path in new.rglob("*") if path.is_file()}
            check_targets(moves, inputs)
            stale = {Path(path).absolute(): None for path in remove if not _is_one_of(Path(path), inputs)}
            _commit(stale | moves, Path(scratch))
    except OSError as error:
        culprit = Path(os.fsdecode(error.filename or folder)).absolute()
        if not (culprit.is_relative_to(folder) or folder.is_relative_to(culprit)):
            raise  # about some other file, which the error names
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier results there are unchanged. "
            "Free some space, or choose a folder that you can write to."
        ) from error
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()  # only if nothing came to be in it


def _commit(moves: Mapping[Path, Path | None], scratch: Path) -> None:
    """Move each source onto its target, or remove the target if it has none: all of them, or none."""
    begun: list[tuple[Path, Path | None]] = []
    try:
        for index, (target, source) in enumerate(moves.items()):
            kept = scratch / str(index) if target.is_file() else None
            begun.append((target, kept))
            if kept and (source is None or len(moves) > 1):
                target.rename(kept)
            if source:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
    except BaseException:
        for target, kept in reversed(begun):
            with suppress(OSError):
                if kept:
                    kept.replace(target)
                else:
                    target.unlink()
        raise


@contextmanager
def lock_directory(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for `folder`, where its file system has locks."""
    with ExitStack() as stack:
        with suppress(OSError):  # `staged` says so if the folder cannot be made
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def check_beside_excluded(out: Path) -> None:
    """Refuse an output that would take the name of the excluded.tsv written beside it."""
    if out.name.casefold() == EXCLUDED_FILE:
        raise InputError(f"{out} is where the subjects left out are listed. Give the output another name.")


def check_targets(targets: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that are folders, or that are one of the input files under any name."""
    inputs = list(inputs)
    for target in map(Path, targets):
        if target.is_dir():
            raise InputError(f"The output {target} is a folder. Name a file.")
        if _is_one_of(target, inputs):
            raise InputError(f"The output {target} would overwrite an input. Write it somewhere else.")


def _is_one_of(path: Path, inputs: Iterable[PathLike | None]) -> bool:
    return path.exists() and any(one and os.path.isfile(one) and path.samefile(one) for one in inputs)
