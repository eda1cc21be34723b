import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import zscore
from sklearn.metrics import log_loss

from nipype_orgp import OrdinalGP
from nipype_orgp.errors import NoSignalWarning
from nipype_orgp.gp import compact, fit_posterior, rotate, solver_of
from nipype_orgp.gp.likelihood import derivatives, edges, log_probability
from tests.gp.literal import LiteralGP, laplace
from tests.gp.simulated import ordinal_data

pytestmark = pytest.mark.filterwarnings("ignore::nipype_orgp.NoSignalWarning")


def assert_sound(gp, X):
    P, (mean, sd) = gp.predict_proba(X), gp.predict_latent(X)
    assert np.isfinite([*mean, *sd, *gp.coef_, *gp.coef_sd_, *gp.thresholds_, gp.log_evidence_]).all()
    assert (P >= 0).all()
    assert P.sum(axis=1) == pytest.approx(1)
    assert (np.diff(gp.thresholds_) > 0).all()


@pytest.mark.parametrize(
    ("n", "d", "classes", "blocks"),
    [
        (90, 8, 2, None),
        (90, 20, 4, None),
        (90, 5, 6, None),
        (40, 38, 3, None),
        (40, 60, 3, None),
        (40, 54, 3, [0, 1] * 4 + [1] * 46),
    ],
)
def test_agrees_with_the_literal_version(n, d, classes, blocks):
    X, y = ordinal_data(n + 30, d, classes, seed=3)
    fast, slow = OrdinalGP(blocks=blocks).fit(X[:n], y[:n]), LiteralGP(blocks).fit(X[:n], y[:n])
    assert fast.predict_proba(X) == pytest.approx(slow.predict_proba(X), abs=1e-5)
    assert fast.log_evidence_ == pytest.approx(slow.log_evidence, abs=1e-6)
    assert fast.predict_latent(X)[1] ** 2 == pytest.approx(slow.latent(X)[1], rel=1e-3)


@pytest.mark.parametrize(("classes", "d"), [(2, 1), (3, 3), (4, 80)])
def test_separable_classes_are_staged_with_confidence(classes, d):
    y = np.arange(260) % classes
    X = np.random.default_rng(0).normal(size=(260, d)) + 10 * y[:, None]
    gp = OrdinalGP().fit(X[:60], y[:60])
    assert_sound(gp, X)
    assert (gp.predict(X[60:]) == y[60:]).all()
    assert log_loss(y[60:], gp.predict_proba(X[60:])) < 0.15


def test_labels_with_no_signal_give_chance_and_say_so():
    X, y = ordinal_data(200, 20)
    rng = np.random.default_rng(0)
    fits = [OrdinalGP().fit(X, rng.permutation(y)) for _ in range(200)]
    assert 0.005 < np.mean([gp.has_signal_ for gp in fits]) < 0.08
    assert np.median([np.abs(gp.predict_proba(X) - 0.25).max() for gp in fits]) < 0.02
    assert min(gp.log_evidence_ for gp in fits) > np.bincount(y) @ np.log(np.bincount(y) / 200) - 1e-4
    with pytest.warns(NoSignalWarning):
        OrdinalGP().fit(np.ones((200, 3)), y)
    assert OrdinalGP().fit(X, y).has_signal_


@pytest.mark.parametrize("lonely", [0, 1, 2])
def test_a_class_of_one(lonely):
    X, y = ordinal_data(90, 5, 3)
    keep = (y != lonely) | (np.arange(90) == np.argmax(y == lonely))
    gp = OrdinalGP().fit(X[keep], y[keep])
    assert_sound(gp, X)
    assert np.corrcoef(gp.predict_latent(X)[0], y)[0, 1] > 0.5


