import numpy as np
import pytest
from hypothesis import given, strategies as st

from nipype_orgp.gp.spaces import Inputs
from nipype_orgp.gp.traces import traces_of
from nipype_orgp.gp.triangles import inverse


def problem(n, d, blocks, dual):
    """Return correlated inputs, in which some subjects lie further out, and a W."""
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1))) * rng.lognormal(0, 0.3, (n, 1))
    block = np.arange(d) * blocks // d
    grams = np.array([X * (block == index) @ X.T for index in range(blocks)]) if dual else None
    return Inputs(X, block, np.bincount(block), grams), rng.uniform(0, 1, n)


def leverage_errors(inputs, W, v, earlier=None):
    """Check the dof and overlap of a rough pass against the dense form. Return its leverages' errors."""
    precision, X, members = inputs.precision(W, v, rough=True), inputs.X, inputs.members
    A = X.T * W @ X
    S = np.linalg.inv(A + np.diag(1 / v[inputs.block]))
    N, traces = S @ A, traces_of(precision, W, earlier)
    assert precision.L.dtype == np.float32
    assert traces.dof == pytest.approx(members @ N.diagonal(), rel=1e-3, abs=0)
    assert traces.overlap == pytest.approx(members @ (N * N.T) @ members.T, rel=0.03, abs=0.3)
    return traces.leverage / np.vecdot(X @ S, X) - 1


@pytest.mark.parametrize("dual", [False, True])
def test_traces_in_single_precision_match_the_dense_form_even_for_a_block_turned_off(dual):
    inputs, W = problem(400, 300, 3, dual)
    assert np.abs(leverage_errors(inputs, W**4, np.array([0.02, 0.005, 1e-10]))).max() < 1e-3


@pytest.mark.parametrize(("v", "dual"), [([0.02, 0.05, 1e-10], False), ([0.02], False), ([0.02], True)])
def test_a_large_fit_with_many_effective_weights_starts_from_exact_leverages(v, dual):
    inputs, W = problem(800, 600, len(v), dual)
    assert np.abs(leverage_errors(inputs, W, np.array(v))).max() < 1e-3


def test_with_few_effective_weights_the_leverages_are_sampled_without_bias():
    inputs, W = problem(800, 600, 1, dual=False)
    errors = leverage_errors(inputs, W, np.array([5e-4]))
    assert 0.01 < errors.std() < 0.2
    assert abs(errors.mean()) < 0.02


@pytest.mark.parametrize(("earlier_v", "least", "most"), [(0.01, 1e-3, 0.05), (5e-4, 0, 1e-3)])
def test_exact_leverages_carry_over_to_a_later_pass_and_sampled_ones_do_not(earlier_v, least, most):
    inputs, W = problem(800, 600, 1, dual=False)
    earlier = traces_of(inputs.precision(W, np.array([earlier_v])), W)
    errors = leverage_errors(inputs, W**1.5, np.array([0.04]), earlier)
    assert least < np.sqrt(np.mean(errors**2)) < most


@given(st.integers(1, 300), st.sampled_from(["f4", "f8"]), st.sampled_from("CF"))
def test_a_triangle_of_any_size_is_inverted(size, dtype, order):
    L = np.tril(np.random.default_rng(size).normal(size=(size, size))) / size + 4 * np.eye(size)
    root = inverse(L.astype(dtype, order=order))
    assert root.dtype == dtype
    assert np.abs(root @ L - np.eye(size)).max() < 100 * np.finfo(dtype).eps
