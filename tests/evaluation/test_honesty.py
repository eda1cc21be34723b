"""Nothing fitted sees its test people, chance looks like chance, and the intervals and p-values hold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.validation.coverage import Population, coverage
from nipype_orgp import InputError
from nipype_orgp.evaluation import parallel
from nipype_orgp.evaluation.analyses import permutation
from nipype_orgp.evaluation.folds import Scheme, plan_cross_validation
from nipype_orgp.model import Design
from nipype_orgp.options import Evaluation
from tests.evaluation.studies import cohort_of, fit_fold, people, run, scrambled

ADJUSTED = {"site": "site", "covariates": ["age", "sex"]}


def every_prediction(outcome):
    return np.hstack(
        [P for scores in (outcome.scores, *outcome.refits) for P in scores.probabilities.values()]
    )


def test_a_held_out_person_changes_neither_their_folds_models_nor_anyone_elses_score():
    cohort = cohort_of(*people(), **ADJUSTED)
    fold = plan_cross_validation("", cohort, Evaluation()).folds[0]

    def outcome_after_changing(row):
        table, stages = cohort.table.copy(), cohort.stages.copy()
        table.loc[row, [*cohort.blocks["mri"], "age"]] *= 1.3
        stages[row] = (stages[row] + 2) % 4
        return fit_fold(replace(cohort, table=table, stages=stages), fold)

    before, after = fit_fold(cohort, fold), outcome_after_changing(fold.test[0])
    assert after.model.weights().equals(before.model.weights())
    assert after.predictions[1:].equals(before.predictions[1:])
    assert np.array_equal(every_prediction(after)[1:], every_prediction(before)[1:])
    assert after.scores.orchid[0] != before.scores.orchid[0]
    assert not outcome_after_changing(fold.train[0]).model.weights().equals(before.model.weights())


def test_held_out_labels_change_no_score_when_stage_goes_with_site():
    features, sheet = people(200)
    ill = sheet["group"].isin(["MCI-c", "AD"])
    sheet["site"] = np.where(np.random.default_rng(0).random(200) < 0.2 + 0.6 * ill, "clinic", "campus")
    features[sheet["site"] == "clinic"] *= 0.95
    held = sheet["cohort"] == "B"
    sheets = [sheet, scrambled(sheet, held), sheet.assign(group=sheet["group"].mask(held, "hidden"))]
    true, mixed, hidden = (run(features, one, test=("cohort", "B"), study=ADJUSTED) for one in sheets)
    for other in (mixed, hidden):
        assert other.predictions.drop(columns="label").equals(true.predictions.drop(columns="label"))
    assert mixed.metrics["contrasts"]["all"]["auc"] < 0.65 < true.metrics["contrasts"]["all"]["auc"]
    assert hidden.metrics["n"] == 0
    assert hidden.metrics["ordinal"]["balanced_accuracy"] is None


def test_the_label_is_refused_as_a_covariate():
    with pytest.raises(InputError, match="group"):
        run(*people(60), study={"covariates": ["group"]})


def test_random_labels_give_chance():
    features, sheet = people(600)
    metrics = run(features, scrambled(sheet, sheet.index), permutations=19).metrics
    for model in (metrics, *metrics["baselines"].values()):
        assert model["contrasts"]["all"]["auc"] == pytest.approx(0.5, abs=0.09)  # three standard errors
    assert metrics["ordinal"]["balanced_accuracy"] == pytest.approx(0.25, abs=0.05)
    assert metrics["permutation"]["p"] > 0.05
    assert any("no signal" in note for note in metrics["notes"])


def test_permutations_compute_the_statistic_that_is_reported():
    features, sheet = people(200)
    sheet["site"] = sheet["cohort"]
    options = {"group": "site", "repeats": 2}
    plan = plan_cross_validation("", cohort_of(features, sheet, **ADJUSTED), Evaluation(**options))
    reported = run(features, sheet, study=ADJUSTED, **options).metrics["ordinal"]["balanced_accuracy"]
    assert permutation.balanced_accuracy(Design.of(plan.cohort), plan.folds) == pytest.approx(reported)


def test_one_seed_gives_one_result_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    study = people(80)
    alone, shared = (run(*study, permutations=15, nprocs=nprocs) for nprocs in (1, 2))
    assert alone.metrics == shared.metrics
    pd.testing.assert_frame_equal(alone.predictions, shared.predictions, check_exact=True)
    assert not run(*study, seed=1).predictions["fold"].equals(alone.predictions["fold"])


@pytest.mark.parametrize(("n", "studies"), [(160, 25), (564, 12)])
@pytest.mark.slow
def test_intervals_cover_the_performance_on_new_people(n, studies):
    """Too few studies to judge each figure, as benchmarks/validation/coverage.py does: this pools them."""
    table = coverage(Population(10_000, baselines=False), n, studies)
    assert table["coverage"].mean() >= 0.92
    assert table["coverage"].mean() > table["without_refits"].mean()
    assert table.loc["contrasts.all.auc", "width"] < 2 / np.sqrt(n)


@pytest.mark.parametrize("fewest_draws", [4, 2], ids=["own folds", "shared folds"])
@pytest.mark.slow
def test_null_p_values_are_uniform(monkeypatch, fewest_draws):
    monkeypatch.setattr(permutation, "_FEWEST_DRAWS", fewest_draws)
    design, scheme = Design.of(cohort_of(*people(), covariates=["age", "sex"])), Scheme(2)

    def p_value(seed):
        rng = np.random.default_rng(seed)
        study = replace(design, stages=rng.permutation(design.stages))
        observed = permutation.balanced_accuracy(study, scheme.draw(study.stages, rng))
        null = permutation.NullDistribution(study, scheme).sample(4, np.random.SeedSequence([seed, 1]), 1)
        return permutation.permutation_p(observed, null)

    p = np.array([p_value(seed) for seed in range(100)])
    assert set(p.round(1)) == {0.2, 0.4, 0.6, 0.8, 1.0}
    for level in (0.2, 0.4, 0.6, 0.8):
        assert (p <= level + 1e-9).mean() == pytest.approx(level, abs=0.12)
