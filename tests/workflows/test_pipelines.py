"""The pipelines in workflows/, run as a user runs them."""

import json
import subprocess
import sys

import pytest

from nipype_orgp import load_model
from nipype_orgp.options import PAPER_CLASSES
from tests.cli.support import read


@pytest.fixture
def pipeline(pytestconfig, tmp_path):
    def run(name, *arguments):
        command = [sys.executable, pytestconfig.rootpath / "workflows" / name, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_train_and_test(pipeline, study, tmp_path):
    pipeline("train_and_test.py", study.subjects, study.participants, "cohort=B", "out", "work")
    sheet = read(study.participants).set_index("participant_id")
    trained = sheet[(sheet["cohort"] == "A") & sheet["group"].isin(PAPER_CLASSES)]
    assert sum(load_model(tmp_path / "out/model.json").class_counts) == len(trained)
    assert set(sheet["cohort"][read(tmp_path / "out/predictions.tsv")["participant_id"]]) == {"B"}
    assert json.loads((tmp_path / "out/metrics.json").read_text())["contrasts"]["extremes"]["auc"] > 0.7


def test_in_your_graph(pipeline, own_study, model, tmp_path):
    good, broken = sorted(folder.name for folder in own_study.subjects.iterdir())[:2]
    (own_study.subjects / broken / "stats" / "lh.aparc.stats").unlink()
    pipeline("in_your_graph.py", model, own_study.subjects, "out", "work", good, broken)
    assert read(tmp_path / "out/predictions.tsv")["participant_id"].tolist() == [good]
    assert read(tmp_path / "out/excluded.tsv")["participant_id"].tolist() == [broken]


def test_in_your_graph_with_a_list_of_one(pipeline, study, model, tmp_path):
    only = min(study.subjects.iterdir()).name
    pipeline("in_your_graph.py", model, study.subjects, "out", "work", only)
    assert read(tmp_path / "out/predictions.tsv")["participant_id"].tolist() == [only]
