"""The short cuts of an evaluation change no result, and let no held-out person into a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import norm

from nipype_orgp.cohort import load_cohort
from nipype_orgp.evaluation import intervals
from nipype_orgp.evaluation.analyses import baselines, permutation, regions
from nipype_orgp.evaluation.fitting import FoldFeatures, sample_per_class
from nipype_orgp.evaluation.folds import plan_cross_validation
from nipype_orgp.evaluation.formulas import ORDINAL, Scores
from nipype_orgp.evaluation.performance import GroundTruth
from nipype_orgp.model import Design
from nipype_orgp.options import PAPER_CLASSES, Evaluation, Study
from tests.evaluation.studies import cohort_of, fit_fold, followed_people, people, run

ADJUSTED = {"site": "site", "covariates": ["age", "sex"]}


def study(n, d, gap):
    rng = np.random.default_rng(0)
    stages, ids = np.arange(n) % 4, pd.Index([f"s{i:04d}" for i in range(n)], name="participant_id")
    X = rng.normal(size=(n, d)) + gap * stages[:, None] / d**0.5
    sheet = pd.DataFrame({"group": np.array(PAPER_CLASSES)[stages]}, ids)
    return load_cohort(pd.DataFrame(X, ids).add_prefix("x"), Study(participants=sheet, features=["all"]))


@pytest.mark.parametrize(("n", "d", "gap"), [(120, 8, 0.7), (120, 20, 12), (48, 90, 2), (48, 90, 15)])
@pytest.mark.parametrize("change", ["label", "features"])
def test_a_held_out_person_leaves_every_model_of_their_fold_the_same(n, d, gap, change):
    cohort = study(n, d, gap)
    folds = plan_cross_validation("", cohort, Evaluation(folds=4)).folds
    fold = folds[-1]

    def everything(cohort):
        fit_fold(cohort, folds[0], refits=False)  # which trains on them, and must leave no trace
        done = fit_fold(cohort, fold)
        model = done.model
        others = [P[1:].ravel() for one in (done.scores, *done.refits) for P in one.probabilities.values()]
        return np.concatenate([model.weights()["weight"], model.thresholds, model.quantiles.ravel(), *others])

    def changed(row):
        table, stages = cohort.table.copy(), cohort.stages.copy()
        if change == "label":
            stages[row] = (stages[row] + 2) % 4
        else:
            table.loc[row, cohort.features] *= -3
        return replace(cohort, table=table, stages=stages)

    before = everything(cohort)
    assert np.abs(everything(changed(fold.test[0])) - before).max() < 1e-8
    assert np.abs(everything(changed(fold.train[0])) - before).max() > 1e-3
    if gap > 10:
        assert (fit_fold(cohort, fold, refits=False).model.score_scans(cohort).predicted == cohort.stages)[
            fold.train
        ].all()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), max_size=60), st.integers(0, 9))
def test_a_half_holds_all_of_a_persons_scans_and_every_class(scans, seed):
    stages, persons = np.array([(0, 0), (1, 0), (2, 1), *scans]).T
    half = sample_per_class(stages, persons, 0.5, np.random.default_rng(seed))
    assert set(stages[half]) == {0, 1, 2}
    assert not set(persons[half]) & set(np.delete(persons, half))


def test_a_second_scan_does_not_talk_the_multinomial_out_of_shrinking():
    rng = np.random.default_rng(0)
    Z, stages, persons = rng.normal(size=(60, 80)), np.arange(60) % 3, np.tile(np.arange(60), 2)
    apart, together = (
        baselines.tune_multinomial(FoldFeatures(Z[persons], stages[persons], one, Z[:0]), rng)
        for one in (np.arange(120), persons)
    )
    assert together <= 0.01 < 0.1 <= apart


@pytest.mark.parametrize("cohort", [people, followed_people])
def test_a_large_samples_short_cuts_change_no_score(monkeypatch, cohort):
    usual = run(*cohort(400))
    monkeypatch.setattr(Design, "is_large", True)
    large = run(*cohort(400))
    assert large.predictions["orchid"].equals(usual.predictions["orchid"])
    assert large.metrics["refits"] != usual.metrics["refits"]
    assert {len(values) for values in large.metrics["refits"].values()} == {intervals.REFITS}
    assert large.metrics["regions"]["refits"] < usual.metrics["regions"]["refits"]
    ours, theirs = (one.metrics["contrasts"]["all"]["auc_ci"] for one in (large, usual))
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize(("n", "d", "gap"), [(200, 8, 0.7), (120, 150, 2)])
def test_permutations_that_share_folds_give_the_whole_pipelines_statistic(n, d, gap):
    cohort, rng = study(n, d, gap), np.random.default_rng(0)
    design, folds = Design.of(cohort), plan_cross_validation("", cohort, Evaluation(folds=4)).folds
    labellings = np.array([design.stages, *(rng.permutation(design.stages) for _ in range(5))])
    whole = [permutation.balanced_accuracy(replace(design, stages=stages), folds) for stages in labellings]
    assert permutation.shared_accuracies(design, folds, labellings) == pytest.approx(whole, abs=0.02)
    assert whole[0] > max(whole[1:]) + 0.02


@pytest.mark.parametrize("options", [{"covariates": ["age", "sex"]}, {"site": "site"}, ADJUSTED])
def test_permutations_that_share_folds_refit_the_corrections(options):
    """Age hides the classes and the sites differ, so a correction that is stale or missing would show."""
    (features, sheet), rng = people(400), np.random.default_rng(0)
    features["entorhinal_thickness"] -= 0.03 * (sheet["age"] - 75)
    features.loc[sheet["site"] == sheet["site"].iloc[0], "fusiform_thickness"] *= 1.2
    cohort = cohort_of(features, sheet, **options)
    design, folds = Design.of(cohort), plan_cross_validation("", cohort, Evaluation(folds=3)).folds
    labellings = np.array([*(rng.permutation(design.stages) for _ in range(6)), design.stages])
    shared = permutation.shared_accuracies(design, folds, labellings)
    alone = [permutation.shared_accuracies(design, folds, stages[None])[0] for stages in labellings]
    whole = [permutation.balanced_accuracy(replace(design, stages=stages), folds) for stages in labellings]
    assert shared == pytest.approx(alone, abs=1e-9)
    assert shared == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize("options", [{}, ADJUSTED])
@pytest.mark.parametrize("change", ["stages", "X", "covariates"])
def test_a_shared_fold_learns_nothing_from_the_people_that_it_holds_out(options, change):
    cohort, rng = cohort_of(*people(300), **options), np.random.default_rng(0)
    design, (fold, *_) = Design.of(cohort), plan_cross_validation("", cohort, Evaluation(folds=2)).folds
    labellings = np.array([rng.permutation(design.stages) for _ in range(3)])
    changed, watched = fold.test[:100], slice(100, None)
    before = np.array(list(permutation.predicted_classes(design, fold, labellings)))
    if change == "stages":
        labellings[:, changed] = 0
    else:
        getattr(design, change)[changed, :1] *= 3
    after = np.array(list(permutation.predicted_classes(design, fold, labellings)))
    assert np.array_equal(after[:, watched], before[:, watched])
    assert len(np.unique(before[:, watched])) > 1


@pytest.mark.parametrize(
    ("options", "evaluation"), [({"site": "site"}, {}), ({}, {"folds": 40}), ({}, {"repeats": 2})]
)
def test_folds_are_not_shared_if_they_are_repeated_or_have_few_people_of_a_site(options, evaluation):
    def can_share(options, evaluation):
        cohort = cohort_of(*people(150), **options)
        scheme = plan_cross_validation("", cohort, Evaluation(**evaluation)).scheme
        rounds = evaluation.get("repeats", 1)
        return permutation.NullDistribution(Design.of(cohort), scheme, rounds).can_share_folds

    assert can_share(ADJUSTED, {"folds": 2})
    assert not can_share(options, evaluation)


def test_sharing_folds_leaves_the_null_distribution_as_it_was():
    cohort = study(80, 6, 3)
    scheme = plan_cross_validation("", cohort, Evaluation(folds=2)).scheme
    null = permutation.NullDistribution(Design.of(cohort), scheme)
    shared = null.sample(400, np.random.SeedSequence(0), 1)
    # A test of 20 permutations is too small to share its folds.
    apart = np.concatenate([null.sample(20, np.random.SeedSequence(seed), 1) for seed in range(20)])
    assert len(shared) == 400 and not np.array_equal(shared[:20], apart[:20])
    assert shared.mean() == pytest.approx(apart.mean(), abs=0.01)
    assert shared.std() == pytest.approx(apart.std(), rel=0.15)


def test_resampling_in_parts_gives_the_same_intervals():
    rng, rows = np.random.default_rng(0), np.arange(6_000)
    stages = (rows % 3 > 0).astype(int)
    risk = 1 / (1 + np.exp(0.5 - stages - rng.normal(size=len(rows))))
    scores, truth = Scores(rows, risk, {ORDINAL: np.c_[1 - risk, risk]}), GroundTruth("ab", 1, stages)
    in_parts = truth.estimate(scores, [], intervals.Resampling(rng))
    whole = intervals.estimate(truth.evaluate, scores, [], intervals.Resampling(rng), truth.floors(scores))
    for key, (value, low, high) in whole.items():
        assert in_parts[key].value == value
        assert in_parts[key].high - in_parts[key].low == pytest.approx(high - low, rel=0.15)


def test_a_large_sample_gets_the_p_values_of_independent_features():
    design = Design.of(study(6_000, 12, 0.04))
    r = np.array([np.corrcoef(x, design.stages)[0, 1] for x in design.X.T])
    expected = 1 - (1 - 2 * norm.sf(np.abs(r) * np.sqrt(6_000))) ** 12
    assert regions.family_wise_p(design, np.random.default_rng(0)) == pytest.approx(expected, abs=0.05)
    assert ((expected > 0.05) & (expected < 0.95)).any()
