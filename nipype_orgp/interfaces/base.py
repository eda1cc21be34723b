"""What keeps our interfaces from returning stale results, whatever the settings of the graph they are in.

Nipype's cache looks at a file's size and time stamp, never inside a folder, and never at a node's results.
So our nodes always run, and skip their work by a cache of their own, which goes by contents.
"""

import hashlib
import logging
import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterface,
    BaseInterfaceInputSpec,
    Directory,
    File,
    InterfaceResult,
    SimpleInterface,
)
from nipype.interfaces.base.traits_extension import BasePath

import nipype_orgp

from ..errors import InputError, portable
from ..paths import PathLike
from .digests import digest, files_under, paths_in


class InputPath(BasePath):
    """An existing file or folder, made absolute when it is set, since a node runs in a folder of its own.

    Links are not followed: a subject's ID is the name of the link, not of its target.
    """

    def __init__(self, **metadata: Any) -> None:
        super().__init__(**{**metadata, "exists": True})

    def validate(self, objekt: Any, name: str, value: Any, return_pathlike: bool = False) -> str:
        return str(super().validate(objekt, name, value, return_pathlike=True).absolute())


class InputFile(InputPath, File):
    """An existing file."""


class InputFolder(InputPath, Directory):
    """An existing folder."""


class ContentInputs(BaseInterfaceInputSpec):
    """Inputs hashed by their values, the contents of the files that they name, and our version.

    A trait with `nohash=True` is left out. One with `hash_files=False` counts as text alone.
    """

    def watched(self, name: str, paths: list[Path]) -> Iterable[PathLike]:
        """Return the files that can change the result, given the paths in the input called `name`."""
        return [file for path in paths for file in files_under(path)]

    def get_hashval(self, hash_method: str | None = None) -> tuple[list[tuple[str, Any]], str]:
        state: list[tuple[str, Any]] = [("nipype_orgp", nipype_orgp.__version__)]
        for name, value in sorted(self.get_traitsfree().items()):
            trait = self.trait(name)
            if trait.nohash:
                continue
            state.append((name, repr(value)))
            if trait.hash_files is not False and (paths := list(paths_in(value))):
                try:
                    state.append((f"{name} content", digest(self.watched(name, paths))))
                except InputError as error:  # the step will meet it too, and report it
                    state.append((f"{name} error", str(error)))
        return state, hashlib.sha256(repr(state).encode()).hexdigest()[:32]


class CheckedCache(BaseInterface):
    """In a node, gives back the last result while its `ContentInputs` and its stored outputs are unchanged.

    Nipype empties a node's folder before it runs the node, so the copy is kept in `.cache/` next to that
    folder. An interface with any other kind of inputs always does its work. List this class before any other
    interface among a class's bases.
    """

    _always_run = True

    @property
    def version(self) -> str:
        return nipype_orgp.__version__

    def run(self, cwd: PathLike | None = None, ignore_exception: bool | None = None, **inputs: Any) -> Any:
        in_node = cwd and not inputs and Path(cwd, "_node.pklz").exists()
        if not (cwd and in_node and isinstance(self.inputs, ContentInputs)):
            return super().run(cwd, ignore_exception, **inputs)
        folder, cache, key = Path(cwd), _cache_of(cwd), self._key(cwd)
        if stored := _load(folder, key):
            # Time stamps are kept, since other interfaces downstream go by them.
            shutil.copytree(cache / "files", folder, dirs_exist_ok=True)
            runtime, outputs = stored
            return InterfaceResult(
                type(self), runtime, self.inputs.get_traitsfree(), self.output_spec(**outputs)
            )
        shutil.rmtree(cache, ignore_errors=True)
        nipypes = [path.name for path in folder.iterdir()]
        result = super().run(cwd, ignore_exception)
        if not getattr(result.runtime, "traceback", None):
            outputs = result.outputs.get_traitsfree()
            with suppress(OSError):  # the result is sound without its copy
                shutil.copytree(folder, cache / "files", ignore=lambda *_: nipypes)
                record = key, _state(folder, outputs), result.runtime, outputs
                (cache / "result.pickle").write_bytes(pickle.dumps(record))
        return result

    def is_current(self, folder: PathLike) -> bool:
        """Say whether the node that works in `folder` would do no work."""
        return _cache_of(folder).exists() and bool(_load(Path(folder), self._key(folder)))

    def _key(self, folder: PathLike) -> tuple[str, ...]:
        return type(self).__qualname__, str(folder), self.inputs.get_hashval()[1]


def _load(folder: Path, key: tuple[str, ...]) -> tuple[Any, dict[str, Any]] | None:
    """Return the stored runtime and outputs, if they are whole and were made from the inputs in `key`."""
    try:
        old_key, state, runtime, outputs = pickle.loads((_cache_of(folder) / "result.pickle").read_bytes())
    except Exception:  # a damaged pickle can raise anything
        return None
    return (runtime, outputs) if old_key == key and state == _state(folder, outputs) else None


def _cache_of(folder: PathLike) -> Path:
    return Path(folder).parent / ".cache" / Path(folder).name


def _state(folder: Path, outputs: dict[str, Any]) -> str:
    """Return a digest of the stored files, and of any output that is outside the node's folder."""
    outside = [path for path in paths_in(outputs) if not path.is_relative_to(folder)]
    return digest(file for path in (_cache_of(folder) / "files", *outside) for file in files_under(path))


class Step(CheckedCache, SimpleInterface):
    """An interface that calls one of `nipype_orgp.steps`, and keeps its notes and its error in `runtime`."""

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Do the work in `folder`, from the inputs that are set, and return the outputs (None if absent)."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        try:
            with _collected_notes() as runtime.notes:
                outputs = self._run_step(self.inputs.get_traitsfree(), Path(runtime.cwd).absolute())
        except BaseException as error:
            runtime.error = portable(error)  # it reaches `run_workflow` in the node's result
            raise
        self._results = {name: value for name, value in outputs.items() if value is not None}
        return runtime


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.notes: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.notes.append((record.levelno, record.getMessage()))
        logging.getLogger("nipype.interface").log(record.levelno, "%s", record.getMessage())


@contextmanager
def _collected_notes() -> Iterator[list[tuple[int, str]]]:
    """Send the package's notes to Nipype's log, and to the yielded list as (level, text)."""
    logger, handler = logging.getLogger(nipype_orgp.__name__), _Notes()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield handler.notes
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
