import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from nipype_orgp import InputError, __version__, fit_model
from nipype_orgp.errors import Exclusion
from nipype_orgp.interfaces import StudyReport
from nipype_orgp.model import FLAGS
from nipype_orgp.options import PAPER_CLASSES, Evaluation
from nipype_orgp.output import staged
from nipype_orgp.report.formatting import class_changes
from nipype_orgp.report.study.methods import REFERENCES, write_methods
from nipype_orgp.report.study.people import left_out
from nipype_orgp.steps.maps import export_maps
from tests.report.studies import LONG_NAMES, ODD_NAMES, Run, people, text_of


def text(run):
    return text_of(run.folder / "report.html")


def test_the_result_comes_first_and_equals_the_metrics(full):
    page, metrics = text(full), full.metrics
    main = metrics["contrasts"]["all"]
    low, high = main["auc_ci"]
    opening = page[: page.index("Contrast People")]
    assert f"independent test on {metrics['n']} simulated people" in opening
    assert f"AUC of {main['auc']:.2f} (95% CI {low:.2f} to {high:.2f})" in opening
    assert "p = 0.050 19 permutations" in opening
    assert len(metrics["designs"]) == 3
    for result in metrics["designs"].values():
        rows = page[page.index(result["title"]) :]
        for one in result["contrasts"].values():
            low, high = (100 * end for end in one["balanced_accuracy_ci"])
            assert f"{one['title']} {one['n']} {one['balanced_accuracy']:.1%} {low:.1f} to {high:.1f}" in rows


def test_tests_coverage_and_shares_equal_their_sources(full):
    page, metrics = text(full), full.metrics
    group = metrics["designs"]["cross_validation"]["groups"]["unstable"]
    assert f"unstable (n = {group['n']}) {group['tests']['CTL']['ks']:.2f} p" in page
    for name, one in metrics["ranges"]["classes"].items():
        assert f"{name} {one['coverage']:.1%}" in page
    for block in full.model.block_shares().itertuples():
        assert f"{block.block} {block.features} {block.prior_variance:.2g} {block.share:.0%}" in page


def test_everyone_is_accounted_for(full):
    page = text(full)
    assert re.search(r"entorhinal[^.]* 1 sim-0004", page)
    assert "no label in the participants' sheet 2 sim-0359, sim-0360" in page
    assert f"implausible {FLAGS['implausible']} 1 sim-0006" in page


def test_demographics_describe_each_cohort_and_nothing_private(full):
    sheet = pd.read_csv(full.study.participants, sep="\t").query("participant_id != 'sim-0004'")
    page = text(full)
    for cohort, title in (("A", "Training cohort Group"), ("B", "Test cohort (cohort = B)")):
        group = sheet[(sheet["cohort"] == cohort) & (sheet["group"] == "AD")]
        age, women = group["age"], sum(group["sex"] == "F")
        row = f"AD {len(group)} {age.mean():.1f} ({age.std():.1f}) F: {women}"
        assert row in page[page.index(title) :][:600]
    assert "Private Road" not in page


def test_methods_follow_the_run(full, volumes):
    methods = write_methods(full.model, full.results.typed_metrics, pd.DataFrame())
    controls = sum(full.metrics["sites"]["adapted"].values())
    for words in (
        "3-fold",
        "seed 7",
        "ComBat",
        "age and sex",
        "19 permutations of the labels",
        "given age, sex, site,",
        f"{controls} randomly chosen",
        __version__,
    ):
        assert words in methods.text
    assert methods.references == [
        text for citation, text in REFERENCES.items() if not citation.startswith(("Destrieux", "Klein"))
    ]

    plain = write_methods(
        volumes.model, volumes.results.typed_metrics, pd.DataFrame({"freesurfer_version": ["7.4.1", "6", ""]})
    )
    assert "FreeSurfer (6 and 7.4.1; version not recorded for some scans;" in plain.text
    assert "repeated 2 times" in plain.text
    for word in (
        "ComBat",
        "Johnson",
        "Desikan",
        "thickness",
        "of the labels",
        "within site",
        "given a",
        "independent",
        "simulated",
    ):
        assert word not in " ".join([plain.text, *plain.references])


