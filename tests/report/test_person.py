import re
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from nipype_orgp import fit_model, load_model, read_features
from nipype_orgp.demo import write_subject
from nipype_orgp.evaluation import parallel
from nipype_orgp.model import FLAGS, WITHHELD
from nipype_orgp.report.formatting import MINUS, centile, number
from nipype_orgp.report.person.page import round_together
from nipype_orgp.report.person.trajectory import Axis, Trajectory, Visit, latest
from nipype_orgp.steps import pages as page_writing
from nipype_orgp.steps.pages import page_names, scan_folders, write_contact_sheet
from nipype_orgp.steps.predict import predict_scans
from nipype_orgp.tables import write_table
from tests.cluster.phantom import head, write_images, write_samseg
from tests.report.studies import people, text_of

AT_70 = {"age": 70, "sex": "F"}


def column(path, table):
    """The exact and the printed numbers of one table."""
    rows = re.search(rf'id="{table}".*?</table>', path.read_text(encoding="utf-8"), re.DOTALL)[0]
    cells = re.findall(r'<data value="(.*?)">(.*?)</data>', rows)
    return [float(exact) for exact, _ in cells], [Decimal(shown.replace(MINUS, "-")) for _, shown in cells]


def test_contributions_and_the_constant_add_up_to_the_score(full, tmp_path):
    pages, predictions = full.pages(tmp_path, participant_id=list("abcdef"))
    for page, score in zip(pages, predictions["orchid"], strict=True):
        exact, shown = column(page, "sum")
        assert exact[-1] == score
        assert sum(exact[:-1]) == pytest.approx(score, abs=1e-12)
        assert sum(shown[:-1]) == shown[-1] == Decimal(f"{score:.3f}")
        others, printed = column(page, "others")
        assert len(others) + len(exact[:-3]) == len(full.model.features)
        assert sum(printed) == shown[-3]
        assert max(map(abs, others)) <= min(map(abs, exact[:-3]))


def test_a_page_shows_the_prediction_and_its_prior(full, tmp_path):
    (page,), predictions = full.pages(tmp_path, participant_id=["a"], flags=["asymmetry"])
    one, text = predictions.iloc[0], text_of(page)
    low, high = stats.norm.interval(0.95, one["orchid"], one["orchid_sd"])
    assert f"ORCHID score {number(one['orchid'])} 95% interval {number(low)} to {number(high)}" in text
    assert f"Most probable class {one['predicted']} " in text
    assert f"Plausible classes {one['class_low']}" in text
    for words in ("research use only", "equally common", "Simulated model", FLAGS["asymmetry"], "csf:tau"):
        assert words in text
    assert "Over time" not in text

    (page,), predictions = full.pages(tmp_path, participant_id=["a"], prevalence=[0.695, 0.2, 0.1, 0.005])
    assert "prevalence: CTL 69.5%, MCI-s 20%, MCI-c 10%, AD 0.5%." in text_of(page)
    assert "equally common" not in text_of(page)
    assert f'<data value="{predictions["p_AD"][0]}">' in page.read_text(encoding="utf-8")


def test_a_region_has_its_measurement_and_its_distance_from_controls(full, tmp_path):
    hippocampi = {"Hippocampus_volume": [0.0015, 0.0034], "entorhinal_thickness": [2.0, 4.1]}
    pages, _ = full.pages(tmp_path, participant_id=["a", "b"], icv=1.6e6, **hippocampi)
    small, large = map(text_of, pages)
    assert f"Hippocampus volume 2,400 mm³ smaller than over 99% of controls ({MINUS}" in small
    assert f"Entorhinal thickness 2.00 mm thinner than over 99% of controls ({MINUS}" in small
    assert re.search(r"Hippocampus volume 5,440 mm³ larger than .{3,8} of controls \(\+", large)
    assert "group CTL, matched for age and sex" in small and "volumes as log shares" in small
    rows = re.findall(r"than (\d+)% of controls \(.?(\d\.\d) SD", small)
    assert len(rows) > 30
    for share, distance in rows:
        assert float(share) == pytest.approx(100 * stats.norm.cdf(float(distance)), abs=2.6)


def test_a_withheld_class_leaves_the_score_alone(full, tmp_path):
    visits = {"participant_id": ["a"] * 2, "session_id": ["bl", "m12"], "years": [0, 1]}
    (page,), predictions = full.pages(tmp_path, age=25.0, **visits)
    text = text_of(page)
    assert f"ORCHID score {number(predictions['orchid'][1])} " in text
    assert WITHHELD["covariate-range"] in text and "Entorhinal thickness" in text
    assert not re.search(r"CTL|MCI|\bAD\b|robabilit|of controls|ontribution|\bnan\b", text)
    assert 'id="brain"' not in page.read_text(encoding="utf-8")


