import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from nipype_orgp import ClassOrderWarning, OrdinalGP
from nipype_orgp.gp import estimator
from tests.gp.simulated import ordinal_data

pytestmark = pytest.mark.filterwarnings("ignore::nipype_orgp.NoSignalWarning")

X, y = ordinal_data(160, 5)
PAPER = np.array(["CTL", "MCI-s", "MCI-c", "AD"])
WORDS = np.array(["none", "mild", "moderate", "severe"])
CDR = np.array([0, 0.5, 1, 2])


@parametrize_with_checks(
    [OrdinalGP()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "its text labels have no order"},
)
@pytest.mark.filterwarnings("ignore::nipype_orgp.ClassOrderWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("names", "fit"),
    [
        (PAPER, lambda: OrdinalGP().fit(X, PAPER[y])),
        (WORDS, lambda: OrdinalGP(order=list(WORDS)).fit(X, WORDS[y])),
        (WORDS, lambda: OrdinalGP().fit(X, WORDS[y], order=["unused", *WORDS])),
        (WORDS, lambda: OrdinalGP().fit(X, pd.Series(pd.Categorical(WORDS[y], WORDS, ordered=True)))),
        (CDR, lambda: OrdinalGP().fit(X, CDR[y])),
        (CDR.astype(str), lambda: OrdinalGP().fit(X, CDR.astype(str)[y])),
    ],
)
def test_any_spelling_of_the_stages_gives_one_model(names, fit):
    gp, plain = fit(), OrdinalGP().fit(X, y)
    assert list(gp.order_) == list(names)
    assert list(gp.classes_) == sorted(names)
    assert gp.predict_proba(X) == pytest.approx(plain.predict_proba(X)[:, np.argsort(names)])
    assert list(gp.predict(X)) == list(names[plain.predict(X)])


@pytest.mark.parametrize("names", [WORDS, PAPER, np.array([30, 10, 25, 5])])
@pytest.mark.parametrize(
    "probabilities",
    [
        lambda gp, labels: cross_val_predict(gp, X, labels, method="predict_proba"),
        lambda gp, labels: VotingClassifier([("gp", gp)], voting="soft").fit(X, labels).predict_proba(X),
        lambda gp, labels: BaggingClassifier(gp, 3, random_state=0).fit(X, labels).predict_proba(X),
    ],
)
def test_order_survives_scikit_learns_renumbering(names, probabilities):
    expected = probabilities(OrdinalGP(), y)[:, np.argsort(names)]
    assert probabilities(OrdinalGP(order=list(names)), names[y]) == pytest.approx(expected)


def test_renumbered_labels_may_lack_a_class():
    codes, rows = np.unique(WORDS[y], return_inverse=True)[1], y != 1
    gp = OrdinalGP(order=list(WORDS)).fit(X[rows], codes[rows])
    assert list(np.sort(WORDS)[gp.order_]) == ["none", "moderate", "severe"]


def test_a_contradicted_order_is_reported_with_the_better_one():
    features, stages = ordinal_data(400, 5, signal=3)
    with pytest.warns(ClassOrderWarning, match="fit .'none', 'mild', 'moderate', 'severe'."):
        OrdinalGP(order=sorted(WORDS.tolist())).fit(features, WORDS[stages])
    with pytest.warns(ClassOrderWarning, match="always pass order"):
        cross_val_predict(OrdinalGP(), features, PAPER[stages], method="predict_proba")
    with pytest.warns(ClassOrderWarning, match="stages already"):
        OrdinalGP(order=list(WORDS)).fit(features, stages)


def test_cdr_labels_are_scored():
    gp, plain, weights = OrdinalGP().fit(X, CDR[y]), OrdinalGP().fit(X, y), np.arange(160)
    assert gp.score(X, CDR[y]) == plain.score(X, y)
    assert gp.score(X, pd.Series(CDR[y]), weights) == plain.score(X, y, weights)
    assert cross_val_score(gp, X, CDR[y], error_score="raise").min() > 0.25
    as_text, as_stages = (
        cross_val_score(gp, X, labels, scoring="balanced_accuracy") for labels in (CDR[y].astype(str), y)
    )
    assert as_text == pytest.approx(as_stages)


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
        (OrdinalGP(), X, np.array(["1", "2", "3", "10"])[y], "order=.*first stage first"),
        (OrdinalGP(order=["unused", *WORDS]), X, y, "not clear which is which"),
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
