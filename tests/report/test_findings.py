import copy

import pytest

from nipype_orgp.report import formatting
from nipype_orgp.report.contrasts import contrast_title
from nipype_orgp.report.findings import Comparison, head_size_finding, verdict

BETTER, WORSE, UNCLEAR = [0.01, 0.05], [-0.05, -0.01], [-0.01, 0.05]
BARELY_BETTER, BARELY_WORSE = [0.002, 0.05], [-0.05, -0.002]


@pytest.mark.parametrize(
    ("intervals", "answer", "words"),
    [
        ((BETTER, BETTER, BETTER), "Yes", "it beat the binary GP"),
        ((UNCLEAR, UNCLEAR, BETTER), "In part", "it beat the hippocampus alone; it did not clearly differ"),
        ((UNCLEAR, None, UNCLEAR), "Not clearly", "it did not clearly differ"),
        ((BETTER, WORSE, BETTER), "No", "it did worse than the multinomial logistic regression;"),
        # An interval that barely excludes zero is one of three chances, unless all three have to.
        ((BARELY_WORSE, UNCLEAR, UNCLEAR), "Not clearly", "allowing for 3 comparisons"),
        ((UNCLEAR, BARELY_BETTER, UNCLEAR), "Not clearly", "it did not clearly differ"),
        ((BARELY_BETTER, BARELY_BETTER, BARELY_BETTER), "Yes", "measures, it beat"),
        ((None, None, None), "Not measured", "no interval"),
    ],
)
def test_the_verdict_follows_the_deciding_intervals(full, intervals, answer, words):
    result = copy.deepcopy(full.metrics)
    binary, multinomial, hippocampus, icv = (one["difference"] for one in result["baselines"].values())
    icv["ordinal"]["balanced_accuracy_ci"] = WORSE  # no simpler model, so it is reported apart
    assert "did worse than the paper's division" in head_size_finding(result)
    deciding = (binary["contrasts"]["boundary"], multinomial["ordinal"], hippocampus["ordinal"])
    for part, ends in zip(deciding, intervals, strict=True):
        part["balanced_accuracy_ci"] = ends
    assert verdict(result).answer == answer
    assert words in verdict(result).reason


@pytest.mark.parametrize(
    ("key", "outcome"), [("auc", "worse"), ("mae", "better"), ("balanced_log_loss", "better")]
)
def test_lower_is_better_for_errors(key, outcome):
    assert Comparison(key, "", {}, {}, {f"{key}_ci": WORSE}).outcome == outcome


def test_numeric_classes_are_not_read_as_quantities():
    result = {"counts": {"0": 9, "0.5": 9, "1": 9}}
    assert contrast_title(result, {"negative": ["0"], "positive": ["0.5", "1"]}) == "class 0 v class 0.5 or 1"


def test_names_that_are_ranges_are_quoted():
    result = {"counts": {"under 35": 9, "35 to <50": 9, "50+": 9}}
    contrast = {"negative": ["under 35"], "positive": ["35 to <50", "50+"]}
    assert contrast_title(result, contrast) == "“under 35” v “35 to <50” or 50+"


def test_a_plus_in_a_name_is_not_read_as_joining_classes():
    result = {"counts": {"CDR 0": 9, "CDR 0.5": 9, "CDR 1+": 9}}
    contrast = {"negative": ["CDR 0"], "positive": ["CDR 0.5", "CDR 1+"]}
    assert contrast_title(result, contrast) == "CDR 0 v CDR 0.5 or CDR 1+"


def test_numbers_never_overstate():
    assert [formatting.p_value(p) for p in (0, 0.001, 0.0496, 0.5)] == [
        "p < 0.0001",
        "p = 0.0010",
        "p = 0.0496",
        "p = 0.50",
    ]
    assert [formatting.chance(p) for p in (0, 0.004, 0.5, 0.999)] == ["<1%", "<1%", "50%", ">99%"]
    assert formatting.number(-0.001, signed=True) == "0.00"
    assert formatting.with_interval({"auc": None, "auc_ci": None}, "auc") == "n/a"