def test_methods_name_the_head_size_blocks_and_who_was_left_out(full, volumes, seven):
    page = text(full).partition("Click the paragraph")[2]
    for words in ("volumes as log shares", "csf (tau)", "2 people with a scan but no label"):
        assert words in page
    assert re.search(r"1 subject or scan as unusable: [^.]*entorhinal", page)
    assert "The pattern is of volumes divided by the intracranial volume (V / ICV)" in text(full)
    assert "Head size. Shares of the measured brain" in text(full)
    assert not re.search(
        "head size|intracranial|excluded|left out", text(seven).partition("Brain maps These")[2]
    )

    scans = pd.DataFrame({"program": ["SAMSEG", ""], "freesurfer_version": ["", "FastSurfer 2.3.0"]})
    assert (
        "Features, from FastSurfer 2.3.0 and SAMSEG, were"
        in write_methods(volumes.model, volumes.results.typed_metrics, scans).text
    )


def test_a_studys_definition_and_its_names_reach_the_report(tmp_path):
    features, sheet = people(200)
    classes = {"CDR 0": ["CTL"], "CDR 1+": ["MCI-c", "AD"]}
    run = Run.of(tmp_path, features.filter(like="temporal"), sheet, where=["age >= 70"], classes=classes)
    page, young = text_of(run.report()), sheet["age"] < 70
    assert f"outside the study: age is below 70 {young.sum()} " in page
    assert f"age is below 70 (n = {young.sum()})" in page
    assert f"CDR 1+ (group MCI-c or AD; n = {sum(~young & sheet['group'].isin(classes['CDR 1+']))})" in page
    for kind in ("confusion", "roc", "scores"):
        assert "CDR 1+" in (tmp_path / f"figures/cross_validation_{kind}.svg").read_text(encoding="utf-8")


def test_the_papers_head_size_and_unadapted_sites_are_reported(tmp_path):
    features, sheet = people(160, ("CTL", "AD"))
    sheet["site"] = ["big1", "big2"] * 72 + ["tiny"] * 16
    evaluation = Evaluation(folds=3, group="site", nprocs=1)
    run = Run.of(tmp_path, features.filter(like="_volume"), sheet, evaluation, site="site", head_size="icv")
    page, part = text_of(run.report()), run.metrics["sites"]["unadapted_only"]
    assert f"Scored unadapted: tiny 16 {part['ordinal']['balanced_accuracy']:.1%}" in page
    assert "16 people at 1 held-out site with too few" in page
    assert "the model took volumes divided by the intracranial volume" in page
    assert "log shares" not in page and "Head size." not in page


def test_simulated_data_and_no_signal_are_said_first_and_on_every_figure(odd, volumes):
    for words in ("Simulated data", "found no signal"):
        assert words in text(odd).split("In cross-validation")[0]
        assert all(words in path.read_text(encoding="utf-8") for path in odd.folder.glob("figures/*.svg"))
        assert words not in text(volumes)
    assert "not clearly better than chance" in text(odd)


def test_labels_are_not_read_as_mathtext_or_dropped_from_legends(odd):
    svg = (odd.folder / "figures" / "cross_validation_clinical.svg").read_text(encoding="utf-8")
    assert ODD_NAMES[0] == "_<b>$a$</b>"
    assert "_&lt;b&gt;$a$&lt;/b&gt;" in svg
    assert "$\\q$ &lt;i&gt;" in svg


def test_long_class_names_go_by_number(seven):
    assert " ".join(LONG_NAMES) in text(seven)
    assert "told classes 1 to 3 from classes 4 to 7" in text(seven)


def test_the_file_is_small_and_names_no_folder(full):
    page = (full.folder / "report.html").read_text(encoding="utf-8")
    assert len(page) < 4_000_000
    assert str(full.folder.parent) not in page
    assert set(re.findall(r'(?:src|href)="(#|data:|[^"]*)', page)) == {"#", "data:"}


