"""Nipype's MultiProc plugin, made to notice a killed worker and to leave no process behind."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from nipype.pipeline import plugins

from ..errors import InputError


class _WorkerKilled(BaseException):
    """Not an Exception, which Nipype would put down to one node: the whole pool is gone."""


class MultiProcPlugin(plugins.MultiProcPlugin):
    """Runs nodes in worker processes. Each worker, with the programs that it starts, ends with the run."""

    def __init__(self, plugin_args: dict[str, Any] | None = None) -> None:
        # A node that asks for more than the machine has runs alone instead of failing the graph.
        super().__init__({"raise_insufficient": False, **(plugin_args or {})})
        self.pool.shutdown()
        # Python 3.14 stopped forking on Linux, which makes every worker run the user's script again.
        method = self.plugin_args.get("mp_context", "fork" if sys.platform == "linux" else None)
        self.pool: ProcessPoolExecutor = ProcessPoolExecutor(
            self.processors, multiprocessing.get_context(method), _start_worker
        )
        self._workers: set[int] = set()

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        try:
            super().run(graph, config, updatehash)
        except BaseException as error:
            if self._task_obj:
                self._end_workers()
            self.pool.shutdown(cancel_futures=True)
            if isinstance(error, BrokenProcessPool | _WorkerKilled):
                raise InputError(
                    "A worker process was killed, most often for lack of memory. Finished steps stay in the "
                    "work folder: run the command again, with a lower --nprocs if memory is short."
                ) from None
            raise

    def _end_workers(self) -> None:
        for worker in self._workers:
            with suppress(ProcessLookupError):
                os.killpg(worker, signal.SIGTERM)

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        task = super()._submit_job(node, updatehash)
        self._workers.update(self.pool._processes or ())
        return task

    def _async_callback(self, args: Future) -> None:
        """Do nothing: Nipype's callback loses a worker's error, and the run then waits for ever."""

    def _get_result(self, taskid: int) -> dict[str, Any] | None:
        future = self._task_obj[taskid]
        if not future.done():
            return None
        if isinstance(future.exception(), BrokenProcessPool):
            raise _WorkerKilled
        return future.result()


def _start_worker() -> None:
    os.setpgid(0, 0)  # one signal then reaches this worker and its programs, and nothing else
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.getLogger("nipype_orgp").handlers = [logging.NullHandler()]  # the parent shows the notes
    # When a worker is ended, joblib's tracker process frees what it held, and would warn that it did.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGTERM)