def test_a_constant_feature_changes_nothing_even_if_it_later_varies():
    X, y = ordinal_data(80, 4)
    gp = OrdinalGP().fit(np.c_[X, np.full(80, 0.1)], y)
    assert gp.coef_[-1] == 0
    assert gp.predict_proba(np.c_[X, np.arange(80)]) == pytest.approx(
        OrdinalGP().fit(X, y).predict_proba(X), abs=1e-5
    )


def test_duplicated_features_share_their_weight():
    X, y = ordinal_data(80, 4)
    gp = OrdinalGP().fit(np.c_[X, X], y)
    assert_sound(gp, np.c_[X, X])
    assert gp.coef_[:4] == pytest.approx(gp.coef_[4:])


def test_hundreds_of_copies_of_one_feature():
    for cases in range(5, 100, 3):
        y = (np.random.default_rng(cases).permutation(200) < cases).astype(int)
        X = np.tile(y[:, None], 300).astype(float)
        assert OrdinalGP().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("trained_on", [False, True])
def test_a_subject_50_sds_out(trained_on):
    X, y = ordinal_data(3000, 4, signal=3)
    plain = OrdinalGP().fit(X, y)
    far = X.mean(axis=0) + 50 * X.std(axis=0) * np.sign(plain.coef_)
    gp = OrdinalGP().fit(np.r_[X, [far]], np.r_[y, 0]) if trained_on else plain
    assert_sound(gp, np.r_[X, [far]])
    assert gp.predict([far]) == [3]


def test_a_block_of_noise_costs_almost_nothing():
    X, y = ordinal_data(3360, 20)
    both = np.c_[X, np.random.default_rng(1).normal(size=(3360, 150))]

    def loss(X, blocks=None):
        return log_loss(y[360:], OrdinalGP(blocks=blocks).fit(X[:360], y[:360]).predict_proba(X[360:]))

    assert loss(both, ["mri"] * 20 + ["noise"] * 150) < loss(X) + 0.01 < loss(both) - 0.05


def test_peak_memory_is_within_four_times_the_input():
    X, y = ordinal_data(20_000, 57)
    OrdinalGP().fit(X[:100], y[:100])
    tracemalloc.start()
    OrdinalGP().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


@given(
    st.integers(2, 6), st.integers(0, 12), st.integers(1, 20), st.sampled_from([0, 1, 5]), st.integers(0, 999)
)
def test_any_small_problem_ends_sound(classes, more, d, effect, seed):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.integers(0, classes, more)]
    X = rng.normal(size=(len(y), d)).round(seed % 3) + effect * y[:, None]
    assert_sound(OrdinalGP(blocks=rng.integers(0, 2, d)).fit(X, y), np.r_[X, 30 * X])


@given(st.integers(0, 999))
def test_row_order_units_and_direction_do_not_matter(seed):
    X, y = ordinal_data(120, 6, seed=seed)
    rows = np.random.default_rng(seed).permutation(120)
    other = OrdinalGP().fit(7 - 1000 * X[rows], 3 - y[rows]).predict_proba(7 - 1000 * X)
    assert other[:, ::-1] == pytest.approx(OrdinalGP().fit(X, y).predict_proba(X), abs=1e-5)


def dense_laplace(fit, X, y):
    """Return the likelihood's derivatives at a fit's weights, and the covariance that they imply."""
    z = edges(fit.thresholds)[[y, y + 1]] - X @ fit.weights
    lik = derivatives(z, log_probability(z))
    return lik, np.linalg.inv(X.T * lik.W @ X + np.diag(1 / fit.prior_variance))


