import re

import pytest
from hypothesis import given, settings, strategies as st

from nipype_orgp.demo import write_subject
from nipype_orgp.freesurfer.programs import major_version
from nipype_orgp.freesurfer.stats import StatsError, parse_aparc, parse_aseg, parse_version

PARSERS = {"aseg.stats": parse_aseg, "lh.aparc.stats": lambda data: parse_aparc(data, "lh")}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = write_subject(tmp_path_factory.mktemp("subject")) / "stats"
    return {name: (folder / name).read_bytes() for name in PARSERS}


def parse(name, data):
    return {one.place or one.name: value for one, value in zip(*PARSERS[name](data), strict=True)}


def test_the_names_of_older_versions(files):
    data = files["aseg.stats"]
    old = data.replace(b"-Thalamus", b"-Thalamus-Proper").replace(b"CerebralWhite", b"CorticalWhite")
    old = old.replace(b"EstimatedTotalIntraCranialVol, eTIV", b"IntraCranialVol, ICV")
    assert old != data
    assert parse("aseg.stats", old) == parse("aseg.stats", data)


def test_version_4_has_rows_for_the_cerebrum(files):
    data = re.sub(rb"# (Measure [lr]h|NRows).*\n", b"", files["aseg.stats"])
    data += b"98 3 200100 200100.0 Left-Cerebral-Cortex 1 1 1 1 1\n"
    data += b"99 41 210000 210000.0 Right-Cerebral-White-Matter 1 1 1 1 1\n"
    found = parse("aseg.stats", data)
    assert (found["Left-Cerebral-Cortex"], found["Right-Cerebral-White-Matter"]) == (200100, 210000)
    with_unknown = files["lh.aparc.stats"].replace(b"bankssts", b"unknown 1 1 1 0.1 1 1 1 1 1\nbankssts")
    assert parse("lh.aparc.stats", with_unknown) == parse("lh.aparc.stats", files["lh.aparc.stats"])


def test_the_stiv_of_version_8_is_not_the_icv(files):
    line = (
        b"# Measure SegmentedTotalIntraCranialVol, sTIV, Segmented Total Intracranial Volume, 1.0e6, mm^3\n"
    )
    data = files["aseg.stats"].replace(b"# NRows", line + b"# NRows")
    assert parse("aseg.stats", data) == parse("aseg.stats", files["aseg.stats"])


@pytest.mark.parametrize(
    ("written", "version"),
    [
        ("7.4.1", "7.4.1"),
        ("$Id: mri_segstats.c,v 1.121 2016/05/31 $", "6"),
        ("$Id: mri_segstats.c,v 1.75.2.9 2013/02/16 $", "5.3"),
        ("$Id: mri_segstats.c,v 1.33.2.5 2009/02/11 $", "4"),
        ("dev", ""),
    ],
)
def test_versions(written, version):
    assert parse_version(f"# cvs_version {written}\n".encode()) == version


@pytest.mark.parametrize("name", PARSERS)
def test_line_ends_are_no_matter(files, name):
    for data in (files[name].replace(b"\n", b"\r\n"), files[name].rstrip(), files[name] + b"\n# checked\n"):
        assert parse(name, data) == parse(name, files[name])


@pytest.mark.parametrize("name", PARSERS)
def test_a_file_cut_at_any_byte_gives_no_wrong_number(files, name):
    whole = parse(name, files[name])
    for end in range(len(files[name].rstrip())):
        try:
            found = parse(name, files[name][:end])
        except StatsError:
            continue
        assert found.items() < whole.items()


JUNK = st.binary(max_size=8) | st.sampled_from(
    [b"\n", b" ", b"#", b",", b"_", b"nan", b"# ColHeaders ", b"\0"]
)


@settings(max_examples=400)
@given(st.sampled_from(list(PARSERS)), st.integers(0, 10_000), st.integers(0, 30), JUNK)
def test_damage_gives_an_error_or_spares_the_lines_that_it_missed(files, name, position, length, junk):
    data = files[name]
    start = position % len(data)
    try:
        found = parse(name, data[:start] + junk + data[start + length :])
    except StatsError:
        return
    touched = data[data.rfind(b"\n", 0, start) + 1 : start + length] + data[start + length :].split(b"\n")[0]
    whole = parse(name, data)
    for measure, value in found.items():
        assert value == whole[measure] or repr(whole[measure]).removesuffix(".0").encode() in touched


@given(st.sampled_from(list(PARSERS)), st.binary())
def test_noise_is_never_a_stats_file(name, data):
    with pytest.raises(StatsError):
        parse(name, b"# ColHeaders StructName ThickAvg Volume_mm3\n" + data)


def test_fastsurfers_release_is_no_version_of_freesurfer():
    assert [major_version(text) for text in ("FastSurfer 2.3.0", "FastSurfer", "7.4.1")] == ["", "", "7"]
