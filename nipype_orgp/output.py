"""Writing results so that they are all old or all new."""

import fcntl
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from . import manifest
from .errors import InputError
from .manifest import MANIFEST, Entry
from .paths import PathLike
from .targets import check_targets, is_one_of


@dataclass
class _Stage:
    folder: Path
    scratch: Path
    inputs: list[PathLike | None]
    remove: list[Path]
    owner: str
    overwrite: bool


#: The open transaction: the stages that are ready to commit, and what clears up after all of them.
_open: ContextVar[tuple[list[_Stage], ExitStack] | None] = ContextVar("transaction", default=None)
_locked: ContextVar[tuple[Path, ...]] = ContextVar("locked", default=())


@contextmanager
def staged(
    folder: PathLike,
    *,
    inputs: Iterable[PathLike | None] = (),
    remove: Iterable[PathLike] = (),
    owner: str = "",
    overwrite: bool = False,
) -> Iterator[Path]:
    """Yield an empty folder to write into; when the block succeeds, its files move into `folder`.

    Nothing changes if the block raises, a move fails, or a file would replace one of `inputs`, or one that
    orgp did not write. With `overwrite`, the caller answers for the last. Earlier results go at the same
    time: those of ours in `remove`, and those last written for the same `owner`.
    """
    folder = Path(folder).absolute()
    # What goes into another block's scratch folder has to be there before that block ends.
    joined = None if any(path.name.startswith(".orgp-") for path in folder.parents) else _open.get()
    with nullcontext(joined) if joined else _committed() as (stages, cleanup), _write_errors(folder):
        with _signals_deferred():
            scratch = cleanup.enter_context(_scratch_in(folder))
        yield scratch / "new"
        stale = [Path(path).absolute() for path in remove]
        stages.append(_Stage(folder, scratch, list(inputs), stale, owner, overwrite))