@pytest.mark.parametrize(("d", "blocks"), [(12, 1), (45, 1), (150, 1), (150, 2), (70, 3)])
@pytest.mark.parametrize("shift", [0.3, 5])
def test_the_posterior_is_the_laplace_one_at_any_width(d, blocks, shift):
    y = np.arange(60) % 3
    Z = zscore(np.random.default_rng(d).normal(size=(60, d)) + shift * y[:, None])
    fit = fit_posterior(Z[:50], y[:50], 3, np.arange(d) % blocks)
    X = np.c_[Z, np.ones(60)]
    lik, S = dense_laplace(fit, X[:50], y[:50])
    assert fit.weights == pytest.approx(-fit.prior_variance * (lik.dl_df @ X[:50]), abs=1e-4)
    assert fit.latent(Z)[1] == pytest.approx(np.vecdot(X @ S, X), rel=1e-6)
    assert fit.coef_sd**2 == pytest.approx(S.diagonal()[:-1], rel=1e-6)

    pairs = np.array([[0, 2], [7, 4]])
    short, shuffled = (
        compact(fit, rotate(Z[rows], pairs), y[rows], pairs) for rows in (np.r_[:50], np.r_[1:50, 0])
    )
    turn = rotate(np.eye(d + 1), pairs)
    assert short.weight_sd**2 == pytest.approx((turn @ S @ turn).diagonal()[:-1], rel=1e-6)
    assert short.latent(Z)[1] == pytest.approx(shuffled.latent(Z)[1], rel=1e-4)


def assert_at_a_peak(fit, Z, y, blocks, *, within):
    """Check by the literal version that no nearby thresholds or prior variances have more evidence."""
    X, block = np.c_[Z, np.ones(len(Z))], np.r_[blocks, 0]

    def evidence(v, b):
        return laplace(X * v @ X.T, y, b)[0]

    v, b = fit.prior_variance, fit.thresholds
    assert fit.log_evidence == pytest.approx(evidence(v, b), abs=within)
    nearby = [evidence(v, b + shift) for shift in 0.02 * np.r_[np.eye(len(b)), -np.eye(len(b))]]
    for index in np.unique(blocks):
        higher, lower = np.where(block == index, 1.1 * v + 1e-5, v), np.where(block == index, v / 1.1, v)
        nearby += [evidence(higher, b), evidence(lower, b)]
    assert max(nearby) < fit.log_evidence + within


@pytest.mark.parametrize("seed", range(10))
def test_a_fit_to_shuffled_labels_is_at_a_peak_of_the_evidence(seed):
    X, y = ordinal_data(100, 20)
    Z, y, blocks = zscore(X), np.random.default_rng(seed).permutation(y), np.arange(20) % 2
    assert_at_a_peak(fit_posterior(Z, y, 4, blocks), Z, y, blocks, within=1e-5)


@pytest.mark.parametrize(("d", "n_blocks"), [(100, 1), (400, 2)])
def test_a_fit_with_passes_in_single_precision_is_at_a_peak_of_the_evidence(d, n_blocks):
    X, y = ordinal_data(250, d)
    X[:, 1] = X[:, 0]
    Z, blocks = zscore(X), np.arange(d) % n_blocks
    assert_at_a_peak(fit_posterior(Z, y, 4, blocks), Z, y, blocks, within=1e-5)


def test_a_large_fit_stops_close_to_the_peak_of_the_evidence():
    X, y = ordinal_data(800, 260, classes=2)
    Z = zscore(X)
    assert_at_a_peak(fit_posterior(Z, y, 2), Z, y, np.zeros(260), within=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_a_large_fit_whose_features_are_made_of_two_factors(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(800) % 2
    X = 3 * y[:, None] * rng.normal(size=250) + rng.normal(size=(800, 1))
    assert OrdinalGP(blocks=np.arange(250) % 2).fit(X, y).score(X, y) == 1


def test_the_covariance_of_a_large_fit_survives_single_precision():
    X, y = ordinal_data(900, 260)
    Z = zscore(X + 3 * X[:, :1])
    fit, X = fit_posterior(Z, y, 4), np.c_[Z, np.ones(900)]
    _, S = dense_laplace(fit, X, y)
    assert fit.L.dtype == np.float32
    assert fit.latent(Z)[1] == pytest.approx(np.vecdot(X @ S, X), rel=1e-4)
    assert fit.coef_sd**2 == pytest.approx(S.diagonal()[:-1], rel=1e-4)


@pytest.mark.parametrize("d", [5, 200])
def test_a_fit_of_separable_classes_leaves_no_trace_in_the_next(d):
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, d)) + 5 * y[:, None]
    first = OrdinalGP().fit(X[:50], y[:50]).predict_proba(X)
    OrdinalGP().fit(X[10:], y[10:])
    assert OrdinalGP().fit(X[:50], y[:50]).predict_proba(X) == pytest.approx(first, abs=1e-12)


