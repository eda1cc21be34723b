"""One finder serves `orgp features` and `orgp bids`, and knows each program's markers."""

from pathlib import Path

import pytest

from nipype_orgp.demo import write_subject
from nipype_orgp.freesurfer import find_subjects, source_files, subject_state
from tests.cluster.lab import orgp, read

LAYOUTS = [
    "freesurfer/sub-01_ses-M000",
    "freesurfer-7.3.2/sub-01_ses-M000",
    "freesurfer/subjects/sub-01_ses-M000",
    "smriprep/freesurfer/sub-01_ses-M000",
    "fmriprep-23/sourcedata/freesurfer/sub-01_ses-M000",
    "fastsurfer/sub-01_ses-M000",
    "freesurfer/sub-01/ses-M000",
    "freesurfer/ses-M000/sub-01",
    "caps/subjects/sub-01/ses-M000/t1/freesurfer_cross_sectional/sub-01_ses-M000",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_commands_find_each_layout(lab, no_freesurfer, layout):
    folder = lab.finished(lab.dataset / "derivatives" / layout, lab.scan("01", "M000"))
    pipeline = lab.dataset / "derivatives" / layout.partition("/")[0]
    assert find_subjects(lab.dataset) == find_subjects(pipeline) == [folder]
    assert orgp("features", lab.dataset, "-o", "features.tsv").exit_code == 0
    for named in ([], ["--fs-subjects-dir", pipeline]):
        result = lab.bids("participant", *named)
        assert result.exit_code == 0, result.output
        assert lab.table("sub-01", "features").equals(read("features.tsv"))
    assert read("features.tsv")["session_id"].tolist() == ["ses-M000"]


def test_a_second_subjects_dir_that_is_not_read_is_named(lab):
    for pipeline in ("freesurfer", "fastsurfer"):
        write_subject(lab.dataset / "derivatives" / pipeline / "sub-01")
    assert "derivatives/fastsurfer. Name the folder" in orgp("features", lab.dataset, "-o", "f.tsv").output


@pytest.mark.parametrize(
    ("lock", "state"),
    [("IsRunningHPsubT1.lh+rh", "finished"), ("IsRunning.lh", "running"), ("IsRunning.rh", "running")],
)
def test_only_recon_alls_own_locks_count(lab, lock, state):
    folder = lab.finished(lab.subjects / "s1", lab.image("t1.nii.gz", "one"))
    (folder / "scripts" / lock).touch()
    assert subject_state(folder) == state


def test_the_stages_of_a_samseg_folder(tmp_path):
    folder = tmp_path / "s1"
    folder.mkdir()
    (folder / "template_transforms.mat").touch()
    (folder / "cost.txt").write_text("templateRegistration 3 -0.94\n")
    assert (find_subjects(tmp_path), subject_state(folder)) == ([folder], "incomplete")
    assert (
        "SAMSEG is running or was interrupted"
        in orgp("features", tmp_path, "--features", "volumes", "-o", tmp_path / "f.tsv").output
    )
    for name in ("samseg.stats", "sbtiv.stats"):  # as when it is run again over an earlier result
        (folder / name).touch()
    assert subject_state(folder) == "incomplete"
    (folder / "cost.txt").write_text("templateRegistration 3 -0.94\natlasRegistrationLevel0 8 0.71\n")
    assert (find_subjects(folder), subject_state(folder)) == ([folder], "finished")
    assert {Path(file).name for file in source_files([tmp_path])} == {
        "samseg.stats",
        "sbtiv.stats",
        "cost.txt",
    }
    (folder / "cost.txt").unlink()
    assert subject_state(folder) == "stats-only"


def test_fastsurfers_segmentation_alone_is_a_result(tmp_path):
    (tmp_path / "s1" / "stats").mkdir(parents=True)
    (tmp_path / "s1" / "stats" / "aseg+DKT.stats").touch()
    assert subject_state(tmp_path / "s1") == "stats-only"
    assert find_subjects(tmp_path / "s1") == [tmp_path / "s1"]
