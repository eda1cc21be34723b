import multiprocessing
import os
import signal

import pytest

from nipype_orgp.evaluation import parallel


def test_short_work_starts_no_workers():
    assert parallel.run_tasks(lambda _: os.getpid(), range(4), "", 2) == [os.getpid()] * 4


def test_workers_keep_the_order_and_leave_ctrl_c_to_their_parent(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    before = signal.getsignal(signal.SIGINT)
    found = parallel.run_tasks(
        lambda n: (n, os.getpid(), signal.getsignal(signal.SIGINT) == signal.SIG_IGN), range(5), "", 2
    )
    assert [n for n, *_ in found] == list(range(5))
    assert {(pid == os.getpid(), ignores) for _, pid, ignores in found} == {(True, False), (False, True)}
    assert signal.getsignal(signal.SIGINT) == before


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


def test_the_first_task_to_fail_is_reported_wherever_it_ran(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    with pytest.raises(KeyError, match="1"):
        parallel.run_tasks({0: "fine"}.__getitem__, range(4), "", 2)
