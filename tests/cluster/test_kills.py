"""Real processes, really killed, and run side by side."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from nipype_orgp.freesurfer import subject_state
from tests.cluster.lab import wait_until


@pytest.fixture
def uninterrupted(lab):
    """Two scans, and the results of a run that nothing disturbed."""
    for label in ("01", "02"):
        lab.scan(label)
    assert lab.bids("participant").exit_code == 0
    results = lab.results()
    shutil.rmtree(lab.out)
    (lab.home / "calls").unlink()
    return results


def files_in(folder):
    """Return what a SUBJECTS_DIR holds, by inode, since a finished subject is renamed."""
    return {path.lstat().st_ino: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def recon_all_pid(lab, subject):
    return int(next(lab.built.glob(f".orgp/{subject}/*/*/scripts/IsRunning*")).read_text().split()[-1])


def has_open(pid, file):
    return any(os.path.realpath(link) == os.path.realpath(file) for link in Path(f"/proc/{pid}/fd").iterdir())


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("stage", "plugin", "signal_number"),
    [
        ("created", "Linear", signal.SIGKILL),
        ("running", "Linear", signal.SIGINT),
        ("running", "MultiProc", signal.SIGTERM),
        ("writing", "MultiProc", signal.SIGKILL),
        ("unlocked", "Linear", signal.SIGKILL),
        ("done", "Linear", signal.SIGKILL),
    ],
)
@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_outputs(lab, uninterrupted, stage, plugin, signal_number):
    arguments = ["--work-dir", "work", "--nprocs", 1]
    with lab.running(*arguments, "--plugin", plugin, pause=f"sub-02:{stage}") as process:
        pid = recon_all_pid(lab, "sub-02") if stage in ("running", "writing") else None
        os.killpg(process.pid, signal_number)
        assert process.exit_status()
        wait_until(lambda: not (pid and is_alive(pid)))
    assert "Traceback" not in process.said()
    assert not (lab.built / "sub-02").exists()
    left = files_in(lab.built)

    result = lab.bids("participant", *arguments)
    assert result.exit_code == 0, result.output
    assert lab.results() == uninterrupted
    assert left.items() <= files_in(lab.built).items()
    assert lab.reconstructed() == ["sub-01", "sub-02", *([] if stage == "done" else ["sub-02"])]


def test_kills_at_arbitrary_moments(lab, uninterrupted):
    for delay in (0, 0.02, 0.05, 0.1, 0.2):
        touched = time.time()
        with lab.running("--work-dir", "work", "--plugin", "Linear") as process:
            wait_until(
                lambda touched=touched, process=process: (
                    not process.is_alive()
                    or any(lock.stat().st_mtime >= touched for lock in lab.root.glob("work/*/lock"))
                )
            )
            time.sleep(delay)
        assert all(subject_state(folder) == "finished" for folder in lab.built.glob("sub-*"))
    assert lab.bids("participant", "--work-dir", "work").exit_code == 0
    assert lab.results() == uninterrupted


def test_a_killed_recon_all_is_listed_and_tried_again_unasked(lab, uninterrupted):
    with lab.running(pause="sub-01:running") as process:
        os.kill(recon_all_pid(lab, "sub-01"), signal.SIGKILL)
        assert process.exit_status() == 1
    assert "sub-01  recon-all has not finished" in process.said()
    assert "#@# MotionCor" in process.said()
    assert lab.bids("participant").exit_code == 0
    assert lab.results() == uninterrupted


def test_a_killed_multiproc_worker_does_not_hang_the_run(lab, uninterrupted):
    with lab.running(pause="sub-01:running") as process:
        os.kill(os.getpgid(recon_all_pid(lab, "sub-01")), signal.SIGKILL)  # the worker leads the group
        assert process.exit_status() == 1
    assert "worker process was killed" in process.said()
    assert lab.bids("participant").exit_code == 0
    assert lab.results() == uninterrupted


def test_array_jobs_share_the_output_and_work_folders(lab, uninterrupted):
    with lab.running("--work-dir", "work", "--participant-label", "01", pause="sub-01:writing") as first:
        second = lab.bids("participant", "--work-dir", "work", "--participant-label", "02")
        assert second.exit_code == 0, second.output
        again = lab.bids("participant", "--work-dir", "work", "--participant-label", "sub-01")
        assert "Another run is using the work folder" in again.output
        (lab.home / "paused").unlink()
        assert first.exit_status() == 0
    assert lab.results() == uninterrupted


def test_two_runs_on_one_scan_reconstruct_it_once(lab):
    lab.scan("01")
    arguments = ["--plugin", "Linear"]
    with lab.running(*arguments, pause="sub-01:running") as first, lab.running(*arguments) as second:
        wait_until(lambda: has_open(second.pid, lab.built / ".orgp/sub-01/lock"))
        (lab.home / "paused").unlink()
        assert (first.exit_status(), second.exit_status()) == (0, 0), first.said() + second.said()
    assert lab.reconstructed() == ["sub-01"]
