"""Independent tasks on several cores, with the same results as on one."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from time import process_time, sleep
from typing import TypeVar

from ..gp import one_thread
from ..progress import track

T = TypeVar("T")
R = TypeVar("R")

#: Each worker imports the numerical libraries anew. Less work than this is done sooner without any.
WORTH_WORKERS_SECONDS = 4.0
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")}


@one_thread()
def run_tasks(work: Callable[[T], R], tasks: Sequence[T], description: str, nprocs: int | None) -> list[R]:
    """Return `work(task)` for each task, in order, with a progress bar."""
    return list(track(_results(work, tasks, nprocs), description, len(tasks)))


def _results(work: Callable[[T], R], tasks: Sequence[T], nprocs: int | None) -> Iterator[R]:
    from joblib import cpu_count

    workers = 1 if multiprocessing.current_process().daemon else nprocs or cpu_count()
    for done, task in enumerate(tasks, 1):
        start = process_time()
        result = work(task)
        seconds, left = process_time() - start, tasks[done:]
        yield result
        if min(workers, len(left)) > 1 and seconds * len(left) >= WORTH_WORKERS_SECONDS:
            yield from _with_workers(work, left, min(workers, len(left)) - 1)
            return


def _with_workers(work: Callable[[T], R], tasks: Sequence[T], count: int) -> Iterator[R]:
    """Work beside `count` workers, which threads keep supplied, in a pool that ends with the tasks.

    joblib's own pool outlives its work. A process that Nipype then forks inherits it without its threads,
    and waits on it for ever.
    """
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    results: list[Future[R]] = [Future() for _ in tasks]
    waiting, due = deque(zip(tasks, results, strict=True)), deque(results)

    def in_worker(task: T) -> R:
        return pool.submit(work, task).result()

    def feed(task: T, result: "Future[R]") -> None:
        with suppress(IndexError):  # no task is left
            while True:
                _settle(result, partial(in_worker, task))
                task, result = waiting.popleft()

    feeders = [threading.Thread(target=feed, args=waiting.popleft(), daemon=True) for _ in range(count)]
    try:
        with _sigint_ignored():
            pool.submit(int)  # which starts the workers
        for feeder in feeders:
            feeder.start()
        while due:
            with suppress(IndexError):
                task, result = waiting.popleft()
                _settle(result, partial(work, task))
            while due and (due[0].done() or not waiting):
                yield due.popleft().result()
    except loky.BrokenProcessPool as error:
        raise MemoryError("A worker process was killed, most often for lack of memory.") from error
    finally:
        waiting.clear()
        pool.shutdown(kill_workers=True)
        for feeder in filter(threading.Thread.is_alive, feeders):
            feeder.join()


def _settle(result: "Future[R]", job: Callable[[], R]) -> None:
    """An error waits its turn, so that the first task to fail is the one reported, on any number of cores."""
    try:
        result.set_result(job())
    except Exception as error:
        result.set_exception(error)


def _start_worker(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _sigint_ignored() -> Iterator[None]:
    """Workers started in this block ignore Ctrl-C, and so print no traceback: this process stops them."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield
