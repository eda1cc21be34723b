"""Nipype's MultiProc plugin, made to keep to a memory limit, notice a killed worker, and leave no process."""

import itertools
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any

from nipype.pipeline.plugins import multiproc

from ..errors import InputError


class _WorkerKilled(BaseException):
    """Not an Exception, which Nipype would put down to one node: the whole pool is gone."""


class MultiProcPlugin(multiproc.MultiProcPlugin):
    """Runs nodes in worker processes. Each worker, with the programs that it starts, ends with the run."""

    def __init__(self, plugin_args: dict[str, Any] | None = None) -> None:
        # A node that asks for more than the machine has runs alone instead of failing the graph.
        super().__init__({"raise_insufficient": False, **(plugin_args or {})})
        if "memory_gb" not in self.plugin_args:  # Nipype takes 90% of the machine's
            self.memory_gb: float = min(self.memory_gb, 0.9 * cgroup_memory_gb())
        self.pool.shutdown()
        # Python 3.14 stopped forking on Linux, which makes every worker run the user's script again.
        method = self.plugin_args.get("mp_context", "fork" if sys.platform == "linux" else None)
        context = multiprocessing.get_context(method)
        self._workers = context.SimpleQueue()
        self.pool: ProcessPoolExecutor = ProcessPoolExecutor(
            self.processors, context, _start_worker, (self._workers,)
        )
        self._futures: dict[int, Future] = {}
        self._numbers = itertools.count(1)

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        try:
            super().run(graph, config, updatehash)
        except BaseException as error:
            while self._futures and not self._workers.empty():
                with suppress(ProcessLookupError):
                    os.killpg(self._workers.get(), signal.SIGTERM)
            self.pool.shutdown(cancel_futures=True)
            if isinstance(error, BrokenProcessPool | _WorkerKilled):
                raise InputError(
                    "A worker process was killed, most often for lack of memory. Finished steps stay in the "
                    "work folder: run the command again, with a lower --nprocs if memory is short."
                ) from None
            raise

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        # Nipype's own loses a worker's death in a callback, and the run then waits for ever.
        if getattr(node.interface, "terminal_output", "") == "stream":
            node.interface.terminal_output = "allatonce"
        number = next(self._numbers)
        self._futures[number] = self.pool.submit(multiproc.run_node, node, updatehash, number)
        return number

    def _clear_task(self, taskid: int) -> None:
        del self._futures[taskid]

    def _get_result(self, taskid: int) -> dict[str, Any] | None:
        future = self._futures[taskid]
        if not future.done():
            return None
        if isinstance(future.exception(), BrokenProcessPool):
            raise _WorkerKilled
        return future.result()


def cgroup_memory_gb(root: Path = Path("/")) -> float:
    """Return the memory that a container or a cluster's job allows this process, or infinity."""
    limits = [math.inf]
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):  # versions 2 and 1
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            # Every ancestor's limit holds. In a container, only the top one may be there to see.
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # no limit is a missing file, or "max"
                    limits.append(
                        int((root / "sys/fs/cgroup" / controllers / folder / name).read_text()) / 2**30
                    )
    return min(limits)


def _start_worker(workers: Any) -> None:
    os.setpgid(0, 0)  # one signal then reaches this worker and its programs, and nothing else
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    workers.put(os.getpid())
    logging.getLogger("nipype_orgp").handlers = [logging.NullHandler()]  # the parent shows the notes
    # When a worker is ended, joblib's tracker process frees what it held, and would warn that it did.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGTERM)