def test_a_volumes_model_has_no_surface(volumes, full):
    assert "<canvas" not in (volumes.folder / "report.html").read_text(encoding="utf-8")
    assert "<canvas" in (full.folder / "report.html").read_text(encoding="utf-8")


def test_a_rerun_is_identical_and_clears_only_its_own_stale_figures(volumes, tmp_path):
    figures = tmp_path / "figures"
    with staged(figures) as earlier:
        (earlier / "pooled_roc.png").touch()
    (figures / "mine.png").touch()
    assert (
        volumes.report(tmp_path / "report.html", formats=["pdf"], full_resolution=True).read_bytes()
        == (volumes.folder / "report.html").read_bytes()
    )
    assert not (figures / "pooled_roc.png").exists()
    assert (figures / "mine.png").exists()
    assert (figures / "cross_validation_roc.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(figures / "cross_validation_roc.png") as png:
        assert round(png.info["dpi"][0]) == 300


def test_the_tallest_bar_chart_still_fits(volumes, tmp_path):
    maps = shutil.copytree(volumes.folder, tmp_path / "maps")
    Image.new("RGB", (100, 30_000), "white").save(maps / "ranking.png")
    assert "Features, ranked" in text_of(volumes.report(tmp_path / "report.html", maps_dir=maps))


def test_wrong_inputs_are_refused(volumes, tmp_path):
    with pytest.raises(InputError, match=r"lacks captions\.json"):
        volumes.report(tmp_path / "report.html", maps_dir=tmp_path)
    sheet = shutil.copy(volumes.study.participants, tmp_path / "sheet.tsv")
    with pytest.raises(InputError, match="overwrite an input"):
        volumes.report(sheet, inputs=[sheet])
    assert {path.name for path in tmp_path.iterdir()} == {"sheet.tsv"}


def test_maps_of_another_model_are_refused(volumes, seven, tmp_path):
    features, sheet = people(80, ("CTL", "AD"), seed=1)
    same_features = fit_model(features.filter(like="_volume"), sheet, features="available")
    for maps in (seven.folder, export_maps(same_features, tmp_path / "maps")):
        with pytest.raises(InputError, match="drawn from another model"):
            volumes.report(tmp_path / "out" / "report.html", maps_dir=maps)
    assert not (tmp_path / "out" / "report.html").exists()


def test_an_edited_report_is_replaced_only_when_asked(volumes, tmp_path):
    report = volumes.report(tmp_path / "report.html")
    report.write_text("My notes")
    with pytest.raises(InputError, match=r"report\.html"):
        volumes.report(report)
    assert report.read_text() == "My notes"
    assert "Staging study report" in text_of(volumes.report(report, overwrite_outputs=True))


def test_a_test_cohort_of_controls_alone_and_a_messy_sheet(tmp_path):
    features, sheet = people(120)
    sheet["cohort"] = sheet["cohort"].where(sheet["group"] == "CTL", "A")
    sheet["age"] = sheet["age"].astype(str).mask(sheet["age"] > 82, "over 82")
    sheet["sex"] = sheet["sex"].mask(sheet["age"] < "75", sheet["sex"].str.lower())
    sheet.loc[sheet.index[sheet["cohort"] == "B"][0], "age"] = "-4"
    evaluation = Evaluation(folds=2, test=("cohort", "B"), nprocs=1)
    run = Run.of(tmp_path, features.iloc[:, :4], sheet, evaluation, order=PAPER_CLASSES)
    metrics = run.results.typed_metrics
    metrics = replace(metrics, validations={"independent": metrics.main})
    page = text_of(run.report(results=replace(run.results, typed_metrics=metrics)))
    assert "could not be measured" in page
    assert not re.search(r"\b(None|nan)\b", page)
    controls = sheet[sheet["cohort"] == "B"]
    ages = pd.to_numeric(controls["age"], errors="coerce").where(lambda age: age > 0)
    assert f"CTL {len(controls)} {ages.mean():.1f} ({ages.std():.1f})" in page
    assert re.search(rf"[Ff]: {sum(controls['sex'].str.upper() == 'F')} \(", page)


def test_lists_of_people_stay_short_and_count_everyone():
    excluded = [Exclusion(f"s{k}", f"its ICV is {k % 3000}") for k in range(60_000)]
    cohort = SimpleNamespace(unlisted=[f"u{k}" for k in range(9000)], left_out={})
    tallies = left_out(cohort, excluded, adapted={"Y": 10})
    assert sum(one.n for one in tallies) == 69_010
    assert sum(len(one.text + one.who) for one in tallies) < 10_000


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("no row in /home/a/study/csf.tsv", "no row in csf.tsv"),
        ("not in '/home/Jo Smith/my data/t.csv' or /data/b.csv.", "not in 't.csv' or b.csv."),
        (r"see C:\Users\Jo\sheet.xlsx", "see sheet.xlsx"),
        ("in ~/x/y.tsv", "in y.tsv"),
        ("stats/lh.aparc.stats is missing (see scripts/recon-all.log)", None),
        ("age is n/a, and 3 / 4 of lh/rh", None),
    ],
)
def test_folders_are_cut_from_messages(message, shown):
    cohort = SimpleNamespace(unlisted=[], left_out={})
    assert left_out(cohort, [Exclusion("s", message)], adapted={})[0].text == (shown or message)


