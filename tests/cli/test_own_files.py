"""A user's own files in the way of a command, and other outputs' lists of exclusions."""

import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from nipype_orgp import InputError
from nipype_orgp.interfaces import ORGPEvaluate, ORGPPredict, WeightMaps
from nipype_orgp.output import MANIFEST
from tests.cli.support import contents, orgp, read, refuse, succeed

pytestmark = pytest.mark.usefixtures("coarse_figures")

OWN = "participant_id\tnotes\nsub-01\tmine\n"


def put(file, text=OWN):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@pytest.fixture
def scans(study, tmp_path):
    """Three scans, of which the first cannot be used."""
    folders = [
        shutil.copytree(one, tmp_path / "scans" / one.name) for one in sorted(study.subjects.iterdir())[:3]
    ]
    (folders[0] / "stats" / "lh.aparc.stats").unlink()
    return folders


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("run", name) for name in ("report.html", "features.tsv", "model.json", "ranking.png", "figures")),
        *(("run", name) for name in ("captions.json", "figures/cross_validation_roc.svg")),
        *(("evaluate", name) for name in ("metrics.json", "predictions.tsv", "excluded.tsv")),
        *(("maps", name) for name in ("weights.tsv", "glass.png", "pattern.nii.gz")),
        ("run", "summary.html"),
        *(("demo", name) for name in ("results/report.html", "results/ranking.png")),
    ],
)
def test_a_users_file_in_the_way_is_refused_before_the_work(
    command, name, study, model, tmp_path, monkeypatch
):
    for slow in ("workflows.run.run_workflow", "steps.evaluate.evaluate", "steps.maps.plot_weights"):
        monkeypatch.setattr(f"nipype_orgp.{slow}", lambda *given, **options: pytest.fail("work began"))
    file = put(tmp_path / name)
    people = (study.subjects, "--participants", study.participants, "-o")
    message = refuse(command, *{"maps": (model, "-o"), "demo": ()}.get(command, people), tmp_path)
    assert str(file) in message and "did not write" in message
    assert contents(tmp_path) == {name: OWN.encode()}


@pytest.mark.parametrize(
    ("command", "name"),
    [("evaluate", "predictions.tsv"), ("maps", "weights.tsv"), ("predict", "sim-0002.html")],
)
def test_an_edited_result_is_replaced_only_with_overwrite(command, name, study, model, tmp_path):
    out = tmp_path / "out"
    arguments = {
        "evaluate": (study.subjects, "--participants", study.participants, "--folds", 2, "--nprocs", 1, "-o"),
        "maps": (model, "-o"),
        "predict": (model, study.subjects / "sim-0002", "-o", tmp_path / "scores.tsv", "--report"),
    }[command]
    succeed(command, *arguments, out)
    written = contents(out)
    (out / name).write_bytes(written[name] + b"my note\n")
    message = refuse(command, *arguments, out)
    assert name in message and "--overwrite" in message and (out / name).read_text().endswith("my note\n")
    succeed(command, *arguments, out, "--overwrite")
    assert contents(out) == written


def test_overwrite_never_replaces_an_input(study, tmp_path):
    sheet = shutil.copy(study.participants, tmp_path / "predictions.tsv")
    message = refuse("evaluate", study.subjects, "--participants", sheet, "-o", tmp_path, "--overwrite")
    assert "overwrite an input" in message and sheet.read_bytes() == study.participants.read_bytes()


