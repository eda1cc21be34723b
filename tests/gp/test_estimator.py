import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from nipype_orgp import OrdinalGP
from nipype_orgp.gp import estimator
from tests.gp.simulated import ordinal_data

pytestmark = pytest.mark.filterwarnings("ignore::nipype_orgp.gp.estimator.NoSignalWarning")

X, y = ordinal_data(160, 5)
PAPER = np.array(["CTL", "MCI-s", "MCI-c", "AD"])
WORDS = np.array(["none", "mild", "moderate", "severe"])


@parametrize_with_checks(
    [OrdinalGP()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "its text labels have no order"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("names", "fit"),
    [
        (PAPER, lambda: OrdinalGP().fit(X, PAPER[y])),
        (WORDS, lambda: OrdinalGP(order=list(WORDS)).fit(X, WORDS[y])),
        (WORDS, lambda: OrdinalGP().fit(X, WORDS[y], order=["unused", *WORDS])),
        (WORDS, lambda: OrdinalGP().fit(X, pd.Series(pd.Categorical(WORDS[y], WORDS, ordered=True)))),
        (np.array([0, 0.5, 1, 2]), lambda: OrdinalGP().fit(X, np.array([0, 0.5, 1, 2])[y])),
    ],
)
def test_any_spelling_of_the_stages_gives_one_model(names, fit):
    gp, plain = fit(), OrdinalGP().fit(X, y)
    assert list(gp.order_) == list(names)
    assert list(gp.classes_) == sorted(names)
    assert gp.predict_proba(X) == pytest.approx(plain.predict_proba(X)[:, np.argsort(names)])
    assert list(gp.predict(X)) == list(names[plain.predict(X)])


def test_scorers_read_the_right_columns():
    scores = [cross_val_score(OrdinalGP(), X, labels, scoring="neg_log_loss") for labels in (y, PAPER[y])]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


@pytest.mark.parametrize(
    ("gp", "features", "labels", "message"),
    [
        (OrdinalGP(), np.where(X[3, 2] == X, np.nan, X), y, "NaN"),
        (OrdinalGP(), X, np.zeros(160), "only one class"),
        (OrdinalGP(), X, WORDS[y], "order=.*first stage first"),
        (OrdinalGP(order=["none", "mild"]), X, WORDS[y], "moderate, severe, which order"),
        (OrdinalGP(order=[0, 1, 1, 2, 3]), X, y, "twice"),
        (OrdinalGP(), X, X[:, 0], "continuous"),
        (OrdinalGP(), X, np.arange(160), "160 classes; the limit"),
        (OrdinalGP(blocks=["a"]), X, y, "1 names for 5 features"),
    ],
)
def test_bad_input_is_named(gp, features, labels, message):
    with pytest.raises(ValueError, match=message):
        gp.fit(features, labels)


def test_docstring_example():
    assert tuple(doctest.testmod(estimator)) == (0, 3)