def test_the_interface_alone_writes_the_same_report(volumes, tmp_path):
    folder = volumes.folder
    report = StudyReport(
        features_file=folder / "features.tsv",
        participants_file=volumes.study.participants,
        model_file=volumes.model.save(tmp_path / "model.json"),
        evaluation_dir=folder,
        maps_dir=folder,
        order=["CTL", "AD"],
        folds=3,
        repeats=2,
    )
    assert text_of(Path(report.run(cwd=tmp_path).outputs.report_file)) == text(volumes)


def test_methods_count_repeated_people_rarer_reasons_and_a_tables_own_columns(volumes):
    features, sheet = people(40, ("CTL", "AD"))
    own = features.filter(like="temporal").assign(wmh=sheet["age"] % 7, lacunes=sheet["age"] % 3)
    metrics = volumes.results.typed_metrics
    metrics = replace(metrics, cohort=replace(metrics.cohort, possible_duplicates=4))
    excluded = [Exclusion(f"p{n}", reason) for n, reason in enumerate("aaabbccde")]
    methods = write_methods(fit_model(own, sheet, features="all"), metrics, pd.DataFrame(), excluded).text
    assert "of which 4 may repeat another's person or scan" in methods
    assert "unusable: “a” (n = 3); “b” (n = 2); “c” (n = 2); other reasons (n = 2)." in methods
    assert "included 2 table columns used as supplied" in methods


def test_the_scores_at_which_the_class_changes_are_called_approximate(full):
    changes = class_changes(full.model.thresholds, full.model.classes)
    assert changes in text(full) and "approximate" in changes
    assert "changes to C at about 0.00 and to class 2 at about 1.50." in class_changes(
        [-0.001, -0.001, 1.5], ["A", "never", "C", "2"]
    )


def test_a_sentence_names_the_regions_that_matter(full, odd):
    features = full.metrics["regions"]["features"]
    related = {name: one["pattern"] for name, one in features.items() if one["pattern_p"] < 0.05}
    largest = max(related, key=lambda name: abs(related[name]))
    assert f"(family-wise p < 0.05): {len(related)} of {len(features)} features." in text(full)
    assert f"at later stages: {full.model.feature_types[largest].title} (" in text(full)
    assert "at later stages: " not in text(odd)


def test_classes_that_are_numbers_are_never_taken_for_scores(tmp_path):
    features, sheet = people(90, ("0", "0.5", "1"))
    run = Run.of(
        tmp_path, features.filter(like="_volume"), sheet.rename(columns={"group": "cdr"}), label="cdr"
    )
    assert "The control group is the mildest, class 0. The most severe is class 1." in text_of(run.report())
    (path,), predictions = run.pages(tmp_path / "pages", participant_id=["a"])
    page = text_of(path)
    assert f"Most probable class class {predictions['predicted'][0]} " in page
    assert "class 0.5 very mild or questionable dementia" in page and "in 100 healthy people" in page