def test_the_interfaces_refuse_too(study, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for interface, name in (
        (
            ORGPEvaluate(features_file=study.subjects, participants_file=study.participants),
            "evaluation/metrics.json",
        ),
        (WeightMaps(model_file=model), "maps/weights.png"),
        (ORGPPredict(model_file=model, features_file=study.subjects, report=True), "pages/sim-0002.html"),
    ):
        file = put(tmp_path / name)
        with pytest.raises(InputError, match="did not write"):
            interface.run()
        assert file.read_text() == OWN
    assert len(contents(tmp_path)) == 3


def test_a_named_file_is_replaced_and_nothing_else_is_left(study, tmp_path):
    file = put(tmp_path / "features.tsv")
    succeed("features", study.subjects, "-o", file)
    assert list(tmp_path.iterdir()) == [file] and "icv" in read(file)


def test_maps_replace_their_own_and_leave_a_users_pdf(model, tmp_path):
    pdf = put(tmp_path / "weights.pdf", "drawn by me in Matplotlib v3")
    for _ in range(2):
        succeed("maps", model, "-o", tmp_path)
    assert pdf.read_text() == "drawn by me in Matplotlib v3"
    assert "weights.pdf" in refuse("maps", model, "-o", tmp_path, "--format", "pdf")


@pytest.mark.parametrize("manifest", [True, False])
def test_a_studys_exclusions_are_kept(manifest, own_study, model, scans, tmp_path):
    results, absent = tmp_path / "results", max(own_study.subjects.iterdir())
    shutil.rmtree(absent)
    people = (own_study.subjects, "--participants", own_study.participants, "--skip-invalid")
    succeed("evaluate", *people, "--folds", 2, "--nprocs", 1, "-o", results)
    if not manifest:
        (results / MANIFEST).unlink()
    before = (results / "excluded.tsv").read_text()
    for name in ("new", "new", "predictions"):
        said = succeed("predict", model, *scans, "--skip-invalid", "-o", results / f"{name}.tsv").stderr
        assert f"listed in {name}_excluded.tsv" in said and " excluded.tsv" not in said
        assert read(results / f"{name}_excluded.tsv")["participant_id"].tolist() == [scans[0].name]
    assert (results / "excluded.tsv").read_text() == before and absent.name in before
    assert len(list(results.glob("*excluded.tsv"))) == 3


def test_each_output_has_its_own_list_which_goes_with_it(model, scans, tmp_path):
    out = tmp_path / "out"
    for name in ("a.tsv", "b.tsv", "b.csv"):
        succeed("predict", model, *scans, "--skip-invalid", "-o", out / name)
    succeed("features", *scans[1:], "--skip-invalid", "-o", out / "a.tsv")
    lists = {file.name: len(read(file)) for file in out.glob("*excluded.tsv")}
    assert lists == {"excluded.tsv": 0, "b_excluded.tsv": 1, "b.csv_excluded.tsv": 1}
    for name in ("a.tsv", "b.tsv", "b.csv"):
        succeed("predict", model, *scans[1:], "-o", out / name)
    assert contents(out).keys() == {"a.tsv", "b.tsv", "b.csv"}


def test_a_users_own_list_of_exclusions_is_kept(model, scans, tmp_path):
    own = put(tmp_path / "excluded.tsv", "participant_id\treason\nsub-01\tmoved\n")
    os.utime(own, (time.time() - 3600,) * 2)
    for _ in range(2):
        interface = ORGPPredict(model_file=model, features_file=scans, skip_invalid=True)
        listed = interface.run(cwd=tmp_path).outputs.excluded_file
        assert Path(listed).name == "predictions_excluded.tsv" and len(read(listed)) == 1
    succeed("predict", model, *scans[1:], "-o", tmp_path / "predictions.tsv")
    succeed("predict", model, *scans, "--skip-invalid", "-o", tmp_path / "predictions.tsv")
    assert "moved" in own.read_text()


@pytest.mark.parametrize("how", ["signal", "exception"])
def test_ctrl_c_at_any_move_leaves_the_table_and_pages_all_old_or_all_new(
    how, model, scans, tmp_path, monkeypatch
):
    out = tmp_path / "out"

    def predict(prevalence):
        given = ("--prevalence", prevalence, "--skip-invalid", "--report", out / "pages")
        return orgp("predict", model, *scans, *given, "-o", out / "table" / "p.tsv").exit_code

    assert predict(".1,.1,.1,.7") == 0
    new = contents(out)
    assert predict(".7,.1,.1,.1") == 0
    old = contents(out)
    shutil.copytree(out, tmp_path / "old")
    assert sum(old[name] != new[name] for name in new) >= 4  # the table, two pages and their manifest

    def interrupting(move):
        def attempt(*paths, **options):
            if next(countdown) == 0:
                if how == "exception":
                    raise KeyboardInterrupt
                signal.raise_signal(signal.SIGTERM)
            return move(*paths, **options)

        return attempt

    # Each file goes and then comes, so there are this many moves at the least.
    for fatal in range(2 * sum(old[name] != new[name] for name in new)):
        countdown = itertools.count(fatal, -1)
        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):
                patch.setattr(Path, name, interrupting(getattr(Path, name)))
            assert predict(".1,.1,.1,.7") >= 130
        assert contents(out) == (new if how == "signal" else old)
        assert not list(out.rglob(".orgp-*/"))
        shutil.copytree(tmp_path / "old", out, dirs_exist_ok=True)


def test_a_page_cannot_take_the_tables_name(model, scans, tmp_path):
    page = tmp_path / f"{scans[1].name}.html"
    assert "Two outputs" in refuse("predict", model, scans[1], "--report", tmp_path, "-o", page)
