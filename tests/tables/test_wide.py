import tracemalloc

import numpy as np
import pandas as pd
import pytest

from nipype_orgp import InputError, read_features
from nipype_orgp.cohort import load_cohort
from nipype_orgp.options import Study
from nipype_orgp.tables import read_table

ROWS = 6_000


@pytest.fixture(autouse=True)
def no_table_is_small(monkeypatch):
    monkeypatch.setattr("nipype_orgp.tables.table._FEW_CELLS", 0)


def write(path, width):
    """A sheet and source in one, whose useful columns come after `width` others."""
    filler = ",1234.5678901" * width
    lines = [f"No{''.join(f',f{n}' for n in range(width))},scan,visit,group,age,Hippocampus_volume,icv"]
    for n in range(ROWS):
        lines.append(f"{n + 1}{filler},P{n},bl,{('CTL', 'AD')[n % 2]},{50 + n % 41},{3000 + n % 997},1500000")
    path.write_text("\n".join(lines) + "\n")
    return path


def as_sheet(path):
    scans = {"participant_id": [f"P{n}" for n in range(ROWS)], "x": np.sin(np.arange(ROWS))}
    study = Study(participants=path, features="all", covariates=["age"], where=["age >= 60"])
    cohort = load_cohort(pd.DataFrame(scans), study)
    return cohort.table.assign(label=cohort.labels)


def as_source(path):
    return pd.DataFrame(read_features(path, features="Hippocampus_volume"))


@pytest.mark.parametrize("read", [as_sheet, as_source])
@pytest.mark.slow
def test_memory_follows_the_columns_used(tmp_path, read):
    expected = read(write(tmp_path / "narrow.csv", 0))
    wide = write(tmp_path / "wide.csv", 600)
    tracemalloc.start()
    try:
        found = read(wide)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    pd.testing.assert_frame_equal(found, expected)
    assert len(found) > ROWS / 2
    assert peak < 8 * ROWS * 600  # what the other columns would take even as floats


def test_a_column_that_nobody_announced_is_read_unless_the_file_has_changed(tmp_path):
    table = read_table(path := write(tmp_path / "wide.csv", 60))
    assert table.take([41, 1]).numbers("AGE").tolist() == [50, 51]
    with pytest.raises(InputError, match="Did you mean 'group'"):
        table.column("grup")
    write(path, 61)
    with pytest.raises(InputError, match="changed while it was in use"):
        table.text("group")


def test_an_accent_on_the_last_line_decides_the_encoding(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(
        ("id,dx\n" + "a,none\n" * 50_000 + "b,Démence\n").encode("cp1252")
    )
    assert read_table(path).text("dx").iloc[-1] == "Démence"


def test_a_long_file_whose_start_hides_its_encoding_is_read_as_utf8_or_refused(tmp_path):
    text = "id,dx\n" + f"a,{'none' * 50}\n" * 25_000 + "b,Démence\n"
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(path).text("dx").iloc[-1] == "Démence"
    path.write_bytes(text.encode("cp1252"))
    with pytest.raises(InputError, match=r"line 25002, is not text. Save the file as UTF-8"):
        read_table(path)


def test_preloading_reads_only_what_is_named_and_keeps_ids_as_written(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,subject,y,z\n" + "".join(f"{n}.5,{n:04d},{n}.25,{n}\n" for n in range(500)))
    table = read_table(path)
    table.preload(["absent"], numbers=["Subject", "y"])
    assert sorted(table.loaded) == [0, 1, 2]
    assert table.ids[7] == "0007"
    assert table.numbers("y")[7] == 7.25
