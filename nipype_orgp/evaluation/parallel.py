"""Independent tasks on several cores, with the same results as on one."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from time import process_time
from typing import TypeVar

from threadpoolctl import threadpool_limits

from ..progress import track

T = TypeVar("T")
R = TypeVar("R")

#: Each worker imports the numerical libraries anew. Less work than this is done sooner without any.
WORTH_WORKERS_SECONDS = 6.0


def run_tasks(work: Callable[[T], R], tasks: Sequence[T], description: str, nprocs: int | None) -> list[R]:
    """Return `work(task)` for each task, in order, with a progress bar.

    Every task runs on one BLAS thread: that is faster for matrices this small, and fixes the rounding.
    """
    with threadpool_limits(1):
        return list(track(_results(work, tasks, nprocs), description, len(tasks)))


def _results(work: Callable[[T], R], tasks: Sequence[T], nprocs: int | None) -> Iterator[R]:
    from joblib import Parallel, cpu_count, delayed, parallel_config

    workers = nprocs or cpu_count()
    for done, task in enumerate(tasks, 1):
        start = process_time()
        result = work(task)
        seconds, left = process_time() - start, tasks[done:]
        yield result
        if min(workers, len(left)) > 1 and seconds * len(left) >= WORTH_WORKERS_SECONDS:
            with parallel_config(backend="loky", inner_max_num_threads=1), _deaf_to_ctrl_c():
                pool = Parallel(min(workers, len(left)), return_as="generator")
                results = pool(delayed(work)(task) for task in left)
            yield from results
            return


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers started in this block ignore Ctrl-C, and so print no traceback: this process stops them."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield
