"""Head size, other units, other programs, adaptation and the shipped model."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from models import oasis1, training
from nipype_orgp import InputError, fit_model, load_model
from nipype_orgp.demo import simulate_people
from nipype_orgp.model import model_text
from tests.cli.support import read, refuse, succeed

FEATURES, SHEET = simulate_people(400)
NEW, NEW_SHEET = simulate_people(400, seed=1)
VOLUMES = list(FEATURES.filter(like="_volume"))
CONTROLS = NEW_SHEET["group"] == "CTL"
#: Another program's way with the structures that matter most.
BIAS = pd.Series(
    {
        "Hippocampus_volume": 1.25,
        "Amygdala_volume": 1.2,
        "Lateral-Ventricle_volume": 1.5,
        "Pallidum_volume": 0.7,
        "Putamen_volume": 1.2,
        "Thalamus_volume": 0.8,
    }
).reindex(VOLUMES, fill_value=1)


@pytest.fixture(scope="module")
def model():
    return fit_model(
        FEATURES[VOLUMES].assign(icv=1.5e6, freesurfer_version="7.4.1"), SHEET, covariates=["age"]
    )


@given(st.floats(0.005, 200))
def test_a_wrong_icv_changes_no_score(model, factor):
    right = NEW[VOLUMES][:5].assign(icv=1.5e6)
    wrong = (right / factor).assign(icv=1.5e6 * factor)
    found = model.predict(wrong, NEW_SHEET)
    assert found["orchid"].tolist() == pytest.approx(model.predict(right, NEW_SHEET)["orchid"].tolist())
    assert found["flags"].str.contains("impossible-icv").all() == (not 1 / 3 <= factor <= 2)


def test_volumes_in_mm3_need_no_icv(model):
    whole = (NEW[VOLUMES] * 1.5e6).add_suffix("_mm3")
    assert model.predict(whole, NEW_SHEET)["orchid"].tolist() == pytest.approx(
        model.predict(NEW, NEW_SHEET)["orchid"].tolist()
    )
    with pytest.raises(InputError, match="need the intracranial volume"):
        fit_model(FEATURES, SHEET, head_size="icv", features="volumes").predict(whole)
    with pytest.raises(InputError, match="need the intracranial volume"):
        fit_model(whole[["Hippocampus_volume_mm3", "Amygdala_volume_mm3"]], NEW_SHEET)


def test_contributions_of_shares_add_up_to_the_score(model):
    parts, constant = model.contributions(NEW, NEW_SHEET)
    assert (parts.sum(axis=1) + constant).tolist() == pytest.approx(
        model.predict(NEW, NEW_SHEET)["orchid"].tolist()
    )


def test_the_pattern_is_of_volumes_over_sound_icvs_and_not_of_shares():
    scans = FEATURES[VOLUMES].assign(icv=1.5e6)
    scans.iloc[:40] *= [*[2] * len(VOLUMES), 0.5]
    model = fit_model(scans, SHEET)
    sound = scans[model.predict(scans)["flags"].str.contains("icv").to_numpy() == 0][VOLUMES]
    slopes = np.polyfit(model.predict(sound)["orchid"], (sound - sound.mean()) / sound.std(ddof=0), 1)[0]
    assert (model.pattern_of, model.pattern.tolist()) == ("icv", pytest.approx(slopes))
    assert fit_model((FEATURES[VOLUMES] * 1.5e6).add_suffix("_mm3"), SHEET).pattern_of == "mm3"


def test_separate_sides_share_a_weight_unless_they_differ():
    rng = np.random.default_rng(1)
    names = list(FEATURES.filter(like="thickness"))
    tilt = rng.normal(0, 0.05, (400, len(names)))
    sides = pd.concat(
        [(FEATURES[names] + tilt).add_prefix("lh_"), (FEATURES[names] - tilt).add_prefix("rh_")], axis=1
    )
    left, right = fit_model(sides, SHEET).weights()["weight"].to_numpy().reshape(2, -1)
    assert np.corrcoef(left, right)[0, 1] > 0.95
    sides["lh_insula_thickness"] -= 0.3 * (SHEET["group"] == "AD")
    weights = fit_model(sides, SHEET).weights().set_index("feature")["weight"]
    assert weights["lh_insula_thickness"] < -0.2 < 0.1 < weights["rh_insula_thickness"]


def test_another_program_gets_a_score_and_no_class_until_the_model_is_adapted(model, caplog):
    theirs = (NEW[VOLUMES] * BIAS).assign(freesurfer_version="5.3")
    before = model.predict(theirs, NEW_SHEET)
    assert before.filter(regex="predicted|class_|^p_").isna().all().all() and before["orchid"].notna().all()
    assert "orgp adapt" in caplog.text

    adapted = model.adapt(theirs[CONTROLS][:40], NEW_SHEET, site="none")
    after, truth = adapted.predict(theirs, NEW_SHEET), model.predict(NEW, NEW_SHEET)
    assert abs((before["orchid"] - truth["orchid"]).mean()) > 0.8
    assert abs((after["orchid"] - truth["orchid"]).mean()) < 0.25
    assert after["predicted"].notna().all()
    # The program that it was trained on stays as it was.
    ours = NEW[VOLUMES].assign(freesurfer_version="7")
    assert adapted.predict(ours, NEW_SHEET)["orchid"].tolist() == pytest.approx(truth["orchid"].tolist())
    assert abs(adapted.deviations(theirs, NEW_SHEET)[CONTROLS].mean()).max() < 0.5


def test_an_unknown_program_is_noted_and_a_shifted_batch_is_named(model, caplog):
    assert model.predict(NEW[NEW_SHEET["group"] == "AD"], NEW_SHEET)["predicted"].notna().all()
    assert "which program" in caplog.text and "As a whole" not in caplog.text
    model.predict(NEW[VOLUMES][:20] * BIAS, NEW_SHEET)
    assert "As a whole" in caplog.text and "Pallidum" in caplog.text


def test_a_covariate_far_outside_the_training_range_withholds_that_class_alone(model):
    sheet = NEW_SHEET[:3].assign(age=[75, 25, 8])
    assert model.predict(NEW[:3], sheet)["predicted"].isna().tolist() == [False, True, True]
    with pytest.raises(InputError, match="age is far outside"):
        model.adapt(NEW[CONTROLS], NEW_SHEET.assign(age=25))


def test_a_model_can_be_adapted_from_patients_if_it_is_told_so(model):
    theirs, patients = NEW[VOLUMES] * BIAS, NEW_SHEET["group"] == "AD"
    scores = model.adapt(theirs[patients], NEW_SHEET, reference="ad", site="none").predict(theirs, NEW_SHEET)[
        "orchid"
    ]
    assert (scores - model.predict(NEW, NEW_SHEET)["orchid"]).mean() == pytest.approx(0, abs=0.3)


def test_a_format_1_model_without_sites_can_be_adapted():
    folder = Path(__file__).with_name("stored") / "format-1-wide"
    old = load_model(folder / "model.json")
    rng = np.random.default_rng(0)
    controls = pd.DataFrame(
        rng.normal(old.pipeline.controls.mean, old.pipeline.controls.sd, (200, len(old.features))),
        columns=old.features,
    )
    shifted = controls + 2 * old.pipeline.controls.sd * np.sign(old.weights()["weight"].to_numpy())
    scores = old.adapt(shifted).predict(shifted)["orchid"]
    assert scores.mean() == pytest.approx(old.reference.iloc[:, 0].mean(), abs=0.2)


@pytest.mark.parametrize("factor", [1e-3, 0.1, 18, 1e3])
@pytest.mark.parametrize("centre", [0, 900])
def test_a_column_in_another_unit_is_refused_in_either_direction(factor, centre):
    rng = np.random.default_rng(0)
    csf, new = (one[[]].assign(tau=rng.normal(centre, 200, 400)) for one in (FEATURES, NEW))
    model = fit_model(FEATURES, SHEET, extra={"csf": csf})
    assert len(model.predict(NEW, extra={"csf": new})) == 400
    if centre or not 0.01 < factor < 100:
        with pytest.raises(InputError, match=r"400 of 400 .*\n.*its csf:tau is .* that unit"):
            model.predict(NEW, extra={"csf": new * factor})
    if centre and not 0.01 < factor < 100:
        with pytest.raises(InputError, match="that unit"):
            model.predict(NEW[:1], extra={"csf": new * factor})


def test_prevalence_is_matched_by_class(model):
    shares = {"AD": 0.1, "ctl": 0.5, "MCI-c": 0.1, "MCI-s": 0.3}
    expected = model.predict(NEW, NEW_SHEET, prevalence=[0.5, 0.3, 0.1, 0.1])
    for given_as in (shares, pd.Series(shares)):
        assert model.predict(NEW, NEW_SHEET, prevalence=given_as).equals(expected)
    with pytest.raises(InputError, match="for each of CTL"):
        model.predict(NEW, NEW_SHEET, prevalence={"CTL": 0.5, "AD": 0.5})


def test_an_order_that_the_data_contradict_is_reported(caplog):
    fit_model(FEATURES, SHEET)
    assert "contradict" not in caplog.text
    fit_model(FEATURES, SHEET, order=["CTL", "AD", "MCI-s", "MCI-c"])
    assert "contradict the order" in caplog.text


def test_the_shipped_model_is_used_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NEW[VOLUMES].assign(freesurfer_version="7").to_csv("scans.csv")
    NEW_SHEET.to_csv("people.csv")
    given = ("oasis1", "scans.csv", "--participants", "people.csv")
    succeed("predict", *given, "-o", "scores.tsv")
    by_group = read("scores.tsv")["orchid"].groupby(NEW_SHEET["group"].to_numpy()).mean()
    assert by_group["AD"] > by_group["CTL"] + 0.5
    succeed("adapt", *given, "--site", "none", "-o", "ours.json")
    assert load_model("ours.json").provenance["adapted_sites"] == {"FreeSurfer 6 and 7": CONTROLS.sum()}


@pytest.mark.slow
def test_the_script_builds_the_shipped_model_and_its_card(real_data):
    built, tables = oasis1.build(real_data)
    shipped = load_model("oasis1")
    for program in shipped.provenance.programs.names:
        scans = NEW[VOLUMES][:20].assign(program=program)
        pd.testing.assert_frame_equal(
            built.predict(scans, NEW_SHEET), shipped.predict(scans, NEW_SHEET), atol=1e-3
        )
    assert built.provenance.card == shipped.provenance.card
    page = (oasis1.ROOT / "docs/oasis1.md").read_text(encoding="utf-8")
    assert oasis1.with_tables(page, tables) == page


def test_the_shipped_model_gives_its_credits_and_names_nobody():
    text = model_text(load_model("oasis1"))
    assert "P50 AG05681" in text and "GR/S21533/02" in text and "CC BY-SA 3.0" in text
    assert not re.search(r"OAS\d|IXI\d|ds\d{6}x", text)


def test_a_fold_of_the_shipped_model_knows_nothing_of_the_people_held_out(real_data):
    staged, healthy = oasis1.read_cohorts(real_data)
    model = training.train(staged[20:], healthy[healthy["site"] != "HH"])
    learned_from = {one.program: one.learned_from for one in model.scanners.calibrations}
    n_controls = (healthy["site"] == training.HOME_SITE).sum() + (staged["group"][20:] == "CDR 0").sum()
    assert learned_from[training.HOME].startswith(f"{n_controls} ")
    assert "2 datasets" in learned_from["SynthSeg"] and "SAMSEG" not in learned_from


def test_a_newcomers_slips_are_named(tmp_path):
    (tmp_path / "t1.nii.gz").write_bytes(b"\x1f\x8b")
    assert "orgp segment" in refuse("predict", "oasis1", tmp_path / "t1.nii.gz", "-o", tmp_path / "p.tsv")
    assert "Did you mean 'oasis1'" in refuse("predict", "oasis", tmp_path, "-o", tmp_path / "p.tsv")
    with pytest.raises(InputError) as error:
        load_model("oasis1").predict(NEW, NEW_SHEET[:10])
    assert str(error.value).count("has no row") == 1 and all(
        name in str(error.value) for name in NEW.index[10:]
    )


def test_adapting_to_a_site_that_the_model_knows_is_refused():
    with pytest.raises(InputError, match=r"the model knows: A, B\. Give a new scanner"):
        fit_model(FEATURES, SHEET, site="cohort").adapt(NEW[CONTROLS], NEW_SHEET)
