"""The pattern's intervals and family-wise p-values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from nipype_orgp import fit_model
from nipype_orgp.cli import main
from nipype_orgp.evaluation.analyses.regions import family_wise_p
from nipype_orgp.model import Design
from nipype_orgp.options import PAPER_CLASSES

from .studies import cohort_of, people, run

pytestmark = pytest.mark.usefixtures("coarse_figures")

FEATURES, SHEET = people(200)
STAGES = pd.Index(PAPER_CLASSES).get_indexer(SHEET["group"])


def test_shuffled_labels_seldom_give_any_region():
    design, rng = Design.of(cohort_of(FEATURES, SHEET, covariates=["age"])), np.random.default_rng(0)
    nulls = (replace(design, stages=rng.permutation(design.stages)) for _ in range(300))
    smallest = np.array([family_wise_p(one, rng, 99).min() for one in nulls])
    assert 0.02 < (smallest <= 0.05).mean() < 0.085
    assert 0.4 < (smallest <= 0.5).mean() < 0.6


@pytest.mark.parametrize("option", [{"covariates": ["age"]}, {"site": "site"}])
def test_a_feature_that_only_follows_a_confound_is_not_related(option):
    rng = np.random.default_rng(0)
    later = STAGES + rng.normal(0, 1.2, 200)
    sheet = SHEET.assign(age=75 + 3 * later, site=np.where(later > 1.5, "a", "b"))
    features = FEATURES.assign(
        other=(later if "covariates" in option else later > 1.5) + rng.normal(0, 0.5, 200)
    )

    def p(**study):
        cohort = cohort_of(features, sheet, **study)
        return dict(zip(cohort.features, family_wise_p(Design.of(cohort), rng, 199), strict=True))

    assert p()["other"] == 0.005
    adjusted = p(**option)
    assert adjusted["other"] > 0.2 and adjusted["entorhinal_thickness"] == 0.005


def test_a_feature_that_only_follows_a_curve_in_age_is_not_related():
    features, sheet = people(600)
    rng, is_control = np.random.default_rng(0), sheet["group"] == "CTL"
    age = np.where(is_control, rng.uniform(20, 90, 600), rng.uniform(65, 90, 600))
    features["other"] = (age / 30) ** 2 + rng.normal(0, 0.3, 600)
    cohort = cohort_of(features, sheet.assign(age=age), covariates=["age"])
    assert family_wise_p(Design.of(cohort), rng, 199)[cohort.features.index("other")] > 0.1


def test_weights_tsv_gets_the_columns_of_its_own_evaluation_only(tmp_path):
    features = FEATURES.assign(**{f"noise{k}": np.random.default_rng(k).normal(size=200) for k in range(8)})
    study = {"covariates": ["age"], "site": "site"}
    run(features, SHEET, study=study).save(tmp_path)

    def weights(name, rows):
        model = fit_model(features[rows], SHEET[rows], features="all", **study).save(
            tmp_path / f"{name}.json"
        )
        arguments = ["maps", model, "--fold-weights", tmp_path / "fold_weights.tsv", "-o", tmp_path / name]
        done = CliRunner().invoke(main, list(map(str, arguments)))
        assert done.exit_code == 0, done.output
        return pd.read_csv(tmp_path / name / "weights.tsv", sep="\t", index_col=0), done.output

    table, _ = weights("same", slice(None))
    assert ((table["pattern_low"] < table["pattern"]) & (table["pattern"] < table["pattern_high"])).all()
    assert table.loc["entorhinal_thickness", "pattern_high"] < 0
    assert table.loc["entorhinal_thickness", "pattern_p"] == 1 / 2000
    noise = table.filter(like="noise", axis=0)
    assert (noise["pattern_low"] * noise["pattern_high"] < 0).sum() >= 6 and noise["pattern_p"].min() > 0.05
    table, output = weights("other", slice(150))
    assert "pattern_p" not in table and "is not of this model" in output
