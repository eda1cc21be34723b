"""Running a graph for a command: quietly, with progress, and with one plain error if a node fails."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from nipype import Node, Workflow
from nipype.pipeline import plugins

from ..errors import InputError, hint
from ..output import PathLike

logger = logging.getLogger(__name__)

_LOCAL = ("Linear", "MultiProc")
_PLUGINS = (*_LOCAL, "SLURM", "SGE", "PBS", "LSF", "OAR", "Condor")

# The last traceback in a text, at any depth of indentation, and the exception that ends it.
_RAISED = re.compile(
    r".*^(?P<indent>[ \t]*)Traceback \(most recent call last\):\n(?:(?P=indent) [^\n]*\n)*"
    r"(?P=indent)(?P<type>[\w.]+):? ?(?P<message>.*)",
    re.DOTALL | re.MULTILINE,
)


class NodeError(RuntimeError):
    """A node failed for some reason other than its input."""


def run_workflow(
    wf: Workflow,
    *,
    plugin: str = "Linear",
    nprocs: int | None = None,
    work_dir: PathLike,
    plugin_args: dict[str, Any] | None = None,
) -> dict[str, Node]:
    """Run `wf` in `work_dir`, and return its nodes by name; `node.result.outputs` has their outputs.

    Nipype's log and crash files go to the work folder. A node's InputError is raised as it stood. Under
    every plugin but Linear, the nodes that do not depend on a failed one finish first. A `status_callback`
    in `plugin_args` takes the place of the line of progress for each node.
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
    progress = partial(_report, datetime.now(UTC).isoformat())  # not a closure: a MapNode pickles it
    runner = _make_plugin(plugin, nprocs, {"status_callback": progress, **(plugin_args or {})})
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
        raise _original(error) from error
    return {node.name: node for node in graph}


def _make_plugin(name: str, nprocs: int | None, arguments: dict[str, Any]) -> Any:
    if "sbatch_args" in arguments and name != "SLURM":
        raise InputError("--sbatch-args has no effect without --plugin SLURM. Add that, or leave it out.")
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


def _original(error: RuntimeError) -> BaseException:
    """Recover what a node raised. Across processes and machines, Nipype keeps only the traceback's text."""
    first = error.__cause__ if "Re-raising first" in str(error) else error
    text = "".join(first.args[0]) if first and first.args and isinstance(first.args[0], list) else str(first)
    raised = _RAISED.match(text)
    if not raised:
        return NodeError(text)
    message = raised["message"].replace("\n" + raised["indent"], "\n").strip()
    match raised["type"].rpartition(".")[2]:
        case "InputError":
            return InputError(message)
        case "KeyboardInterrupt":
            return KeyboardInterrupt()
        case "MemoryError" | "_ArrayMemoryError":
            return MemoryError(message)
        case kind:
            return NodeError(f"{kind}: {message}")


def _report(began: str, node: Node, status: str) -> None:
    """Name each node as it ends, with its notes: it may have run elsewhere, or before this run `began`."""
    if status == "start" and sys.stderr.isatty():
        logger.info("%s: started", node.name)
    if status != "end":
        return
    try:
        runtime = node.result.runtime
    except Exception:  # Nipype also calls this as Ctrl-C unwinds, and after a failure on the main thread
        return
    for level, note in getattr(runtime, "notes", ()):
        logger.log(level, "%s", note)
    unchanged = getattr(runtime, "endTime", began) < began
    logger.info("%s: %s", node.name, "unchanged" if unchanged else "done")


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
