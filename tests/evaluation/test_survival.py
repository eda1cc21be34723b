"""The survival routines, against their definitions and against R's survival package."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from nipype_orgp.cohort import FollowUp
from nipype_orgp.evaluation.analyses.conversion import (
    censoring_weights,
    horizon_auc,
    kaplan_meier,
    log_hazard_ratio,
    observed_risk,
    survival_with_interval,
)
from nipype_orgp.evaluation.formulas import concordance
from nipype_orgp.model import LifeTable, fit_risk


def study(n, seed, visits=6):
    """Return scores, what is seen of the times, and the true times."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n).clip(-2.5, 2.5).round(1)
    true, lost = (
        visits * np.ceil(rng.exponential(scale, n) / visits) for scale in (30 * np.exp(-0.8 * x), 40)
    )
    return x, FollowUp(np.minimum(true, lost), true <= lost), true


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(0, 1000))
def test_weighted_concordance_counts_every_pair(n, seed):
    x, (months, converted, *_), _ = study(n, seed)
    W = np.random.default_rng(seed).integers(3, size=(n, 2)).astype(float)
    first = converted[:, None] & ((months[:, None] < months) | ((months[:, None] == months) & ~converted))
    wins = first * (np.sign(x[:, None] - x) + 1) / 2
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ij,ik,jk->k", wins, W, W) / np.einsum("ij,ik,jk->k", first, W, W)
    np.testing.assert_allclose(concordance(x, FollowUp(months, converted), W), expected)


def test_censoring_does_not_move_the_auc_or_the_risks():
    x, times, true = study(30_000, 0)
    W = np.ones((len(x), 1))

    def auc(times):
        weights = censoring_weights(times, LifeTable.of(times.months, times.converted, W), 36, W)
        assert weights.sum() == pytest.approx(len(x))
        return horizon_auc(x, times, 36, weights)[0]

    assert auc(times) == pytest.approx(auc(FollowUp(true, true > 0)), abs=0.008)
    assert observed_risk(times, 36).value == pytest.approx((true <= 36).mean(), abs=0.01)
    scores = np.array([-1.0, 0, 1])
    risks = fit_risk(x, times, [12, 36]).predict(scores)
    np.testing.assert_allclose(risks, 1 - np.exp(-np.outer(np.exp(0.8 * scores), [12, 36]) / 30), atol=0.015)


def test_a_score_that_orders_the_events_perfectly_has_no_hazard_ratio_and_gives_no_risk():
    months = np.arange(1.0, 41)
    times, W = FollowUp(months, months > 0), np.ones((40, 1))
    assert concordance(-months, times, W) == 1
    assert np.isnan(log_hazard_ratio(-months, times, W))
    assert fit_risk(-months, times, [20]).withheld == {20: "The score has no finite hazard ratio."}


def test_a_curve_by_hand():
    times = FollowUp(np.array([6.0, 6, 12, 12, 18]), np.array([True, False, True, False, False]))
    survival, low, high = survival_with_interval(times, np.array([0, 6, 12]))
    np.testing.assert_allclose(survival, [1, 0.8, 0.8 * 2 / 3])
    assert (low < survival).all() and (survival <= high).all()
    assert not observed_risk(times, 24).has_value
    drawn = kaplan_meier(np.zeros(5), times)
    (only,) = drawn.thirds
    assert dict(zip(drawn.ticks, only.at_risk, strict=True)) == {
        0: 5,
        3: 5,
        6: 5,
        9: 3,
        12: 3,
        15: 1,
        18: 1,
    }


R = """
library(survival); d <- read.csv(file("stdin")); y <- Surv(d$months, d$converted)
cox <- coxph(y ~ x, d); km <- summary(survfit(y ~ 1, conf.type = "log-log"), times = c(12, 24))
risk <- 1 - summary(survfit(cox, data.frame(x = 1)), times = c(12, 24))$surv
cat(sprintf("%.10f", c(concordance(y ~ d$x, reverse = TRUE)$concordance, coef(cox), km$surv, km$lower,
    km$upper, risk, coef(coxph(y ~ x, d, weights = w)))))
"""


@pytest.mark.parametrize("visits", [6, 0.01])
@pytest.mark.slow
def test_against_r(visits):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(survival)"]).returncode:
        pytest.skip("needs R with the survival package")
    x, times, _ = study(300, 1, visits)
    ones, w = np.ones((300, 1)), np.random.default_rng(0).integers(1, 4, 300).astype(float)
    table = pd.DataFrame({"x": x, "months": times.months, "converted": times.converted * 1, "w": w})
    done = subprocess.run(
        ["Rscript", "-e", R], input=table.to_csv(), text=True, capture_output=True, check=True
    )
    ours = np.r_[
        concordance(x, times, ones),
        log_hazard_ratio(x, times, ones) / x.std(),
        *survival_with_interval(times, np.array([12, 24])),
        fit_risk(x, times, [12, 24]).predict(np.ones(1))[0],
        log_hazard_ratio(x, times, w[:, None]) / np.sqrt(np.cov(x, aweights=w, ddof=0)),
    ]
    np.testing.assert_allclose(ours, np.array(done.stdout.split(), dtype=float), atol=1e-6)
