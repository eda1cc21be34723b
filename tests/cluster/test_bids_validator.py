"""The official BIDS validator, on what `orgp bids` writes. It needs no network."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

from nipype_orgp.demo import simulate_people
from tests.cluster.lab import succeeds

pytestmark = pytest.mark.usefixtures("coarse_figures")

VALIDATOR = shutil.which("bids-validator-deno")


def assert_valid(folder):
    done = subprocess.run([VALIDATOR, folder, "--format", "json"], capture_output=True, text=True)
    issues = json.loads(done.stdout)["issues"]["issues"]
    # Only the user can name the authors.
    assert [issue for issue in issues if issue["code"] != "TOO_FEW_AUTHORS"] == []
    assert done.returncode == 0


@pytest.mark.skipif(not VALIDATOR, reason="no BIDS validator: pip install bids-validator-deno")
@pytest.mark.slow
def test_the_output_of_each_level_is_a_valid_derivative(lab, model_file):
    features, sheet = simulate_people(24, seed=1)
    sheet.index = pd.Index([f"sub-{number:02}" for number in range(24)], name="participant_id")
    for name, (_, row) in zip(sheet.index, features.iterrows(), strict=True):
        lab.finished(lab.built / f"{name}_ses-1", lab.scan(name[4:], "1", fails=True), row)
    sheet.to_csv(lab.dataset / "participants.tsv", sep="\t")
    lab.scan("failed", "1", fails=True)
    scoring = ["--model", model_file, "--skip-invalid"]

    succeeds(lab.bids("participant", *scoring, "--participant-label", "00", "failed"))
    assert_valid(lab.out)
    succeeds(lab.bids("group", *scoring))
    succeeds(lab.bids("group", "--folds", 2, "--nprocs", 1, "--skip-invalid"))
    assert {"predictions.tsv", "excluded.tsv", "group"} < {path.name for path in lab.out.iterdir()}
    assert_valid(lab.out)
