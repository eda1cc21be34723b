"""Independent tasks on several cores, with the same results as on one."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from time import process_time
from typing import TypeVar

from ..errors import InputError, flags_kept
from ..gp import one_thread
from ..progress import track

Task = TypeVar("Task")
Result = TypeVar("Result")

#: Each worker imports the numerical libraries anew. Less work than this is done sooner without any.
WORTH_WORKERS_SECONDS = 4.0
#: This much of the first task's time may have gone on loading a library, which the later ones need not do.
_LOADING_SECONDS = 0.5


@one_thread()
def run_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], description: str, nprocs: int | None
) -> list[Result]:
    """Return `work(task)` for each task, in order, with a progress bar. `nprocs=None` means all cores."""
    return list(track(_results(work, tasks, nprocs), description, len(tasks)))


def _results(work: Callable[[Task], Result], tasks: Sequence[Task], nprocs: int | None) -> Iterator[Result]:
    """Work in this process, until a task's time shows that the rest are worth starting workers for."""
    for done, task in enumerate(tasks, 1):
        start = process_time()
        result = work(task)
        seconds, left = process_time() - start, tasks[done:]
        yield result
        if done == 1:
            seconds = max(seconds - _LOADING_SECONDS, 0)
        if seconds * len(left) >= WORTH_WORKERS_SECONDS:
            from joblib import cpu_count  # only long work pays for this import

            workers = min(nprocs or cpu_count(), len(left))
            if workers > 1:
                yield from _in_workers(work, left, workers)
                return


def _in_workers(work: Callable[[Task], Result], tasks: Sequence[Task], workers: int) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky import get_reusable_executor

    def attempt(task: Task) -> Result | InputError:
        """Return bad input as a result, so that the first task to fail is the one reported."""
        try:
            with flags_kept():
                return work(task)
        except InputError as error:
            return error

    with parallel_config(backend="loky", inner_max_num_threads=1):
        parallel = Parallel(workers, return_as="generator", max_nbytes=None)
    try:
        for result in parallel(delayed(attempt)(task) for task in tasks):
            if isinstance(result, InputError):
                raise result
            yield result
    except BrokenProcessPool as error:
        raise MemoryError("A worker process was killed, most often for lack of memory.") from error
    finally:
        # joblib keeps its workers. A process that Nipype forked later would wait for ever on their pool.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
