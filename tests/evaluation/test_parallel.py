import multiprocessing
import os
import time

import pytest

from nipype_orgp import InputError
from nipype_orgp.evaluation import parallel


def test_short_work_starts_no_workers():
    assert parallel.run_tasks(lambda _: os.getpid(), range(4), "", 2) == [os.getpid()] * 4


@pytest.mark.parametrize(
    ("first", "later", "processes"), [(0.6, 0.2, {0}), (0.6, 0.6, {0, 1}), (9, 0, {0, 1})]
)
def test_a_first_task_that_loads_a_library_starts_no_workers(first, later, processes, monkeypatch):
    clock = iter([0, first, *[0, later] * 9])
    monkeypatch.setattr(parallel, "process_time", lambda: next(clock))
    monkeypatch.setattr(parallel, "_in_workers", lambda work, tasks, workers: [1] * len(tasks))
    assert set(parallel.run_tasks(lambda _: 0, range(10), "", 2)) == processes


def test_a_process_forked_after_parallel_work_can_work_in_parallel_too(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)

    def work():
        before = multiprocessing.active_children()
        assert set(parallel.run_tasks(lambda _: os.getpid(), range(4), "", 2)) != {os.getpid()}
        assert multiprocessing.active_children() == before

    work()
    forked = multiprocessing.get_context("fork").Process(target=work)
    forked.start()
    forked.join(60)
    status = forked.exitcode
    forked.kill()
    assert status == 0


def test_a_killed_worker_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    parent = os.getpid()
    with pytest.raises(MemoryError, match="worker process was killed"):
        parallel.run_tasks(lambda _: os.getpid() == parent or os._exit(9), range(4), "", 2)


def test_workers_keep_the_order(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    found = parallel.run_tasks(lambda n: (n, os.getpid()), range(5), "", 2)
    assert [n for n, _ in found] == list(range(5))
    assert {pid == os.getpid() for _, pid in found} == {True, False}


def test_the_first_task_with_bad_input_is_reported_however_slow_it_is(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)

    def work(n):
        if n == 1:
            time.sleep(2)
        if n > 0:
            raise InputError(f"task {n}")

    with pytest.raises(InputError, match="task 1"):
        parallel.run_tasks(work, range(4), "", 2)
