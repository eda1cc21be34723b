import os
import signal

from nipype_orgp.evaluation import parallel


def test_short_work_starts_no_workers():
    assert parallel.run_tasks(lambda _: os.getpid(), range(4), "", 2) == [os.getpid()] * 4


def test_workers_keep_the_order_and_leave_ctrl_c_to_their_parent(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    before = signal.getsignal(signal.SIGINT)
    found = parallel.run_tasks(
        lambda n: (n, signal.getsignal(signal.SIGINT) == signal.SIG_IGN), range(5), "", 2
    )
    assert found[1:] == [(n, True) for n in range(1, 5)]
    assert signal.getsignal(signal.SIGINT) == before
