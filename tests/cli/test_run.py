import re
import shutil
import signal
from types import SimpleNamespace

import pytest

from nipype_orgp.paths import EVALUATION_FILES
from nipype_orgp.steps.work_folder import work_folder
from tests.cli.support import contents, read, refuse, shrink_hippocampus, start, succeed, wait_until

MAPS = (".png", ".nii.gz", "_hemi-L.shape.gii", "_hemi-R.shape.gii")
RUN_FILES = ["features.tsv", "model.json", "report.html", "summary.html", "weights.tsv", *EVALUATION_FILES]
RUN_FILES += [name + ending for name in ("weights", "pattern") for ending in MAPS]
STEPS = {"evaluate", "maps", "report"}


def arguments(folder, out="out", work="work"):
    study = folder / "my study"
    given = ("run", study / "subjects", "--participants", study / "participants.tsv", "--folds", 3)
    return (*given, "--skip-invalid", "-o", folder / out, "--work-dir", folder / work)


def redone(stderr):
    return set(re.findall(r"^(\w+): done$", stderr, re.MULTILINE))


@pytest.fixture(scope="module")
def first(study, tmp_path_factory):
    """One finished run, with a broken scan and a missing one. Each test leaves it current."""
    folder = tmp_path_factory.mktemp("run")
    subjects = shutil.copytree(study.subjects.parent, folder / "my study") / "subjects"
    broken, absent, *_ = sorted(subjects.iterdir())
    (broken / "stats" / "lh.aparc.stats").unlink()
    shutil.rmtree(absent)
    result = succeed(*arguments(folder), "--clinical", "mmse_12m")
    with_clinical = contents(folder / "out")
    succeed(*arguments(folder))
    return SimpleNamespace(
        folder=folder,
        out=folder / "out",
        subjects=subjects,
        unusable=[broken.name, absent.name],
        result=result,
        with_clinical=with_clinical,
    )


def test_the_folder_gets_every_result_and_nothing_of_nipypes(first):
    files = contents(first.out)
    assert set(RUN_FILES) <= files.keys()
    assert not [name for name in files if name.endswith((".pklz", ".rst", ".log")) or "_0x" in name]
    assert not [name for name, data in files.items() if str(first.folder / "work").encode() in data]
    assert redone(first.result.stderr) == STEPS
    assert "AUC" in first.result.stdout and "report.html" in first.result.stdout


def test_a_figure_that_the_new_run_does_not_make_is_removed(first):
    gone = first.with_clinical.keys() - contents(first.out).keys()
    assert gone and all("clinical" in name for name in gone)


def test_every_unusable_subject_is_listed_once_with_the_true_reason(first):
    excluded = read(first.out / "excluded.tsv").set_index("participant_id")["reason"]
    assert sorted(excluded.index) == first.unusable
    assert "lh.aparc.stats" in excluded[first.unusable[0]]
    strict = [one for one in arguments(first.folder, "refused", "other") if one != "--skip-invalid"]
    message = refuse(*strict)
    assert all(message.count(f"  {name}  ") == 1 for name in first.unusable) and "lh.aparc.stats" in message
    assert str(first.folder / "other") not in message
    assert not (first.folder / "refused").exists()


def test_with_nothing_changed_nothing_is_recomputed_and_lost_results_come_back(first):
    before = contents(first.out)
    (first.out / "model.json").unlink()
    (first.out / "metrics.json").write_text("{}")
    assert "metrics.json" in refuse(*arguments(first.folder))
    result = succeed(*arguments(first.folder), "--nprocs", 1, "--plugin", "multiproc", "--overwrite")
    assert redone(result.stderr) == set()
    assert contents(first.out) == before


def test_a_changed_scan_and_an_added_one_give_the_new_result(first, study):
    before = contents(first.out)
    shrink_hippocampus(
        first.subjects / read(study.participants).query("group == 'CTL'")["participant_id"].max()
    )
    shutil.copytree(study.subjects / first.unusable[1], first.subjects / "unlisted")
    assert redone(succeed(*arguments(first.folder)).stderr) == STEPS
    assert (first.out / "model.json").read_bytes() != before["model.json"]
    assert "unlisted" in set(read(first.out / "features.tsv")["participant_id"])


def test_a_failed_rerun_keeps_the_previous_results(first):
    before = contents(first.out)
    (first.folder / "not.nii.gz").write_text("not an image")
    assert "not.nii.gz" in refuse(*arguments(first.folder), "--volume", first.folder / "not.nii.gz")
    assert contents(first.out) == before


@pytest.mark.slow
def test_a_run_killed_again_and_again_resumes_to_the_same_files(first, tmp_path):
    given = arguments(first.folder, "resumed", "resumed work")
    for step, number in (
        ("evaluate", signal.SIGKILL),
        ("maps", signal.SIGTERM),
        ("report", signal.SIGKILL),
    ):
        with start(*given, cwd=tmp_path) as run:
            wait_until(lambda step=step: list(given[-1].glob(f"*/{step}/_0x*")))
            run.send_signal(number)
            _, stderr = run.communicate()
        assert run.returncode != 0 and "Traceback" not in stderr
        assert not (first.folder / "resumed").exists()
    assert redone(succeed(*given).stderr) == {"report"}
    assert contents(first.folder / "resumed") == contents(first.out)
    assert not list(tmp_path.iterdir())


def test_the_work_folder_stays_out_of_the_results(first):
    assert "inside the results folder" in refuse(*arguments(first.folder, work="out/work"))
    assert not (first.out / "work").exists()


def test_two_runs_cannot_share_a_work_folder(first):
    with work_folder(first.folder / "work", "study_wf", first.out, [], plugin="Linear"):
        run = start(*arguments(first.folder))
        assert "Another run is using" in run.communicate()[1]
    assert run.returncode == 1
