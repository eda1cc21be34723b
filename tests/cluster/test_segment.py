"""The SAMSEG route, with its stand-in: the interface, `orgp segment` and `orgp bids --segmenter samseg`."""

import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

from nipype_orgp import InputError, load_model
from nipype_orgp.demo import simulate_people
from nipype_orgp.interfaces import Samseg
from nipype_orgp.recon.samseg import COARSE, INSTALL
from nipype_orgp.steps.segment import name_images
from tests.cluster.lab import fails, orgp, read, snapshot, succeeds, wait_until
from tests.cluster.phantom import head

pytestmark = pytest.mark.usefixtures("coarse_figures")

SAMSEG = ("--segmenter", "samseg")


def segment(lab, *arguments):
    return orgp("segment", *arguments, "-o", lab.out, "--plugin", "Linear")


def test_the_interface_runs_once_and_never_for_another_image_or_mode(lab):
    image = lab.image("my scans/it's $(touch owned).nii.gz", "one", head=head())
    inputs = {"T1_files": image, "subject_id": "s1", "subjects_dir": lab.subjects}
    outputs = Samseg(**inputs, coarse=True, num_threads=2).run().outputs
    assert outputs.labels_file == str(lab.subjects / "s1" / "seg.mgz")
    assert "run_samseg complete" in Path(outputs.subject_dir, "scripts/samseg.log").read_text()
    assert lab.calls()[0]["given"] == {"-i": [str(image)], "--threads": 2, "--options": COARSE}
    before = snapshot(lab.subjects)
    assert Samseg(**inputs, coarse=True).run().outputs.stats_file == outputs.stats_file
    with pytest.raises(InputError, match="made with --coarse"):
        Samseg(**inputs).run()
    lab.image(image, "someone else")
    with pytest.raises(InputError, match="from a different T1"):
        Samseg(**inputs, coarse=True).run()
    assert snapshot(lab.subjects) == before
    assert not list(lab.root.rglob("owned"))


def test_segment_goes_on_past_a_failure_resumes_and_leaves_a_source(lab):
    images = [lab.image(f"{name}_T1w.nii.gz", name, fails=name == "b") for name in "abc"]
    assert "FloatingPointError: the atlas could not" in fails(segment(lab, *images))
    assert "Left out b: SAMSEG failed" in succeeds(segment(lab, *images, "--skip-invalid"))
    assert lab.reconstructed() == ["a", "b", "c"]
    succeeds(orgp("features", lab.out, "--features", "available", "-o", "features.tsv"))
    assert read("features.tsv")["participant_id"].tolist() == ["a", "c"]
    lab.image("spare.nii.gz", "b")  # whatever made it fail has passed
    succeeds(segment(lab, *images, "--retry-failed"))
    assert read(lab.out / "excluded.tsv").empty


def test_a_missing_samseg_is_reported_before_any_work_with_the_readmes_command(lab, no_freesurfer):
    image = lab.scan("01")
    for result in (segment(lab, image), lab.bids("participant", *SAMSEG)):
        assert "run_samseg is not on the PATH" in fails(result)
        assert INSTALL in result.output
        assert not lab.out.exists()
    assert INSTALL in (Path(__file__).parents[2] / "README.md").read_text()


def test_one_programs_folder_is_never_taken_or_moved_for_the_others(lab):
    image = lab.image("a.nii.gz", "a")
    succeeds(segment(lab, image))
    before = snapshot(lab.out / "a")
    said = fails(segment(lab, image, "--segmenter", "recon-all", "--retry-failed"))
    assert "by another program than recon-all" in said
    assert snapshot(lab.out / "a") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--recon-flags=-3T"], "no effect on SAMSEG"),
        (["--segmenter", "recon-all", "--coarse"], "no effect on recon-all"),
        (["other/a.nii.gz"], "would both be called a"),
        (["scan.dcm"], "takes NIfTI or MGZ"),
    ],
)
def test_refusals_come_before_any_work(lab, arguments, message):
    for name in ("a.nii.gz", "other/a.nii.gz"):
        lab.image(name, "a")
    Path("scan.dcm").touch()
    assert message in fails(segment(lab, "a.nii.gz", *arguments))
    assert not lab.out.exists()


def test_images_are_named_after_whatever_names_the_person():
    names = {
        "x/sub-01_ses-2_T1w.nii.gz": "sub-01_ses-2",
        "p 2/mri/orig.mgz": "p_2",
        "p3/mri/orig/001.mgz": "p3",
        "x/001.NII": "001",
        "p4/ses-1/anat/T1.nii": "p4_ses-1",
        "x/p5_echo-1_T1w.nii.gz": "p5",
    }
    named = name_images([*map(Path, names), Path("x/p5_echo-2_T1w.nii.gz"), Path("x/001.NII")])
    assert list(named) == list(names.values())
    assert [len(echoes) for echoes in named.values()] == [1, 1, 1, 1, 1, 2]


def test_bids_keeps_the_two_programs_apart_and_asks_which_run(lab):
    lab.finished(lab.built / "sub-01", lab.scan("01"))
    for run in (1, 2):
        lab.scan("02", entities=f"run-{run}")
    assert "several kinds of T1 (run-1, run-2)" in fails(lab.bids("participant", *SAMSEG))
    succeeds(lab.bids("participant", *SAMSEG, "--t1w-prefer", "run-2"))
    assert [call["given"]["-i"][0][-16:] for call in lab.calls()][1:] == ["run-2_T1w.nii.gz"]
    assert sorted(one.name for one in lab.out.glob("sourcedata/samseg/sub-*")) == ["sub-01", "sub-02"]
    assert lab.table("sub-01", "features")["program"].tolist() == ["SAMSEG"]


