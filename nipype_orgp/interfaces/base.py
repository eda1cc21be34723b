"""What keeps our interfaces from returning stale results, whatever the settings of the graph they are in.

Nipype's cache looks at a file's size and time stamp, never inside a folder, and never at a node's results.
`ContentInputs` mends the first two, and `CheckedCache` the third.
"""

import hashlib
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nipype import JoinNode, MapNode, Node
from nipype.interfaces.base import BaseInterface, BaseInterfaceInputSpec, SimpleInterface
from nipype.interfaces.base.traits_extension import BasePath

import nipype_orgp

from ..errors import InputError
from .digests import digest, files_under, paths_in


class InputPath(BasePath):
    """An existing file or folder, made absolute when it is set, since a node runs in a folder of its own.

    Links are not followed: a subject's ID is the name of the link, not of its target.
    """

    def __init__(self, **metadata: Any) -> None:
        super().__init__(**{**metadata, "exists": True})

    def validate(self, objekt: Any, name: str, value: Any, return_pathlike: bool = False) -> str:
        return str(super().validate(objekt, name, value, return_pathlike=True).absolute())


class InputFile(InputPath):
    _is_file = True


class InputFolder(InputPath):
    _is_dir = True


class ContentInputs(BaseInterfaceInputSpec):
    """Inputs hashed by their values, the contents of the files that they name, and our version.

    A trait with `nohash=True` is left out. One with `hash_files=False` counts as text alone.
    """

    def watched(self, name: str, paths: list[Path]) -> Iterable[Path]:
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
    """Runs again when its node's stored result is unreadable, or an output was deleted or altered.

    List it before any other interface among a class's bases.
    """

    @property
    def version(self) -> str:
        return nipype_orgp.__version__

    @property
    def always_run(self) -> bool:
        # This is the one question that every plugin puts to an interface before it trusts the cache. The
        # answer lies in the node's folder, and Nipype does not pass the node, so it is found in the caller:
        # either the node itself, or a plugin with its list of nodes. In doubt, run.
        caller = sys._getframe(1).f_locals.get("self")
        if isinstance(caller, Node):
            caller._hashvalue = caller._hashed_inputs = None  # kept from this object's last run
        nodes = getattr(caller, "procs", None) or [caller]
        node = next((one for one in nodes if getattr(one, "interface", None) is self), None)
        # A JoinNode hashes its inputs Nipype's way. A MapNode's items are nodes, which each ask again.
        return node is None or isinstance(node, JoinNode | MapNode) or not self._is_intact(node)

    def output_digest(self, name: str, value: object) -> str:
        """Return a digest of the output called `name`, to be compared when the cache is next consulted."""
        return digest(file for path in paths_in(value) for file in files_under(path))

    def aggregate_outputs(self, runtime: Any = None, needed_outputs: Any = None) -> Any:
        if runtime is None:  # Nipype could not load the result; this error makes it run the node
            raise FileNotFoundError("The stored result is damaged.")
        outputs = super().aggregate_outputs(runtime, needed_outputs)
        runtime.output_digests = self._digests(outputs)
        return outputs

    def _digests(self, outputs: Any) -> dict[str, str]:
        return {name: self.output_digest(name, value) for name, value in outputs.get_traitsfree().items()}

    def _is_intact(self, node: Node) -> bool:
        try:
            result = node.result
            # Nipype drops the outputs that nothing is connected to, so these may be fewer.
            return self._digests(result.outputs).items() <= result.runtime.output_digests.items()
        except Exception:  # a damaged pickle can raise anything
            return False


class Step(CheckedCache, SimpleInterface):
    """An interface that calls one of `nipype_orgp.steps`, and keeps what it told the user."""

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Do the work in `folder`, from the inputs that are set, and return the outputs (None if absent)."""
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        with _collected_notes() as runtime.notes:
            outputs = self._run_step(self.inputs.get_traitsfree(), Path(runtime.cwd).absolute())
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
