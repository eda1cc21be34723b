"""`orgp bids`: the conventions, the choice of scans and reconstructions, and reruns."""

import json
import shutil
from unittest.mock import Mock

import pandas as pd
import pytest

from nipype_orgp import fit_model
from nipype_orgp.demo import simulate_people, write_subject
from nipype_orgp.readers import sources
from tests.cluster.lab import fails, orgp, read, snapshot, succeeds

pytestmark = pytest.mark.usefixtures("coarse_figures")


def test_sessions_and_runs_from_t1_to_scores(lab, model_file):
    lab.scan("01")
    for session in ("M12", "bl"):
        lab.scan("02", session)
    lab.scan("03", entities="run-1")
    for entities in ("run-2", "ce-gad", "run-1_part-phase"):
        lab.scan("03", entities=entities, brain="another")
    (lab.dataset / "sub-02" / "ses-func" / "func").mkdir(parents=True)
    raw = snapshot(lab.dataset)
    succeeds(
        lab.bids("participant", "--model", model_file, "--omp-nthreads", 2, "--nprocs", 2, plugin="MultiProc")
    )

    given = {call["subject"]: call["given"] for call in lab.calls()}
    assert given.keys() == {"sub-01", "sub-02_ses-bl", "sub-02_ses-M12", "sub-03"}
    assert [image[-16:] for image in given["sub-03"]["-i"]] == ["run-1_T1w.nii.gz", "run-2_T1w.nii.gz"]
    assert given["sub-01"]["-openmp"] == ["2"]
    assert lab.table("sub-02", "predictions")["session_id"].tolist() == ["ses-bl", "ses-M12"]
    assert "session_id" not in lab.table("sub-01", "features")
    assert "sub-01" in (lab.out / "sub-01" / "sub-01_report.html").read_text()
    description = json.loads((lab.out / "dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"
    assert description["GeneratedBy"][0]["Name"] == "orgp"
    assert {"Name", "BIDSVersion"} < description.keys()
    assert not list(lab.out.rglob("*.pklz"))
    assert snapshot(lab.dataset) == raw

    succeeds(lab.bids("group", "--model", model_file))
    succeeds(orgp("predict", model_file, lab.built, "-o", "direct.tsv"))
    gathered = read(lab.out / "predictions.tsv")
    pd.testing.assert_frame_equal(gathered, read("direct.tsv"))
    assert gathered["orchid"][0] == lab.table("sub-01", "predictions")["orchid"][0]


@pytest.mark.parametrize(
    "arguments",
    [
        "bids out participant --participant-label 01 sub-03",
        "bids out participant --participant_label 01 03 --skip_bids_validator",
        "--participant-label 01 03 bids out participant",
        "bids out --participant-label 01 --participant-label=03 participant",
    ],
)
def test_the_ways_to_give_labels(lab, no_freesurfer, arguments):
    for label in ("01", "02", "03"):
        lab.finished(lab.built / f"sub-{label}", lab.scan(label))
    succeeds(orgp("bids", *arguments.split()))
    assert sorted(folder.name for folder in lab.out.glob("sub-*")) == ["sub-01", "sub-03"]


def test_a_failed_scan_is_listed_with_its_log_and_the_others_are_written(lab):
    lab.scan("01", fails=True)
    lab.scan("02")
    (lab.dataset / "sub-03").mkdir()
    said = fails(lab.bids("participant"))
    assert "2 of 3 subjects" in said
    assert "| ERROR: talairach_afd" in said
    assert "no T1 image" in said
    assert "talairach_afd" in lab.table("sub-01", "excluded")["reason"][0]
    assert len(lab.table("sub-02", "features")) == 1
    assert "talairach_afd" in succeeds(lab.bids("participant", "--skip-invalid"))
    assert lab.reconstructed() == ["sub-01", "sub-02"]

    assert "talairach_afd" in fails(lab.bids("participant", "--retry-failed"))

    lab.image("spare.nii.gz", "sub-01")  # whatever made it fail has passed
    succeeds(lab.bids("participant", "--retry-failed", "--participant-label", "01"))
    assert [file.name for file in (lab.out / "sub-01").glob("sub-*")] == ["sub-01_features.tsv"]


def test_reruns_follow_every_change_and_repeat_nothing(lab, model_file):
    lab.scan("02")
    arguments = ["participant", "--model", model_file, "--work-dir", "work"]
    succeeds(lab.bids(*arguments))
    first = lab.results()
    assert "Reconstructing" not in succeeds(lab.bids(*arguments))
    assert lab.results() == first

    image = lab.scan("01")
    succeeds(lab.bids(*arguments))
    assert lab.reconstructed() == ["sub-01", "sub-02"]
    before = lab.table("sub-02", "predictions")["orchid"][0]
    write_subject(lab.built / "sub-02", {"entorhinal_thickness": 2.0, "Hippocampus_volume": 0.0014})
    lab.image(image, "someone else")
    assert "from a different T1" in fails(lab.bids(*arguments))
    assert lab.table("sub-02", "predictions")["orchid"][0] > before
    assert [file.name for file in (lab.out / "sub-01").glob("sub-*")] == ["sub-01_excluded.tsv"]
    assert "from a different T1" in fails(lab.bids("group", "--model", model_file))
    succeeds(lab.bids("group", "--model", model_file, "--skip-invalid"))
    assert read(lab.out / "predictions.tsv")["participant_id"].tolist() == ["sub-02"]
    assert read(lab.out / "excluded.tsv")["participant_id"].tolist() == ["sub-01"]


def test_a_locked_subject_with_old_stats_loses_its_old_score_and_keeps_its_lock(lab, model_file):
    lock = lab.finished(lab.built / "sub-01", lab.scan("01")) / "scripts" / "IsRunning.lh+rh"
    succeeds(lab.bids("participant", "--model", model_file))
    lock.touch()
    assert "running or was interrupted" in fails(
        lab.bids("participant", "--model", model_file, "--retry-failed")
    )
    assert lock.exists()
    assert not list(lab.out.rglob("*predictions.tsv"))


@pytest.mark.parametrize("named", [False, True])
def test_fmripreps_reconstructions_are_reused_untouched_with_no_freesurfer(lab, no_freesurfer, named):
    theirs = (
        lab.root / "their results" if named else lab.dataset / "derivatives/fmriprep/sourcedata/freesurfer"
    )
    lab.finished(theirs / "sub-01", lab.scan("01", "pre"))
    lab.finished(theirs / "sub-02", lab.scan("02"))
    before = snapshot(theirs)
    succeeds(lab.bids("participant", *(["--fs-subjects-dir", theirs] if named else [])))
    assert lab.table("sub-01", "features")["session_id"].tolist() == ["ses-pre"]
    assert snapshot(theirs) == before


def test_stats_alone_are_reused_until_the_image_changes_without_them(lab):
    image = lab.scan("01")
    write_subject(lab.subjects / "sub-01")
    arguments = ["participant", "--fs-subjects-dir", lab.subjects]
    assert "without a comparison" in succeeds(lab.bids(*arguments))
    lab.image(image, "someone else")
    assert "from a different T1" in fails(lab.bids(*arguments))
    write_subject(lab.subjects / "sub-01", seed=1)
    succeeds(lab.bids(*arguments))
    assert not lab.calls()


def test_one_reconstruction_does_not_stand_for_two_sessions(lab):
    theirs = lab.dataset / "derivatives" / "freesurfer"
    lab.finished(theirs / "sub-01", lab.scan("01", "1"))
    lab.scan("01", "2")
    before = snapshot(theirs)
    assert "cannot stand for several sessions" in succeeds(lab.bids("participant"))
    assert lab.reconstructed() == ["sub-01_ses-1", "sub-01_ses-2"]
    assert snapshot(theirs) == before


def test_different_acquisitions_are_never_averaged(lab):
    lab.scan("01", entities="acq-mprage")
    lab.scan("01", entities="acq-spgr", brain="spgr")
    assert "several kinds of T1 (acq-mprage, acq-spgr)" in fails(lab.bids("participant"))
    succeeds(lab.bids("participant", "--t1w-prefer", "acq-spgr"))
    ((image,),) = [call["given"]["-i"] for call in lab.calls()]
    assert "acq-spgr" in image
    succeeds(lab.bids("participant"))
    assert "different T1" in fails(lab.bids("participant", "--t1w-prefer", "acq-mprage"))


def test_a_missing_freesurfer_is_reported_before_any_work(lab, no_freesurfer):
    lab.finished(lab.subjects / "sub-01", lab.scan("01"))
    lab.scan("02")
    said = fails(lab.bids("participant", "--fs-subjects-dir", lab.subjects))
    assert "needed to reconstruct sub-02, but recon-all is not on the PATH" in said
    assert not lab.out.exists()


def test_a_missing_licence_is_reported_before_any_work(lab, monkeypatch):
    lab.scan("01")
    (lab.home / "license.txt").rename("mine.txt")
    assert "has no license.txt" in fails(lab.bids("participant"))
    monkeypatch.setenv("FS_LICENSE", "typo.txt")
    assert "typo.txt is missing" in fails(lab.bids("participant"))
    assert not lab.out.exists()
    succeeds(lab.bids("participant", "--fs-license-file", "mine.txt"))
    succeeds(lab.bids("participant"))


def test_spaces_work_everywhere_but_where_recon_all_writes(lab):
    lab.dataset, lab.out = lab.root / "my data", lab.root / "it's results"
    lab.scan("01")
    lab.scan("a b;touch owned")
    assert "recon-all cannot work in" in fails(lab.bids("participant"))
    said = fails(lab.bids("participant", "--fs-subjects-dir", lab.subjects, "--work-dir", "my work"))
    assert "cannot take the subject name" in said
    assert len(lab.table("sub-01", "features")) == 1
    assert lab.reconstructed() == ["sub-01"]
    assert not list(lab.root.rglob("owned"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bids out participant --participant-label 1", "has no sub-1. Did you mean 'sub-01'?"),
        ("subjects out participant", "has no sub-* folder"),
        ("bids bids participant", "among the raw data"),
        ("bids bids/sub-01/results participant", "among the raw data"),
        ("bids fmriprep participant", "holds another dataset"),
        ("bids out participant --work-dir out/work", "inside the results folder"),
        ("bids out participant --model bids/README", "README"),
        ("bids out participant --recon-flags=-3T;id", "cannot take"),
        ("bids out participant --t1w-prefer mprage", "takes entities such as acq-mprage"),
        ("bids out group", "participants.tsv is missing"),
        ("bids out group --participants bids/README", "run the participant level"),
    ],
)
def test_refusals_come_before_any_work(lab, arguments, message):
    lab.scan("01")
    (lab.dataset / "README").write_text("Simulated.")
    (lab.root / "fmriprep").mkdir()
    (lab.root / "fmriprep" / "dataset_description.json").write_text('{"GeneratedBy": [{"Name": "fMRIPrep"}]}')
    assert message in fails(orgp("bids", *arguments.split()))
    assert not lab.calls()
    assert not lab.out.exists()


def test_a_model_with_covariates_takes_them_from_participants_tsv(lab, simulated):
    study = [simulated / "subjects", "--participants", simulated / "participants.tsv"]
    succeeds(orgp("fit", *study, "--covariates", "age", "-o", "model.json"))
    for label in ("01", "02"):
        lab.scan(label)
    assert "needs age from a sheet" in fails(lab.bids("participant", "--model", "model.json"))
    assert not lab.calls()
    scores = []
    for age in (60, 90):
        (lab.dataset / "participants.tsv").write_text(f"participant_id\tage\nsub-01\t{age}\nsub-02\tn/a\n")
        assert "sub-02" in fails(lab.bids("participant", "--model", "model.json", "--work-dir", "work"))
        scores.append(lab.table("sub-01", "predictions")["orchid"][0])
    assert scores[0] != scores[1]
    assert "age" in lab.table("sub-02", "excluded")["reason"][0]


def test_a_scan_is_scored_without_a_block_that_the_model_can_do_without(lab, simulated):
    people = read(simulated / "participants.tsv")
    tau = [200.5 + 37 * row % 90 for row in people.index]
    people[["participant_id"]].assign(tau=tau).to_csv("csf.csv", index=False)
    study = [simulated / "subjects", "--participants", simulated / "participants.tsv"]
    succeeds(orgp("fit", *study, "--extra", "csf=csf.csv", "-o", "model.json"))
    lab.scan("01")
    succeeds(lab.bids("participant", "--model", "model.json"))
    assert "missing-block" in lab.table("sub-01", "predictions")["flags"][0]


def test_the_group_level_runs_the_study(lab, no_freesurfer):
    features, sheet = simulate_people(32, seed=1)
    labels = [f"{number:02}" for number in range(32)]
    for label, (_, row) in zip(labels, features.iterrows(), strict=True):
        lab.finished(lab.built / f"sub-{label}", lab.scan(label, fails=True), row)
    sheet.index = pd.Index([f"sub-{label}" for label in labels], name="participant_id")
    sheet.rename(columns={"group": "dx"}).to_csv(lab.dataset / "participants.tsv", sep="\t")
    shutil.rmtree(lab.built / "sub-00")
    arguments = ["group", "--label", "dx", "--folds", 2, "--work-dir", "work"]
    assert "sub-00  run the participant level" in fails(lab.bids(*arguments))
    succeeds(lab.bids(*arguments, "--participant-label", *labels[1:-1]))
    results = lab.out / "group"
    assert set(read(results / "predictions.tsv")["participant_id"]) == set(sheet.index[1:-1])
    assert {"report.html", "model.json", "metrics.json", "weights.png"} < {
        one.name for one in results.iterdir()
    }
    assert not list(lab.out.rglob("*.pklz"))


@pytest.mark.parametrize(
    ("level", "name", "scoring"),
    [
        ("participant", "sub-01/sub-01_features.tsv", False),
        ("group", "group/report.html", False),
        ("group", "predictions.tsv", True),
    ],
)
def test_a_users_file_in_the_way_is_refused_before_the_work(lab, model_file, level, name, scoring):
    lab.scan("01")
    (lab.out / name).parent.mkdir(parents=True)
    (lab.out / name).write_text("mine")
    result = lab.bids(level, *(["--model", model_file] if scoring else []))
    assert result.exit_code == 1 and f"{name}, which orgp did not write" in result.output
    assert [path.read_text() for path in lab.out.rglob("*") if path.is_file()] == ["mine"]


def test_scans_are_read_once_and_scored_as_predict_does_with_the_icv_as_a_covariate(
    lab, simulated, monkeypatch
):
    study = [simulated / "subjects", "--participants", simulated / "participants.tsv"]
    succeeds(orgp("fit", *study, "--covariates", "age,icv", "-o", "model.json"))
    lab.scan("01")
    (sheet := lab.dataset / "participants.tsv").write_text("participant_id\tage\nsub-01\t70\n")
    reads = Mock(wraps=sources.require_subjects)
    monkeypatch.setattr(sources, "require_subjects", reads)
    succeeds(lab.bids("participant", "--model", "model.json"))
    assert reads.call_count == 1
    succeeds(orgp("predict", "model.json", lab.built, "--participants", sheet, "-o", "direct.tsv"))
    pd.testing.assert_frame_equal(lab.table("sub-01", "predictions"), read("direct.tsv"))


def test_the_options_that_choose_features_apply(lab):
    lab.scan("01")
    options = [
        "--features",
        "area,volumes",
        "--atlas",
        "dk",
        "--hemispheres",
        "separate",
        "--head-size",
        "icv",
    ]
    succeeds(lab.bids("participant", *options))
    succeeds(orgp("features", lab.built, *options, "-o", "direct.tsv"))
    assert {"lh_entorhinal_area", "Left-Hippocampus_volume"} < set(read("direct.tsv"))
    pd.testing.assert_frame_equal(lab.table("sub-01", "features"), read("direct.tsv"))


def test_a_models_extra_table_is_checked_before_any_work(lab):
    features, sheet = simulate_people(40)
    model = fit_model(features, sheet, extra={"csf": sheet[[]].assign(tau=sheet["age"] % 7)})
    model.save(lab.root / "model.json")
    model.pipeline.imputers.clear()  # as in a file of the first format
    model.save(lab.root / "old.json")
    (lab.root / "csf.csv").write_text("participant_id,abeta\nsub-01,900\n")
    lab.scan("01")
    said = fails(lab.bids("participant", "--model", "model.json", "--extra", "csf=csf.csv"))
    assert "csf.csv has no column 'tau'" in said
    assert "Pass --extra csf=TABLE" in fails(lab.bids("participant", "--model", "old.json"))
    assert not lab.calls()
