"""--where, --class and --cut."""

import pandas as pd
import pytest

from nipype_orgp import InputError
from nipype_orgp.cohort.classes import cut_classes, merge_classes
from nipype_orgp.cohort.where import unmet_conditions
from nipype_orgp.tables import as_table

SHEET = as_table(
    pd.DataFrame(
        {
            "id": list("abcde"),
            "Age": ["59.9", "60", ">89", "999", "70"],
            "M/F": ["F", "male", "M", "female", ""],
            "site": ["Oslo", "oslo", "Lund, Sweden", "Bonn", "Bonn"],
            "CDR": ["0", "0.50", "1.0", "2", ""],
            "seen": ["2019-12-31", "2020-01-01", "", "2021-01-01", "2018-01-01"],
        }
    ),
    "sheet.csv",
)


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        (["age >= 60"], "bce"),
        (["AGE>60"], "ce"),
        (["age ≥ 59,95", "age < 89"], "be"),
        (["M/F == 'Female'"], "ad"),
        (["m/f != F"], "bc"),
        (["site = OSLO, Bonn"], "abde"),
        (["site = Lund, Sweden"], "c"),
        (["CDR = 0.5,1"], "bc"),
        (["CDR != 3"], "abcd"),
        (["seen < 2020-01-01"], "ae"),
    ],
)
def test_where(conditions, kept):
    assert "".join(SHEET.ids[unmet_conditions(SHEET, conditions) == ""]) == kept


def test_where_gives_each_row_its_first_reason():
    reasons = unmet_conditions(SHEET, ["age>=60", "site=Oslo"])
    assert reasons.tolist() == ["not Age >= 60", "", "not site = Oslo", "no value for Age", "not site = Oslo"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "one comparison"),
        ("age >= 60 and age < 80", "repeat --where"),
        ("60 <= age < 80", "one comparison"),
        ("age => 60", "one comparison"),
        ("agee > 60", "Did you mean 'Age'"),
        ("age > len('a')", "needs a number"),
        ("age > 1,200", "needs a number"),
        ("site > 3", "'Oslo' is not a number"),
        ("site != Osloo", "Did you mean 'Oslo'"),
        ("CDR = 0,5", "has '5' under CDR"),
        ("age > 200", "leaves no row"),
    ],
)
def test_a_condition_that_is_unclear_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        unmet_conditions(SHEET, [condition])


def test_classes_are_merged_and_named(caplog):
    labels = merge_classes(SHEET, "cdr", {"none": ("0",), "CDR 1+": ("1", "2.0", "3")})
    assert labels.tolist() == ["none", "", "CDR 1+", "CDR 1+", ""]
    assert "has 3 under cdr" in caplog.text
    with pytest.raises(InputError, match="under both 'a' and 'b'"):
        merge_classes(SHEET, "cdr", {"a": ("0", "1"), "b": ("1.0",)})
    with pytest.raises(InputError, match="Did you mean 'Bonn'"):
        merge_classes(SHEET, "site", {"a": ("Oslo",), "b": ("Bon",)})


def test_a_value_on_a_cut_goes_up():
    labels, classes = cut_classes(SHEET, "age", [60, 75])
    assert classes == ("under 60", "60 to <75", "75+")
    assert labels.tolist() == ["under 60", "60 to <75", "75+", "", "60 to <75"]
    falling, classes = cut_classes(SHEET, "age", [75, 60])
    assert falling.equals(labels) and classes[0] == "75+"


@pytest.mark.parametrize(
    ("cuts", "message"),
    [([60, 60], "only rise"), ([60, 80, 70], "only rise"), ([30, 60], "'under 30'.*59.9")],
)
def test_bad_cuts(cuts, message):
    with pytest.raises(InputError, match=message):
        cut_classes(SHEET, "age", cuts)
