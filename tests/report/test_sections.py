"""The sections that only some studies have, the summary for sharing, and the held-out pages."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from jinja2 import ChoiceLoader, DictLoader

from nipype_orgp import load_model
from nipype_orgp.demo import simulate_study, write_subject
from nipype_orgp.evaluation import all_analyses, p_value
from nipype_orgp.freesurfer import SIMULATED_NOTICE
from nipype_orgp.options import Evaluation, Study
from nipype_orgp.report import evaluation_figures
from nipype_orgp.report.formatting import chance, number
from nipype_orgp.report.rendering import environment
from nipype_orgp.report.study import page as study_page
from nipype_orgp.steps.adapt import adapt_model
from nipype_orgp.steps.evaluate import evaluate_study
from nipype_orgp.steps.fit import fit_study
from nipype_orgp.steps.pages import page_names
from nipype_orgp.steps.predict import predict_scans
from nipype_orgp.tables import write_table
from tests.report.studies import Run, draw_previews, people, text_of

TITLES = ("Time to conversion", "Added value", "Subgroups", "Repeated scans")


def predictions(run, name="predictions.tsv"):
    return pd.read_csv(run.folder / name, sep="\t")


def test_a_section_appears_only_when_the_study_has_what_it_needs(followed, volumes):
    for title in TITLES:
        assert f"<h2>{title}</h2>" in (followed.folder / "report.html").read_text(encoding="utf-8")
        assert title not in text_of(volumes.folder / "report.html")
    assert not re.search("censoring|subgroups|fewer blocks|We kept", text_of(volumes.folder / "report.html"))


def test_the_sections_equal_the_metrics(followed):
    page, metrics = text_of(followed.folder / "report.html"), followed.metrics
    found = metrics["conversion"]
    first, _, last = found["horizons"]
    assert f"Of {found['n']} people at risk, {found['events']} converted" in page
    assert f"Concordance {found['c_index']:.2f} {found['c_index_ci'][0]:.2f} to" in page
    assert f"per SD of the score {found['hazard_ratio']:.2f}" in page
    assert f"12 months {first['events']} {first['followed']} {first['auc']:.2f}" in page
    assert f"{first['calibration']['predicted']:.1%} {first['calibration']['brier']:.3f}" in page
    assert last["withheld"] in page and "Death counts as censoring" in page
    alone = metrics["added_value"]["mri_alone"]
    assert f"{alone['title']} {alone['ordinal']['balanced_accuracy']:.1%}" in page
    assert number(alone["difference"]["contrasts"]["all"]["auc"], 3, signed=True) in page
    for name, mark in (("some", " *"), ("many", "")):
        one = metrics["subgroups"]["centre"][name]
        assert f"{name}{mark} {one['n']} {one['contrasts']['all']['balanced_accuracy']:.1%}" in page
    group = metrics["trajectories"]["groups"]["AD"]
    assert f"AD {group['n']} 2.0 {number(group['start'])} {number(group['slope'], 3, signed=True)}" in page
    region = metrics["regions"]["features"]["Hippocampus_volume"]
    low, high = (number(region[f"pattern_{end}"], 3, signed=True) for end in ("low", "high"))
    assert f"{low} to {high} {p_value(region['pattern_p'])}" in page.partition("as a table")[2]
    methods = page.partition("Click the paragraph")[2]
    assert all(metrics[key]["method"] in methods for key in ("conversion", "trajectories", "regions"))
    assert "We kept 94 people without csf" in methods


def test_the_cut_offs_equal_the_metrics_and_the_summary_singles_out_nobody(followed):
    found = followed.metrics["cutoffs"]
    report, summary = (
        text_of(followed.folder / name).partition("Score from")[2].partition("Ranges are")[0]
        for name in ("report.html", "summary.html")
    )
    counts = followed.metrics["counts"]
    for row in found["rows"]:
        start = f" {number(row['score'])} {row['sensitivity']:.1%} "
        assert start in report and f" {row['at_risk']['horizons'][0]['converted']:.1%} " in report
        missed = round((1 - row["sensitivity"]) * (counts["MCI-c"] + counts["AD"]))
        assert start not in summary or not 0 < missed < 5
    assert 0 < summary.count("%") < report.count("%")


def test_a_saved_model_tested_on_two_of_its_classes_says_what_it_assumes(tmp_path):
    features, sheet = people(80, ("0", "1"))
    sources = [write_table(features.reset_index(), tmp_path / "features.tsv")]
    study = Study(participants=write_table(sheet.reset_index(), tmp_path / "sheet.tsv"))
    evaluate_study(sources, study, tmp_path, Evaluation(nprocs=1), model_file="oasis1")
    draw_previews(tmp_path)
    Run(tmp_path, study).report(pages=True)
    for name in ("report.html", "summary.html"):
        page = text_of(tmp_path / name)
        first_screen, methods = page.partition("Contrast People")[0], page.partition("Click the paragraph")[2]
        assert "test of a saved model on 80" in first_screen
        assert "assumes that none of these people was used to train the model or to adapt it" in first_screen
        assert "trained earlier on 188 people" in methods and "Data were provided by OASIS-1" in methods
        assert "Demographics" in page and "largest differences at later stages" in page
        assert not re.search(
            r"-fold|simpler models|had not seen them|Related to the class|\b(None|nan)\b", page
        )
    assert "assumes that the model was not trained on or adapted to" in text_of(
        tmp_path / "pages/sim-0001.html"
    )


def test_the_figures_draw_the_metrics(followed):
    metrics = followed.metrics
    kinds = {"survival", "risk_calibration", "added_value", "subgroups", "trajectories"}
    figures = evaluation_figures(metrics, predictions(followed, "all_predictions.tsv"), kinds=kinds)
    assert figures.keys() == kinds
    thirds, (curves, table) = metrics["conversion"]["kaplan_meier"]["thirds"], figures["survival"].axes
    assert [int(text.get_text()) for text in table.texts] == [n for one in thirds for n in one["at_risk"]]
    assert [line.get_ydata()[-1] for line in curves.lines] == [100 * one["survival"][-1] for one in thirds]
    marks = {line.get_xdata()[0]: line.get_mfc() for line in figures["subgroups"].axes[1].lines}
    for name, hollow in (("some", True), ("many", False)):
        assert (marks[metrics["subgroups"]["centre"][name]["contrasts"]["all"]["auc"]] == "white") is hollow


def test_a_simulated_scan_is_called_so_under_a_real_model(tmp_path, caplog):
    simulate_study(study := tmp_path / "study", scale=0.03)
    scan, sheet = min((study / "subjects").iterdir()), study / "participants.tsv"
    predict_scans("oasis1", [scan], tmp_path / "scores.tsv", participants=sheet, report=tmp_path / "pages")
    assert "Simulated data." in text_of(tmp_path / f"pages/{scan.name}.html") and "simulated" in caplog.text


@pytest.mark.parametrize("marked_by", ["the sheet", "the stats files", "nothing"])
def test_fitting_and_adapting_say_that_their_people_are_simulated(marked_by, tmp_path, caplog):
    caplog.set_level("INFO", "nipype_orgp")
    simulate_study(study := tmp_path / "study", scale=0.1)
    scans, sheet = [study / "subjects"], study / "participants.tsv"
    if marked_by != "the sheet":
        pd.read_table(sheet, dtype=str).drop(columns="simulated").to_csv(sheet, sep="\t", index=False)
    if marked_by != "the stats files":
        for stats in study.rglob("*.stats"):
            stats.write_text(stats.read_text().replace(SIMULATED_NOTICE, ""))
    is_marked = marked_by != "nothing"

    fit_study(scans, Study(participants=sheet), tmp_path / "model.json")
    assert ("These data are simulated" in caplog.text) == is_marked
    assert load_model(tmp_path / "model.json").simulated == is_marked

    adapted = adapt_model("oasis1", scans, tmp_path / "adapted.json", participants=sheet)
    assert ("These controls are marked as simulated" in caplog.text) == is_marked
    assert ("simulated people" in load_model(adapted).scanners.adaptations[0].learned_from) == is_marked


@pytest.mark.parametrize("has_notice", [True, False])
def test_a_scans_own_files_tell_that_it_is_simulated(has_notice, tmp_path, caplog):
    scan = write_subject(tmp_path / "one")
    if not has_notice:
        stats = scan / "stats/aseg.stats"
        stats.write_text(stats.read_text().replace(SIMULATED_NOTICE, ""))
    predict_scans(
        "oasis1", [scan], tmp_path / "p.tsv", values={"age": 70, "sex": "F"}, report=tmp_path / "out"
    )
    for page in ("one.html", "index.html"):
        assert ("Simulated data" in text_of(tmp_path / "out" / page)) == has_notice
    assert ("marked as simulated" in caplog.text) == has_notice


def test_every_page_gives_its_persons_held_out_result(followed):
    rows, folder = predictions(followed), followed.folder / "pages"
    assert {path.stem for path in folder.iterdir()} == {"index", *rows["participant_id"]}
    for row in rows[:40].itertuples():
        page = text_of(folder / f"{row.participant_id}.html")
        assert f"ORCHID score {number(row.orchid)} 95%" in page
        assert f"Most probable class {row.predicted} " in page
        assert f"by 12 months {chance(row.risk_12m)} " in page and "by 36 months withheld" in page
        assert f"trained without this person, whose group in the study is {row.label}." in page
        assert ("Not measured: csf" in page) == ("missing-block" in str(row.flags))


def test_pages_cover_the_test_and_the_training_cohort(full, tmp_path):
    rows = predictions(full, "all_predictions.tsv").query("design != 'pooled'")
    folder = full.report(tmp_path / "report.html", pages=True).with_name("pages")
    assert {path.stem for path in folder.iterdir()} == {"index", *rows["participant_id"]}
    for row in rows.groupby("design").head(3).itertuples():
        assert f"ORCHID score {number(row.orchid)} 95%" in text_of(folder / f"{row.participant_id}.html")


def test_pages_come_from_the_saved_folds_and_nothing_is_refitted(followed, tmp_path):
    results = followed.results
    other_folds = replace(results, evaluation=replace(results.evaluation, seed=5, folds=4))
    followed.report(tmp_path / "report.html", other_folds, pages=True)
    for page in (followed.folder / "pages").iterdir():
        assert (tmp_path / "pages" / page.name).read_bytes() == page.read_bytes()


def test_a_new_analysis_needs_only_a_template_and_stays_out_of_the_summary(volumes, tmp_path, monkeypatch):
    analysis = replace(all_analyses()[0], key="novel", title="Novelty")
    monkeypatch.setattr(study_page, "all_analyses", lambda: (*all_analyses(), analysis))
    template = DictLoader({"analyses/novel.html": "Screen in above {{ section.parts[0].found.score }}."})
    monkeypatch.setattr(environment(), "loader", ChoiceLoader([environment().loader, template]))
    metrics = volumes.results.typed_metrics
    main = replace(metrics.main, analyses=metrics.main.analyses | {"novel": {"score": 1.25}})
    metrics = replace(metrics, validations={metrics.main_name: main})
    report = volumes.report(tmp_path / "report.html", replace(volumes.results, typed_metrics=metrics))
    assert "Novelty Screen in above 1.25. Comparison with simpler models" in text_of(report)
    assert "Novelty" not in text_of(tmp_path / "summary.html")


def test_a_page_from_predict_says_what_it_assumes(followed, tmp_path):
    page = text_of(followed.pages(tmp_path, participant_id=["p"], prevalence=[70, 20, 5, 5])[0][0])
    assert "assumes that the model was not trained on this person" in page
    assert "together at least 90% probable" in page and "AD: Alzheimer's disease" in page


def test_nobody_takes_the_name_of_the_index():
    assert all("~" in name for name in page_names(["Index", "segmentations"]).values())