@pytest.mark.parametrize(("n", "d"), [(600, 40), (150, 400)])
def test_a_solver_keeps_no_trace_of_earlier_labels(n, d):
    Z, y = ordinal_data(n, d)
    solver = solver_of(Z)
    other = solver.fit(np.roll(y, 1), 4)
    again, alone = solver.fit(y, 4), fit_posterior(Z, y, 4)
    assert np.array_equal(again.weights, alone.weights)
    assert np.array_equal(again.latent(Z), alone.latent(Z))
    assert not np.allclose(other.weights, alone.weights)


@pytest.mark.parametrize("seed", range(3))
def test_classes_far_apart_in_several_blocks_are_all_staged(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(2_000) % 4
    X = rng.normal(size=(2_000, 100)) + 25 * y[:, None] * rng.normal(size=100) / 10
    assert OrdinalGP(blocks=np.arange(100) % 2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("d", [200, 600])
def test_wide_classes_far_apart_are_staged_with_confidence(d, blocks):
    rng = np.random.default_rng(0)
    y = np.arange(700) % 4
    X = rng.normal(size=(700, d)) + 2 * y[:, None] * rng.normal(size=d)
    gp = OrdinalGP(blocks=np.arange(d) % blocks).fit(X[:300], y[:300])
    assert log_loss(y[300:], gp.predict_proba(X[300:])) < 0.08


def test_a_few_strays_do_not_widen_the_posterior_between_classes_far_apart():
    rng = np.random.default_rng(0)
    y = rng.choice(4, 1_500, p=[0.3, 0.3, 0.15, 0.25])
    X = rng.normal(size=(1_500, 400)) + 0.5 * y[:, None] * rng.normal(size=400)
    assert log_loss(y[500:], OrdinalGP().fit(X[:500], y[:500]).predict_proba(X[500:])) < 0.15


def test_blocks_of_noise_are_turned_off_beside_classes_far_apart():
    y = np.arange(500) % 4
    X = np.random.default_rng(0).normal(size=(500, 90))
    X[:, :30] += 15 * y[:, None]
    gp = OrdinalGP(blocks=np.arange(90) // 30).fit(X[:110], y[:110])
    assert gp.prior_variance_[30:].max() < 0.02 * gp.prior_variance_[0]
    assert log_loss(y[110:], gp.predict_proba(X[110:])) < 0.04


@pytest.mark.parametrize("shift", [0.1, 2])
def test_row_order_does_not_matter_to_a_wide_fit_in_blocks(shift):
    rng = np.random.default_rng(0)
    y, rows = np.arange(400) % 4, rng.permutation(400)
    X = rng.normal(size=(400, 450)) + shift * y[:, None] * rng.normal(size=450)
    gp = OrdinalGP(blocks=np.arange(450) % 3)
    assert gp.fit(X[rows], y[rows]).predict_proba(X) == pytest.approx(gp.fit(X, y).predict_proba(X), abs=3e-5)


@pytest.mark.parametrize(("n_blocks", "copies"), [(1, 4), (3, 5)])
def test_a_wide_fit_needs_no_square_of_the_features(n_blocks, copies):
    X, y = ordinal_data(60, 3000)
    OrdinalGP().fit(X[:, :100], y)
    tracemalloc.start()
    OrdinalGP(blocks=np.arange(3000) % n_blocks).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < copies * X.nbytes