@contextmanager
def staged_file(out: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield where to write a file that the user named. It replaces whatever is there, but for an input."""
    with staged(Path(out).parent, inputs=inputs, overwrite=True) as folder:
        yield folder / Path(out).name


@contextmanager
def transaction() -> Iterator[None]:
    """Make all that is staged in the block, in whichever folders, move into place together at its end."""
    with _committed() as opened:
        token = _open.set(opened)
        try:
            yield
        finally:
            _open.reset(token)


@contextmanager
def _committed() -> Iterator[tuple[list[_Stage], ExitStack]]:
    stages: list[_Stage] = []
    cleanup = ExitStack()
    try:
        yield stages, cleanup
        with ExitStack() as stack:
            for folder in sorted({stage.folder.resolve() for stage in stages}):
                stack.enter_context(lock_directory(folder))
            for stage in stages:
                stack.enter_context(_write_errors(stage.folder))
            moves = _plan(stages)
            with _signals_deferred():
                _commit(moves)
            for stage in stages:
                _clear_abandoned(stage.folder)
    finally:
        with _signals_deferred():
            cleanup.close()


def _plan(stages: list[_Stage]) -> dict[Path, tuple[Path | None, Path]]:
    """Return each target's new file, or None to remove it, and a folder to keep its old one in meanwhile."""
    moves: dict[Path, tuple[Path | None, Path]] = {}
    manifests: dict[Path, dict[str, Entry]] = {}
    for stage in stages:
        folder, new = stage.folder, stage.scratch / "new"
        written = (path for path in new.rglob("*") if path.is_file() and path.name != MANIFEST)
        files = {path.relative_to(new).as_posix(): path for path in written}
        check_targets([folder / name for name in files], stage.inputs, overwrite=stage.overwrite)
        stale = [path for path in stage.remove if stage.overwrite or manifest.is_ours(path)]
        if not stage.overwrite:
            entries = manifests.setdefault(folder, manifest.read_manifest(folder))
            before = dict(entries)
            stale += _update(entries, stage, files)
            if entries != before:
                (stage.scratch / MANIFEST).write_text(manifest.manifest_text(entries))
                moves[folder / MANIFEST] = stage.scratch / MANIFEST if entries else None, stage.scratch
        for path in stale:
            if not is_one_of(path, stage.inputs):
                moves.setdefault(path, (None, stage.scratch))
        for name, file in files.items():
            if moves.get(folder / name, (None,))[0]:
                raise InputError(f"Two outputs would be written to {folder / name}. Give one another name.")
            moves[folder / name] = file, stage.scratch
    # The manifests first, so that no new file is ever there unlisted.
    return dict(sorted(moves.items(), key=lambda move: move[0].name != MANIFEST))


def _update(entries: dict[str, Entry], stage: _Stage, files: dict[str, Path]) -> list[Path]:
    """List the new `files` in a folder's manifest, if it needs one. Return their owner's leftovers."""
    folder = stage.folder
    dropped = {
        name: entries.pop(name) for name, one in list(entries.items()) if one.owner == stage.owner != ""
    }
    if files and (stage.owner or entries or not all(map(manifest.has_signature, files.values()))):
        # Figures from before there was a manifest would no longer be known once their neighbours are in it.
        there = (*folder.glob("*.*"), *folder.glob("figures/*.*"))
        figures = {path for path in there if path.suffix in manifest.FIGURE_SUFFIXES}
        for path in figures.difference(manifest.foreign(figures)):
            entries.setdefault(path.relative_to(folder).as_posix(), Entry(manifest.sha256(path)))
        entries |= {name: Entry(manifest.sha256(file), stage.owner) for name, file in files.items()}
    stale = [
        name
        for name, one in dropped.items()
        if name not in files and manifest.sha256(folder / name) == one.sha256
    ]
    for name in stale:
        entries.pop(name, None)
    return [folder / name for name in stale]


def _commit(moves: Mapping[Path, tuple[Path | None, Path]]) -> None:
    """Make every move or none. The old files all go before a new one comes, so not even a kill mixes them."""
    with ExitStack() as undo:
        for index, (target, (source, scratch)) in enumerate(reversed(list(moves.items()))):
            if target.is_file() and (source is None or len(moves) > 1):
                undo.callback(_quietly, (scratch / str(index)).replace, target)
                target.rename(scratch / str(index))
        for target, (source, _) in moves.items():
            if source:
                _make_folder(target.parent, undo)
                if not target.exists():
                    undo.callback(_quietly, target.unlink)
                source.replace(target)
        undo.pop_all()


def _quietly(action: Callable[..., object], *arguments: object) -> None:
    with suppress(OSError):
        action(*arguments)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for path in (*reversed(folder.parents), folder):
        if not os.path.exists(path):
            undo.callback(_quietly, path.rmdir)  # only if nothing came to be in it
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        _make_folder(folder, stack)
        scratch = Path(tempfile.mkdtemp(prefix=".orgp-", dir=folder))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        if not _is_locked(folder):  # a transaction over thousands of folders cannot hold a file open for each
            _quietly(fcntl.flock, stack.enter_context((scratch / "lock").open("w")), fcntl.LOCK_EX)
        (scratch / "new").mkdir()
        yield scratch


def _clear_abandoned(folder: Path) -> None:
    """Remove the scratch folders of commands that were killed, which no longer hold their locks."""
    for new in folder.glob(".orgp-*/new/"):
        with suppress(OSError), new.with_name("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(new.parent)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Let Ctrl-C, or a scheduler's signal, take effect only after the block."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    numbers = stops if threading.current_thread() is threading.main_thread() else ()
    received: list[int] = []
    before = {number: signal.signal(number, lambda got, _: received.append(got)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for got in received:
            signal.raise_signal(got)


@contextmanager
def _write_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        culprit = Path(os.fsdecode(error.filename or folder)).absolute()
        if not (culprit.is_relative_to(folder) or folder.is_relative_to(culprit)):
            raise  # about some other file, which the error names
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier results there are unchanged. "
            "Free some space, or choose a folder that you can write to."
        ) from error


@contextmanager
def lock_directory(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for `folder`, where its file system has locks."""
    with ExitStack() as stack:
        if not _is_locked(folder):
            stack.callback(_locked.reset, _locked.set((*_locked.get(), folder.resolve())))
            with suppress(OSError):  # `staged` says so if the folder cannot be made
                folder.mkdir(parents=True, exist_ok=True)
                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _is_locked(folder: Path) -> bool:
    return any(map(folder.resolve().is_relative_to, _locked.get()))
