"""Change in one person: scan-to-scan error, and the intervals from two scans."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nipype_orgp import evaluate_model, fit_model, load_model
from nipype_orgp.cohort import read_sheets
from nipype_orgp.demo import simulate_people
from nipype_orgp.model import model_text
from nipype_orgp.model.change import MIN_RESCANNED
from nipype_orgp.options import Prediction

COLUMNS = ["change", "change_low", "change_high"]
HIPPOCAMPUS = "Hippocampus_volume"
OASIS1 = load_model("oasis1")


def study(n, seed, years=(0, 2), noise=0.02):
    """Return the scans and the sheet of stable people, in whom the hippocampus loses 2% a year with age."""
    features, sheet = simulate_people(n, seed)
    features[HIPPOCAMPUS] *= np.exp(-0.02 * (sheet["age"] - 75))
    rng, visits = np.random.default_rng([seed, 1]), []
    for year in years:
        scan = features * np.exp(rng.normal(0, noise, features.shape))
        scan[HIPPOCAMPUS] *= np.exp(-0.02 * year)
        visits.append(scan.assign(session_id=f"m{12 * year:02d}"))
    return pd.concat(visits).reset_index(), sheet


def scored(model, scans, sheet):
    return model.join_and_score(model.read(scans), read_sheets(Prediction(participants=sheet)))


def one_person(**columns):
    """Return two scans of one person, a year apart, whose volumes are the same, and the sheet."""
    features, _ = simulate_people(10)
    scans = features.filter(like="_volume").iloc[[0, 0]].reset_index()
    scans = scans.assign(session_id=["m00", "m12"], program="FreeSurfer 6 and 7")
    return scans, scans[["participant_id", "session_id"]].assign(age=[70, 71], sex="F").assign(**columns)


@pytest.mark.parametrize(("covariates", "years"), [([], 2), ([], 8), (["age"], 2)])
@pytest.mark.slow
def test_5_percent_of_stable_peoples_intervals_exclude_0(covariates, years):
    scores, regions = [], []
    for seed in range(12):
        model = fit_model(*study(200, seed), covariates=covariates)
        new = scored(model, *study(200, 100 + seed, (0, years)))
        table = new.table().dropna(subset="change")
        scores += [*(table["change_low"] * table["change_high"] > 0)]
        regions += [new.change(row).regions[:, 1:].prod(axis=1) > 0 for row in table.index]
    assert len(scores) > 2300
    assert 0.035 < np.mean(scores) < 0.07
    assert 0.04 < np.mean(regions) < 0.06
    assert np.mean(regions, axis=0)[model.features.index(HIPPOCAMPUS)] < 0.08


def test_a_loss_shows_in_its_region_when_it_hardly_moves_the_score():
    model = fit_model(*study(300, 0, noise=0.01))
    scans, sheet = study(10, 1, noise=0)
    scans.loc[scans["session_id"] == "m24", ["Amygdala_volume", "precuneus_thickness"]] *= 0.95
    new = scored(model, scans, sheet)
    change = new.change(int(np.flatnonzero(new.pairs.first >= 0)[0]))
    regions = pd.DataFrame(change.regions, model.features, COLUMNS)
    shrunk = regions[regions["change_high"] < 0]
    assert set(shrunk.index) == {"Amygdala_volume", "precuneus_thickness"}
    np.testing.assert_allclose(shrunk["change"], -5, atol=0.5)
    assert abs(regions["change"][HIPPOCAMPUS]) < 0.5  # it lost 4%, as healthy people do


def test_the_change_is_the_difference_of_the_scores_if_age_is_a_covariate():
    scans, sheet = one_person()
    scans.loc[1, HIPPOCAMPUS] *= 0.7
    table = OASIS1.predict(scans[::-1], sheet).sort_values("session_id")
    difference, limit = table["orchid"].diff().iloc[1], OASIS1.retest.limits[0]
    assert table[COLUMNS].iloc[0].isna().all() and difference > 0
    np.testing.assert_allclose(table[COLUMNS].iloc[1], [difference, difference - limit, difference + limit])
    assert "change" not in OASIS1.predict(scans[:1], sheet)


def test_the_first_scan_is_the_earliest_and_not_the_first_by_name():
    scans, sheet = (table.assign(session_id=["a", "b"]) for table in one_person())
    table = OASIS1.predict(scans, sheet.assign(age=[71, 70])).set_index("session_id")
    assert table["change"].notna().to_dict() == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("of_scans", "of_sheet", "reason"),
    [
        ({}, {"scanner": ["Trio", "Prisma"]}, "scanner differs"),
        ({"Scanner": ["Trio", "Prisma"]}, {}, "scanner differs"),
        ({}, {"SITE": [1, 2]}, "site differs"),
        ({}, {"field_strength": [1.5, 3]}, "field strength differs"),
        ({"field_strength": [1.5, 3]}, {}, "field strength differs"),
        ({"program": ["FreeSurfer 6 and 7", "SynthSeg"]}, {}, "program differs"),
        ({"freesurfer_version": ["6.0.0", "7.4.1"]}, {}, "version of FreeSurfer differs"),
        ({}, {"age": [16, 19]}, "class of one of the scans is withheld"),
    ],
)
def test_other_equipment_withholds_the_change(of_scans, of_sheet, reason, caplog):
    scans, sheet = one_person(**of_sheet)
    assert OASIS1.predict(scans.assign(**of_scans), sheet)[COLUMNS].isna().all(axis=None)
    assert reason in caplog.text
    change = scored(OASIS1, scans.assign(**of_scans), sheet).change(1)
    assert np.isnan(change.regions).all() and reason in change.note


@pytest.mark.parametrize("scanner", [["Trio", "trio"], ["Trio", ""]])
def test_a_scanner_that_is_respelled_or_named_once_is_the_same(scanner):
    change = scored(OASIS1, *one_person(scanner=scanner)).change(1)
    assert np.isfinite(change.score).all() and not change.note


def test_scans_that_lie_on_a_line_keep_the_scan_to_scan_error_in_their_slope():
    scans, _ = one_person()
    same_thrice = scans.iloc[[0, 0, 0]].assign(session_id=["m00", "m12", "m24"])
    last = OASIS1.predict(same_thrice, values={"age": 70, "sex": "F"}).iloc[-1]
    # The slope of three evenly spaced scans is the change from the first to the last, over its 2 years.
    assert last["slope_high"] == pytest.approx(last["change_high"] / 2) and last["slope_high"] > 0.3
    assert last["slope_low"] == pytest.approx(last["change_low"] / 2)


def test_an_unknown_time_is_said(caplog):
    scans, _ = one_person()
    table = OASIS1.predict(scans.assign(session_id=["ses-1", "ses-2"]), values={"age": 70, "sex": "F"})
    assert table["change"][1] == 0 and "taken not to have aged" in caplog.text


def test_the_two_streams_are_never_compared():
    scans, sheet = one_person()
    both = pd.concat([scans.assign(stream="cross"), scans.assign(stream="long")], ignore_index=True)
    for rows, stream in (([0, 1, 2, 3], "long"), ([0, 1, 3], "cross")):
        table = OASIS1.predict(both.iloc[rows], sheet).dropna(subset="change")
        assert table[["session_id", "stream"]].to_numpy().tolist() == [["m12", stream]]


def test_the_error_needs_enough_controls_however_often_they_or_patients_were_scanned():
    scans, sheet = study(200, 0, (0, 1, 2))
    controls = sheet.index[sheet["group"] == "CTL"]
    for n in (MIN_RESCANNED - 1, MIN_RESCANNED):
        kept = scans[(scans["session_id"] == "m00") | ~scans["participant_id"].isin(controls[n:])]
        model = fit_model(kept, sheet)
        table = model.predict(scans, sheet)
        assert ("change" in table) == (model.retest is not None) == (n == MIN_RESCANNED)
        assert table["slope_low"].notna().all()
    assert model.retest.learned_from == f"{MIN_RESCANNED} people of class CTL"


def test_controls_who_changed_scanner_are_not_learned_from():
    scans, sheet = study(200, 0)
    visits = scans[["participant_id", "session_id"]].join(sheet[["group"]], on="participant_id")
    moved = visits["participant_id"].isin(sheet.index[sheet["group"] == "CTL"][25:])
    visits["scanner"] = np.where(moved & (visits["session_id"] == "m24"), "new", "old")
    assert fit_model(scans, visits).retest.n == 25


def test_a_fold_learns_nothing_from_the_later_scans_of_those_it_holds_out():
    scans, sheet = study(150, 0)
    person = sheet.index[sheet["group"] == "CTL"][0]
    changed = scans.copy()
    changed.loc[(scans["participant_id"] == person) & (scans["session_id"] == "m24"), HIPPOCAMPUS] *= 0.9
    results = [evaluate_model(one, sheet, folds=3) for one in (scans, changed)]
    for (model, people), (other, _) in zip(*(one.held_out() for one in results), strict=True):
        is_held_out = person in people.table["participant_id"].tolist()
        assert np.array_equal(model.retest.sd, other.retest.sd) == is_held_out


def test_the_error_is_saved_and_survives_adapting(tmp_path):
    scans, sheet = study(150, 0)
    model = fit_model(scans, sheet)
    loaded = load_model(model.save(tmp_path / "model.json"))
    pd.testing.assert_frame_equal(loaded.predict(scans, sheet), model.predict(scans, sheet), check_exact=True)
    adapted = loaded.adapt(scans[:20], sheet, site="none")
    assert json.loads(model_text(adapted))["retest"] == json.loads(model_text(model))["retest"]


def test_an_older_file_gives_no_change():
    old = load_model(Path(__file__).with_name("stored") / "format-2-oasis1/model.json")
    table = old.predict(*one_person())
    assert "change" not in table and table["slope"].notna().all()


def test_a_sheet_that_is_not_needed_stops_nothing():
    scans, sheet = study(60, 0)
    model = fit_model(scans, sheet)
    assert model.predict(scans, sheet.rename(index="other-{}".format))["slope"].notna().all()
