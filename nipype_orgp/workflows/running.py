"""Running a graph for a command: quietly, with progress, and with one plain error if a node fails."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nipype import MapNode, Node, Workflow
from nipype.pipeline import plugins

from ..errors import InputError, NodeError, hint
from ..paths import PathLike

logger = logging.getLogger(__name__)

_LOCAL = ("Linear", "MultiProc")
_PLUGINS = (*_LOCAL, "SLURM", "SGE", "PBS", "LSF", "OAR", "Condor")


def run_workflow(
    wf: Workflow,
    *,
    plugin: str = "Linear",
    nprocs: int | None = None,
    work_dir: PathLike,
    plugin_args: dict[str, Any] | None = None,
) -> dict[str, Node]:
    """Run a workflow, with a line of progress for each node and one plain error if a node fails.

    Parameters
    ----------
    wf : nipype.Workflow
    plugin : str
        "Linear", "MultiProc", "SLURM", or Nipype's "SGE", "PBS", "LSF", "OAR" or "Condor". Under all but
        Linear, the nodes that do not depend on a failed one finish first.
    nprocs : int, optional
        The cores that MultiProc may use. Default: all that this process may.
    work_dir : path
        Where the nodes work. Nipype's log and crash files go there too.
    plugin_args : dict, optional
        For the plugin. MultiProc's `memory_gb` is the total that its nodes may use; the default is 90% of the
        machine's or the container's. A `status_callback` takes the place of the lines of progress.

    Returns
    -------
    dict
        The nodes by name. `node.result.outputs` has a node's outputs.

    Raises
    ------
    InputError
        A node's own, as it stood.

    Examples
    --------
    >>> nodes = run_workflow(wf, plugin="MultiProc", nprocs=2, work_dir="work")  # doctest: +SKIP
    """
    work = Path(work_dir).absolute()
    if re.search(r"\[[^/]*\]", str(work.resolve())):  # Nipype globs for its own files without escaping
        raise InputError(
            f"Nipype cannot work in {work}, as the path has [brackets]. Choose another --work-dir."
        )
    wf.base_dir = str(work)
    wf.config["execution"] = {
        **wf.config.get("execution", {}),
        "crashdump_dir": str(work / wf.name / "crashes"),
        "crashfile_format": "txt",
        "create_report": "false",
        "poll_sleep_duration": "0.05" if plugin in _LOCAL else "1",
        "remove_node_directories": "false",
        # Nipype takes Ctrl-C inside a node for that node's failure, and would start the next one.
        "stop_on_first_crash": str(plugin == "Linear"),
    }
    arguments = dict(plugin_args or {})
    monitor = arguments["status_callback"] = _Monitor(arguments.get("status_callback"))
    runner = _make_plugin(plugin, nprocs, arguments)
    try:
        (work / wf.name).mkdir(parents=True, exist_ok=True)
        with _log_to(work / wf.name / "nipype.log"):
            graph = wf.run(plugin=runner)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot use the work folder {work}: {error}. Free some space, or choose another with --work-dir."
        ) from error
    except RuntimeError as error:
        first = error.__cause__ or error  # Nipype wraps the first of several errors
        raise first if isinstance(first, InputError) else monitor.error or NodeError(str(first)) from error
    return {node.name: node for node in graph}


def _make_plugin(name: str, nprocs: int | None, arguments: dict[str, Any]) -> Any:
    if "sbatch_args" in arguments and name != "SLURM":
        raise InputError("--sbatch-args has no effect without --plugin SLURM. Add that, or leave it out.")
    if "memory_gb" in arguments and name != "MultiProc":
        raise InputError(
            "A total of memory has no effect without --plugin MultiProc. Add that, or leave it out."
        )
    if name == "MultiProc":
        from joblib import cpu_count

        from .multiproc import MultiProcPlugin

        return MultiProcPlugin({"n_procs": nprocs or cpu_count(), **arguments})
    if name == "SLURM":
        from .slurm import SlurmPlugin

        return SlurmPlugin(plugin_args=arguments)
    if name not in _PLUGINS:
        raise InputError(f"{name!r} is not one of the plugins {', '.join(_PLUGINS)}.{hint(name, _PLUGINS)}")
    return getattr(plugins, f"{name}Plugin")(plugin_args=arguments)


class _Monitor:
    """The plugin's status callback. It reports progress, and keeps the error of the first node to fail."""

    def __init__(self, report: Callable[[Node, str], None] | None) -> None:
        self.report, self.began = report, datetime.now(UTC).isoformat()
        self.error: BaseException | None = None

    def __call__(self, node: Node, status: str) -> None:
        if status == "exception":
            self.error = self.error or self._error_of(node)
        if self.report:
            self.report(node, status)
        elif status == "start" and sys.stderr.isatty():
            logger.info("%s: started", node.name)
        elif status == "end" and (runtime := _runtime(node)):
            for level, note in getattr(runtime, "notes", ()):  # it may have run elsewhere, or in another run
                logger.log(level, "%s", note)
            logger.info("%s: %s", node.name, "unchanged" if self._is_old(runtime) else "done")

    def _is_old(self, runtime: Any) -> bool:
        return getattr(runtime, "endTime", self.began) < self.began

    def _error_of(self, node: Node) -> BaseException | None:
        runtime = _runtime(node)
        if isinstance(node, MapNode) and runtime:
            return next(filter(None, map(self._error_of, node.get_subnodes())), None)
        if not hasattr(runtime, "traceback_args") or self._is_old(runtime):
            return None
        if hasattr(runtime, "error"):
            return runtime.error
        # Of other interfaces' errors, Nipype keeps the message and a last line that names the type.
        message, _, last = runtime.traceback_args[0].rpartition("\n")
        kinds = (
            kind for kind in (InputError, KeyboardInterrupt, MemoryError) if kind.__name__ in last.split()
        )
        return next((kind(message) for kind in kinds), NodeError(f"{message}\n{last}"))


def _runtime(node: Node) -> Any:
    try:
        return node.result.runtime
    except Exception:  # a node that was interrupted, or failed before it began, has no result
        return None


@contextmanager
def _log_to(file: Path) -> Iterator[None]:
    """Send Nipype's log, which it prints on standard output, to a file instead."""
    nipype_log = logging.getLogger("nipype")
    handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    before = nipype_log.handlers, nipype_log.propagate, logging.raiseExceptions
    # On a full disk the log fails too, and would print a traceback for each line.
    nipype_log.handlers, nipype_log.propagate, logging.raiseExceptions = [handler], False, False
    try:
        yield
    finally:
        nipype_log.handlers, nipype_log.propagate, logging.raiseExceptions = before
        with suppress(OSError):
            handler.close()