def test_scans_of_an_unseen_program_stay_out_of_the_trajectory(volumes, tmp_path):
    features, sheet = people(80, ("CTL", "AD"))
    features = features.filter(regex="Hippocampus|Amygdala").assign(program="SAMSEG")
    model = fit_model(features, sheet, features="available")
    visits = {"participant_id": ["a"] * 3, "session_id": ["bl", "m12", "m24"], "years": [0, 1, 2]}
    (page,), predictions = volumes.pages(
        tmp_path, model=model, program=["SynthSeg", "SAMSEG", "SAMSEG"], **visits
    )
    assert f"Over time: {number(predictions['orchid'].diff()[2], signed=True)} a year" in text_of(page)
    assert "another program than this scan: 1 other scan" in text_of(page)


def test_a_page_has_the_models_card_and_no_scores_of_a_tiny_class(volumes, tmp_path):
    quantiles = volumes.model.quantiles * [[1], [np.nan]]
    provenance = replace(volumes.model.provenance, card="From <one> site.\n\nWith thanks.")
    model = replace(volumes.model, quantiles=quantiles, provenance=provenance)
    (page,), _ = volumes.pages(tmp_path, model=model, participant_id=["a"])
    assert "About this model From <one> site. With thanks." in text_of(page)
    assert text_of(page).count("too few people") == 1
    assert "nan%" not in page.read_text(encoding="utf-8")


def test_warnings_appear_only_where_they_apply(odd, volumes, tmp_path):
    assert "found no signal" in text_of(odd.pages(tmp_path, participant_id=["a"])[0][0])
    assert not re.search("no signal|imulated", text_of(volumes.pages(tmp_path, participant_id=["a"])[0][0]))


def test_a_person_gets_one_page_with_the_slope_of_their_long_scans(volumes, tmp_path):
    pages, predictions = volumes.pages(
        tmp_path,
        participant_id=["a"] * 6 + ["b"],
        session_id=["m24", "bl", "m06"] * 2 + ["bl"],
        stream=["cross"] * 3 + ["long"] * 3 + ["cross"],
        years=[2, 0, 0.5] * 2 + [0],
    )
    assert (
        [page.name for page in pages]
        == sorted(path.name for path in tmp_path.iterdir())
        == ["a.html", "b.html"]
    )
    scores = predictions["orchid"]
    slope = re.search(r'id="slope" value="(.*?)"', pages[0].read_text(encoding="utf-8"))[1]
    assert float(slope) == pytest.approx(stats.linregress([2, 0, 0.5], scores[3:6]).slope)
    assert column(pages[0], "sum")[0][-1] == scores[0]


def test_longitudinal_folders_become_one_page(volumes, tmp_path):
    for session, hippocampus in (("m00", 0.0024), ("m06", 0.0023), ("m24", 0.0019)):
        scan = f"sub-1_ses-{session}"
        write_subject(tmp_path / "subjects" / scan)
        write_subject(tmp_path / "subjects" / f"{scan}.long.sub-1", {"Hippocampus_volume": hippocampus})
    write_subject(tmp_path / "subjects" / "sub-1")
    out = tmp_path / "scores.tsv"
    predict_scans(
        volumes.model.save(tmp_path / "model.json"), [tmp_path / "subjects"], out, report=tmp_path / "pages"
    )
    (page,) = (tmp_path / "pages").glob("sub*.html")
    slope = stats.linregress(
        [0, 0.5, 2], pd.read_csv(out, sep="\t").query("stream == 'long'")["orchid"]
    ).slope
    assert slope > 0.01
    assert f"Over time: {slope:+.2f} a year" in text_of(page)


@pytest.mark.parametrize("nprocs", [1, 2])
def test_pages_are_the_same_however_they_are_divided_and_nprocs_is_kept_to(nprocs, tmp_path, monkeypatch):
    scans = people(9)[0].assign(participant_id=list("abcabcdde"), session_id=list("111222121"))
    sources = [write_table(scans, tmp_path / "scans.tsv")]

    def written(folder):
        predict_scans("oasis1", sources, tmp_path / "p.tsv", report=folder, values=AT_70, nprocs=nprocs)
        return {page.name: page.read_bytes() for page in folder.glob("*.html")}

    together, workers_started, in_workers = written(tmp_path / "together"), [], parallel._in_workers

    def spy(work, tasks, workers):
        workers_started.append(workers)
        return in_workers(work, tasks, workers)

    monkeypatch.setattr(parallel, "_in_workers", spy)
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr(page_writing, "_SET_SIZE", 2)
    assert written(tmp_path / "divided") == together and len(together) == 6
    assert workers_started == ([] if nprocs == 1 else [2])


