"""Independent tasks on several cores, with the same results as on one."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from time import process_time, sleep
from typing import TypeVar

from threadpoolctl import threadpool_limits

from ..progress import track

T = TypeVar("T")
R = TypeVar("R")

#: Each worker imports the numerical libraries anew. Less work than this is done sooner without any.
WORTH_WORKERS_SECONDS = 4.0
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")}


def run_tasks(work: Callable[[T], R], tasks: Sequence[T], description: str, nprocs: int | None) -> list[R]:
    """Return `work(task)` for each task, in order, with a progress bar.

    Every task runs on one BLAS thread: that is faster for matrices this small, and fixes the rounding.
    """
    with threadpool_limits(1):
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
            yield from _in_workers(work, left, min(workers, len(left)))
            return


def _in_workers(work: Callable[[T], R], tasks: Sequence[T], count: int) -> Iterator[R]:
    """Run the tasks in a pool that ends with them.

    joblib's own pool outlives its work. A process that Nipype then forks inherits it without its threads,
    and waits on it for ever.
    """
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    try:
        with _sigint_ignored():
            running = deque([pool.submit(work, tasks[0])])
        for task in tasks[1:]:
            running.append(pool.submit(work, task))
            if len(running) == 2 * count:  # with more than its queue holds, loky cannot stop cleanly
                yield running.popleft().result()
        yield from (future.result() for future in running)
    except loky.BrokenProcessPool as error:
        raise MemoryError("A worker process was killed, most often for lack of memory.") from error
    finally:
        pool.shutdown(kill_workers=True)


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
