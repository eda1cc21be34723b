import pandas as pd
import pytest
from hypothesis import given, strategies as st

from nipype_orgp.errors import Exclusion
from nipype_orgp.tables import read_excluded, read_table, write_excluded, write_table

IDS = st.text("=+-@'\",;|\t\n 07aNA<é", min_size=1, max_size=6).filter(lambda name: name == name.strip())
ROWS = st.lists(st.tuples(IDS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=5)


@given(ROWS, st.sampled_from(["out.tsv", "out.csv"]))
def test_ids_and_floats_come_back_exactly(tmp_path_factory, rows, name):
    frame = pd.DataFrame(rows, columns=["participant_id", "x"])
    table = read_table(write_table(frame, tmp_path_factory.getbasetemp() / name))
    assert list(zip(table.ids, table.numbers("x"), strict=True)) == rows


def test_no_text_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"id": ["=1+1", "@a", "-4"], "+x": [-1.5, None, 2.0]})
    text = write_table(frame, tmp_path / "out.tsv").read_text()
    assert text == "id\t'+x\n'=1+1\t-1.5\n'@a\tn/a\n-4\t2.0\n"


@pytest.mark.parametrize(
    "excluded",
    [
        [],
        [Exclusion("NA", "failed; see the log, line 2")],
        [Exclusion("a", "x", "m06"), Exclusion("SD", "y")],
    ],
)
def test_exclusions_come_back(tmp_path, excluded):
    assert read_excluded(write_excluded(excluded, tmp_path / "excluded.tsv")) == excluded


def test_dates_are_written_year_first(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "seen": pd.to_datetime(["2020-02-03", None])})
    assert write_table(frame, tmp_path / "out.csv").read_text() == "id,seen\na,2020-02-03\nb,n/a\n"
