"""Independent tasks on several cores, with the same results as on one."""

from collections.abc import Callable, Iterator, Sequence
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
            with parallel_config(backend="loky", inner_max_num_threads=1):
                pool = Parallel(min(workers, len(left)), return_as="generator")
                yield from pool(delayed(work)(task) for task in left)
            return
