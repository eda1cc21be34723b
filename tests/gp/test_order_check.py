import doctest

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from nipype_orgp.demo import simulate_people
from nipype_orgp.gp import better_order, order_check
from nipype_orgp.options import PAPER_CLASSES


@pytest.fixture(scope="module")
def study():
    features, sheet = simulate_people(564, seed=0)
    return features.to_numpy(), pd.Index(PAPER_CLASSES).get_indexer(sheet["group"])


@pytest.mark.parametrize("given", [[3, 0, 2, 1], [0, 2, 1, 3], [1, 0, 2, 3], [2, 0, 1, 3]])
def test_a_wrong_order_is_put_right(study, given):
    X, stages = study
    wrong = np.argsort(given)[stages]
    found = better_order(zscore(X), wrong)
    assert np.array(given)[found].tolist() in ([0, 1, 2, 3], [3, 2, 1, 0])
    assert np.array_equal(better_order(X, wrong, 1 / X.std(axis=0)), found)


def test_right_reversed_and_random_labels_pass(study):
    Z, stages = zscore(study[0]), study[1]
    rng = np.random.default_rng(0)
    for size in rng.integers(40, len(Z), 50):
        rows = rng.permutation(len(Z))[:size]
        for labels in (stages[rows], 3 - stages[rows], rng.permutation(stages[rows])):
            assert better_order(Z[rows], labels) is None


def test_classes_that_do_not_differ_may_come_in_either_order(study):
    Z, stages = zscore(study[0]), study[1]
    rng = np.random.default_rng(0)
    for _ in range(20):
        halved = np.where(stages == 0, rng.integers(2, size=len(Z)), stages + 1)
        assert better_order(Z, halved) is None


def test_constant_features_and_classes_of_one_pass():
    assert better_order(np.zeros((9, 2)), np.array([0, 0, 0, 0, 1, 2, 2, 2, 2])) is None
    assert better_order(np.eye(3), np.arange(3)) is None


def test_docstring_example():
    assert tuple(doctest.testmod(order_check)) == (0, 2)
