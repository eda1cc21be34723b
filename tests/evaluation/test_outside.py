"""Against results from elsewhere: R's ordinal package, and the real cohorts."""

import shutil
import subprocess

import pytest

from benchmarks.validation import clm
from nipype_orgp.cohort import load_cohort
from nipype_orgp.evaluation import evaluate
from nipype_orgp.options import Evaluation, Study


@pytest.mark.slow
def test_a_flat_prior_gives_the_probit_fit_of_clm():
    probe = ["Rscript", "-e", 'packageVersion("ordinal")']
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs R and its ordinal package")
    gaps = clm.compare(clm.simulated(564))
    assert max(gap for name, gap in gaps.items() if name.startswith("flat")) < 1e-6
    assert gaps["tuned: weights"] > 0.01
    assert gaps["tuned: score correlation"] > 0.8


def real_metrics(folder, tables, head_size, **options):
    study = Study(
        participants=folder / "participants.tsv", features="available", head_size=head_size, skip_invalid=True
    )
    return evaluate(load_cohort(sorted(folder.glob(tables)), study), Evaluation(nprocs=1, **options)).metrics


@pytest.mark.parametrize(("head_size", "auc", "rho"), [("icv", 0.846, -0.51), ("brain", 0.858, -0.53)])
def test_oasis_dementia_staging(real_data, head_size, auc, rho):
    metrics = real_metrics(real_data / "oasis1", "aseg_table.tsv", head_size, split="0.5", clinical="mmse")
    assert metrics["counts"] == {"0": 95, "0.5": 68, "1": 25}
    assert metrics["ordinal"]["balanced_accuracy"] == pytest.approx(0.569, abs=0.04)
    assert metrics["contrasts"]["all"]["auc"] == pytest.approx(auc, abs=0.015)
    assert metrics["baselines"]["hippocampus"]["contrasts"]["all"]["auc"] == pytest.approx(0.792, abs=0.015)
    assert metrics["clinical"]["rho"] == pytest.approx(rho, abs=0.02)
    assert min(one["coverage"] for one in metrics["ranges"]["classes"].values()) >= 0.87


@pytest.mark.parametrize(("head_size", "n"), [("icv", 1022), ("brain", 1027)])
@pytest.mark.slow
def test_abide_age_bands(real_data, head_size, n):
    metrics = real_metrics(real_data / "abide1", "*_table*.tsv", head_size, split="2")
    assert metrics["n"] == n
    assert metrics["ordinal"]["balanced_accuracy"] == pytest.approx(0.650, abs=0.02)
    assert metrics["contrasts"]["all"]["auc"] == pytest.approx(0.925, abs=0.005)
    assert min(one["coverage"] for one in metrics["ranges"]["classes"].values()) >= 0.88