def test_a_contact_sheet_does_not_warn_of_features_that_nobody_asked_for(tmp_path, caplog):
    scan = tmp_path / "subjects/one"
    write_samseg(scan, write_subject(tmp_path / "simulated") / "stats/aseg.stats")
    write_images(tmp_path / "images", *head())
    for image in (tmp_path / "images/samseg").iterdir():
        image.rename(scan / image.name)
    assert write_contact_sheet(tmp_path / "sheet.html", scan_folders([scan]), tmp_path / "cache")
    assert caplog.text == ""
    read_features(scan, features="available")
    assert "features are not in the sources" in caplog.text


def scan(session, years, score, long=False):
    return Visit(0, session, years, long, score, 0.3, "CTL", [])


def test_the_slope_and_its_interval_are_least_squares():
    years, scores = [0, 0.5, 1.1, 3], [0.1, 0.5, 0.4, 1.3]
    found = Trajectory.of([scan("undated", nan, 9), *map(scan, "abcd", years, scores)])
    fit = stats.linregress(years, scores)
    assert (found.slope, found.intercept) == pytest.approx((fit.slope, fit.intercept))
    assert found.slope_interval == pytest.approx(stats.t.interval(0.95, 2, fit.slope, fit.stderr))
    assert len(found.visits) == 5


def test_streams_never_mix():
    cross, long = [scan("bl", 0, 0), scan("m12", 1, 1)], [scan("bl", 0, 5, True), scan("m24", 2, 9, True)]
    assert Trajectory.of(cross + long).slope == 2
    assert Trajectory.of(cross + long[1:]).slope == 1
    assert Trajectory.of(cross[:1] + long[1:]) is None
    assert latest(cross + long) == cross[1]
    assert latest(long) == long[1]


@pytest.mark.parametrize("years", [nan, 0])
def test_scans_without_distinct_times_get_an_order_but_no_slope(years):
    found = Trajectory.of([scan("ses-10", years, 1), scan("ses-2", years, 0)])
    assert found.slope is None
    assert [visit.session for _, visit in found.points] == ["ses-2", "ses-10"]


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=80))
def test_rounding_keeps_the_total_and_moves_no_value_by_more_than_a_digit(values):
    rounded = round_together(np.array(values), sum(values))
    assert sum(Decimal(f"{value:.3f}") for value in rounded) == Decimal(f"{sum(values):.3f}")
    assert np.abs(rounded - values).max() <= 0.001 + 1e-9


@given(
    st.sets(st.text("aA./\\~_ -é:", min_size=1, max_size=3) | st.text(min_size=1, max_size=300), max_size=30)
)
def test_file_names_are_safe_and_distinct_on_any_disk(ids):
    names = page_names(ids).values()
    assert len({name.casefold() for name in names}) == len(ids)
    assert all(re.fullmatch(r"\w[\w~-]{0,99}\.html", name, re.ASCII) for name in names)


def test_ordinary_ids_keep_their_names():
    names = page_names(["sub-007", "002_S_0295", "NUL", "Ab", "aB"])
    assert [names["sub-007"], names["002_S_0295"]] == ["sub-007.html", "002_S_0295.html"]
    assert all("~" in names[one] for one in ("NUL", "Ab", "aB"))


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=5))
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = Axis.around(*values)
    assert all(0 < axis.at(value) < 100 for value in values)
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7


def test_personal_pages_need_no_matplotlib(volumes, tmp_path):
    script = (
        "import sys; from nipype_orgp.steps.predict import predict_scans as run;"
        "run(sys.argv[1], [sys.argv[2]], sys.argv[3] + '/p.tsv', report=sys.argv[3]);"
        "print('matplotlib' in sys.modules)"
    )
    scans = tmp_path / "scans.tsv"
    scans.write_text("".join((volumes.folder / "features.tsv").read_text().splitlines(keepends=True)[:3]))
    command = [sys.executable, "-c", script, volumes.model.save(tmp_path / "model.json"), scans, tmp_path]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False\n"
    assert len(list(tmp_path.glob("sim*.html"))) == 2


def test_a_page_of_an_adapted_model_has_its_centile_and_says_whose_controls(volumes, tmp_path):
    features, sheet = people(30, ("CTL", "AD"), seed=4)
    controls = sheet.index[sheet["group"] == "CTL"][:12]
    model = load_model("oasis1").adapt(features.loc[controls], sheet.loc[controls].assign(site="Leeds"))
    (page,), predictions = volumes.pages(tmp_path, model=model, participant_id=["a"], site="Leeds")
    text = text_of(page)
    assert re.search(r"adapted to the scanner Leeds .* with 12 simulated people", text)
    assert (
        f"Centile {centile(predictions['centile'][0])} among healthy people of the same age and sex" in text
    )
    assert "Controls are the model's healthy reference" in text
    assert re.search(r"Scored with age [\d.]+, sex [FM]\b", text)
    assert [centile(value) for value in (0.2, 50.4, 99.7)] == ["<1", "50", ">99"]