def test_a_model_that_needs_more_than_samseg_measures_is_refused_before_any_work(lab, model_file):
    lab.scan("01")
    assert "SAMSEG does not measure" in fails(lab.bids("participant", *SAMSEG, "--model", model_file))
    assert "SAMSEG does not measure" in fails(lab.bids("participant", *SAMSEG, "--features", "thickness"))
    assert not lab.calls()


def test_a_datasets_own_samseg_results_are_reused_untouched(lab, no_freesurfer):
    lab.scan("01", head=head())
    theirs = shutil.copytree(lab.home / "answers/sub-01/samseg", lab.dataset / "derivatives/samseg/sub-01")
    before = snapshot(theirs)
    succeeds(lab.bids("participant", *SAMSEG))
    assert snapshot(theirs) == before
    lab.scan("01")
    assert "from a different T1" in fails(lab.bids("participant", *SAMSEG))


def test_a_killed_run_leaves_no_source_and_two_runs_then_segment_once(lab):
    lab.scan("01")
    with lab.running(*SAMSEG, pause="sub-01:running") as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert process.exit_status() == 128 + signal.SIGTERM
    assert not list(lab.out.glob("sourcedata/samseg/sub-*"))
    with lab.running(*SAMSEG, pause="sub-01:running") as first, lab.running(*SAMSEG) as second:
        wait_until(lambda: "Segmenting 1 of 1" in second.said())
        (lab.home / "paused").unlink()
        assert (first.exit_status(), second.exit_status()) == (0, 0), first.said() + second.said()
    assert lab.reconstructed() == ["sub-01"] * 2


def test_oasis1_gives_classes_and_painted_contributions_whether_or_not_it_is_adapted(lab):
    features, _ = simulate_people(12, seed=2)
    names, images = [f"p{number:02}" for number in range(12)], head()
    for name, (_, row) in zip(names, features.iterrows(), strict=True):
        lab.image(f"scans/{name}.nii.gz", name, features=row, head=images if name == "p00" else None)
    rows = [f"{name}\t{65 + at}\t{'FM'[at % 2]}\tcontrol\n" for at, name in enumerate(names)]
    Path("people.tsv").write_text("".join(["participant_id\tage\tsex\tgroup\n", *rows]))
    succeeds(segment(lab, *Path("scans").iterdir()))
    given = [lab.out, "--participants", "people.tsv"]
    succeeds(orgp("adapt", "oasis1", *given, "-o", "adapted.json"))
    for model in ("oasis1", "adapted.json"):
        succeeds(orgp("predict", model, *given, "--report", "pages", "-o", "scores.tsv"))
        assert read("scores.tsv")[["orchid", "predicted"]].count().tolist() == [12, 12]
        assert Path("pages/p00.html").read_text().count('<img src="data:image/webp') == 2


def test_the_bids_app_applies_what_was_learned_of_each_persons_scanner(lab):
    features, _ = simulate_people(7, seed=2)
    for number, (_, row) in enumerate(features.iterrows()):
        lab.scan(str(number), features=row)
    rows = [f"sub-{at}\t{65 + at}\t{'FM'[at % 2]}\tcontrol\t{'old' if at else 'new'}\n" for at in range(7)]
    header = "participant_id\tage\tsex\tgroup\tmachine\n"
    (lab.dataset / "participants.tsv").write_text("".join([header, *rows]))
    Path("controls.tsv").write_text("".join([header.replace("machine", "scanner"), *rows[1:]]))
    succeeds(lab.bids("participant", *SAMSEG))
    succeeds(orgp("adapt", "oasis1", lab.out, "--participants", "controls.tsv", "-o", "adapted.json"))
    for level in ("participant", "group"):
        succeeds(lab.bids(level, *SAMSEG, "--model", "adapted.json", "--site", "machine"))
    flags = read(lab.out / "predictions.tsv")["flags"].fillna("")
    assert flags.str.contains("unadapted").tolist() == [True] + [False] * 6
    assert "unadapted" in lab.table("sub-0", "predictions")["flags"][0]


def test_the_group_level_trains_on_samsegs_volumes(lab):
    features, sheet = simulate_people(24, seed=1)
    sheet.index = pd.Index([f"sub-{number:02}" for number in range(24)], name="participant_id")
    for name, (_, row) in zip(sheet.index, features.iterrows(), strict=True):
        lab.scan(name[4:], features=row, head=head() if name == "sub-00" else None)
        shutil.copytree(lab.home / "answers" / name / "samseg", lab.out / "sourcedata/samseg" / name)
    (lab.dataset / "phenotype").mkdir()
    sheet.to_csv(lab.dataset / "phenotype" / "diagnosis.tsv", sep="\t")
    succeeds(lab.bids("group", *SAMSEG, "--folds", 2))
    assert len(read(lab.out / "group" / "predictions.tsv")) == 24
    assert "Hippocampus_volume" in load_model(lab.out / "group" / "model.json").features
    assert (lab.out / "segmentations.html").read_text().count("data:image/webp") == 1
