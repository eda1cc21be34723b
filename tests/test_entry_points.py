"""Commands, interfaces, functions and the estimator make one model, and have the same defaults."""

import pickle
import tempfile
from dataclasses import MISSING
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nipype import Node, Workflow
from nipype.interfaces.base import isdefined
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

from nipype_orgp import (
    InputError,
    StagingClassifier,
    evaluate_model,
    fit_model,
    interfaces,
    load_model,
    options,
    read_features,
)
from nipype_orgp.cli import main
from nipype_orgp.cohort import cohort
from nipype_orgp.demo import simulate_people, write_subject
from nipype_orgp.evaluation import fitting, folds
from nipype_orgp.model import model_text
from nipype_orgp.options import PAPER_CLASSES
from nipype_orgp.settings import options_of
from tests.cli.support import read, succeed
from tests.support import read_scans

pytestmark = pytest.mark.usefixtures("coarse_figures")

FEATURES, SHEET = simulate_people(80)
ENTRY_POINTS = {
    "features": ("ExtractFeatures", [options.Selection]),
    "labels": ("LabelVisits", [options.Labelling]),
    "fit": ("ORGPFit", [options.Study, options.Training]),
    "evaluate": ("ORGPEvaluate", [options.Study, options.Evaluation]),
    "predict": ("ORGPPredict", [options.Prediction]),
    "adapt": ("ORGPAdapt", [options.Adaptation]),
    "maps": ("WeightMaps", [options.Maps]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed, (name, row) in enumerate(FEATURES.iterrows()):
        write_subject(folder / "subjects" / name, row, icv=1.4e6 + 3e3 * seed, seed=seed)
    SHEET.to_csv(folder / "sheet.csv")
    return folder


@pytest.mark.parametrize("command", ENTRY_POINTS)
def test_every_default_is_the_declared_one(command):
    name, kinds = ENTRY_POINTS[command]
    given = main.commands[command].make_context(command, [], resilient_parsing=True).params
    inputs = getattr(interfaces, name)().inputs
    for option in (one for kind in kinds for one in options_of(kind).values()):
        if option.default is not MISSING and option.affects_result:
            value = getattr(inputs, option.trait)
            assert given[option.name] == option.convert(value if isdefined(value) else None) == option.default


def test_the_estimators_defaults_are_the_declared_ones():
    declared = options_of(options.Study) | options_of(options.Training)
    parameters = clone(StagingClassifier()).get_params()
    assert parameters == {name: declared[name].default for name in parameters}
    assert {"covariates", "site", "head_size"} <= set(parameters)


@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"covariates": ["age", "sex"], "site": "cohort", "seed": 3},
        {"features": ["thickness", "volumes"], "hemispheres": "separate", "predictors": ["age", "site"]},
        {"features": ["volumes"], "head_size": "icv", "ignore": ["CSF_volume"]},
    ],
    ids=lambda chosen: ",".join(chosen) or "defaults",
)
def test_every_entry_point_gives_the_same_model(folder, tmp_path, chosen):
    flags = [
        f"--{name.replace('_', '-')}={','.join(np.ravel(value).astype(str))}"
        for name, value in chosen.items()
    ]
    succeed(
        "fit", folder / "subjects", "--participants", folder / "sheet.csv", *flags, "-o", tmp_path / "m.json"
    )
    expected = (tmp_path / "m.json").read_text()

    reading = {name: value for name, value in chosen.items() if name in options_of(options.Selection)}
    later = {name: value for name, value in chosen.items() if name not in reading or name == "head_size"}
    table = (
        interfaces.ExtractFeatures(sources=folder / "subjects", **reading)
        .run(cwd=tmp_path)
        .outputs.features_file
    )
    fit = interfaces.ORGPFit(features_file=table, participants_file=folder / "sheet.csv", **later)
    assert Path(fit.run(cwd=tmp_path).outputs.model_file).read_text() == expected

    frame = read_features(folder / "subjects", **reading)
    assert model_text(fit_model(folder / "subjects", folder / "sheet.csv", **chosen)) == expected
    assert model_text(fit_model(frame, SHEET, **later)) == expected
    assert model_text(fit_model(frame.join(SHEET), **later)) == expected
    classifier = StagingClassifier(**later).fit(frame.join(SHEET.drop(columns="group")), SHEET["group"])
    assert model_text(classifier.model_) == expected


def test_every_entry_point_defines_the_same_study(folder, tmp_path):
    flags = [
        "--where",
        "age >= 65",
        "--where",
        "site != A1",
        "--class",
        "well=CTL",
        "--class",
        "ill=MCI-c,AD",
    ]
    sheet = folder / "sheet.csv"
    succeed("fit", folder / "subjects", "--participants", sheet, *flags, "-o", tmp_path / "m.json")
    chosen = {"where": ["age >= 65", "site != A1"], "classes": {"well": ["CTL"], "ill": ["MCI-c", "AD"]}}
    model = fit_model(folder / "subjects", sheet, **chosen)
    kept = SHEET.query("age >= 65 and site != 'A1' and group != 'MCI-s'")
    assert (model.classes, sum(model.class_counts)) == (("well", "ill"), len(kept))
    table = interfaces.ExtractFeatures(sources=folder / "subjects").run(cwd=tmp_path).outputs.features_file
    fit = interfaces.ORGPFit(features_file=table, participants_file=sheet, **chosen).run(cwd=tmp_path)
    assert Path(fit.outputs.model_file).read_text() == (tmp_path / "m.json").read_text() == model_text(model)


def test_a_features_file_gives_its_own_columns_and_not_those_pasted_after_them(folder, tmp_path):
    succeed("features", folder / "subjects", "-o", tmp_path / "features.tsv")
    table = read(tmp_path / "features.tsv")
    table.insert(58, "wmh", np.random.default_rng(0).lognormal(size=80))
    table.assign(mmse=SHEET["mmse_12m"].to_numpy()).to_csv(tmp_path / "more.tsv", sep="\t", index=False)
    succeed("fit", tmp_path / "more.tsv", "--participants", folder / "sheet.csv", "-o", tmp_path / "m.json")
    fit = interfaces.ORGPFit(features_file=tmp_path / "more.tsv", participants_file=folder / "sheet.csv")
    models = [load_model(tmp_path / "m.json"), load_model(fit.run(cwd=tmp_path).outputs.model_file)]
    models.append(fit_model(read_features(tmp_path / "more.tsv").join(SHEET)))
    assert [model.features for model in models] == [[*FEATURES, "wmh"]] * 3


def test_evaluate_model_equals_the_command_and_writes_nothing(folder, tmp_path, monkeypatch):
    succeed(
        "evaluate", folder / "subjects", "--participants", folder / "sheet.csv", "--folds", 3, "-o", tmp_path
    )
    features = read_features(folder / "subjects")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "nowhere"))
    results = evaluate_model(features, SHEET, folds=3)
    assert results.predictions["orchid"].tolist() == pytest.approx(
        read(tmp_path / "predictions.tsv")["orchid"].tolist()
    )
    assert "AUC" in repr(results) and "<table" in results._repr_html_()
    assert results.figures["roc"].axes
    assert "MCI-c" in fit_model(features, SHEET)._repr_html_()


def test_a_mistyped_keyword_is_named():
    with pytest.raises(TypeError, match="Did you mean 'covariates'"):
        fit_model(FEATURES, SHEET, covariate=["age"])
    with pytest.raises(TypeError, match="Did you mean 'site'"):
        StagingClassifier(sites="site")
    with pytest.raises(InputError, match="--head-size cannot be 'eTIV'"):
        fit_model(FEATURES, SHEET, head_size="eTIV")


def test_the_estimator_works_in_scikit_learn():
    frame = FEATURES.join(SHEET[["age"]]).sample(frac=1, random_state=0)
    y = SHEET["group"][frame.index]
    classifier = StagingClassifier(order=PAPER_CLASSES, covariates=["age"])
    P = cross_val_predict(classifier, frame, y, cv=3, method="predict_proba")
    assert P[y == "AD", 0].mean() > 3 * P[y == "CTL", 0].mean()  # AD is first of the sorted classes

    fitted = pickle.loads(pickle.dumps(clone(classifier).fit(frame, y)))
    assert fitted.predict(frame).tolist() == fitted.model_.predict(frame)["predicted"].tolist()
    resampled = frame.sample(frac=1, replace=True, random_state=0)
    assert clone(classifier).fit(resampled, y[resampled.index]).model_.class_counts.sum() == len(frame)
    plain = StagingClassifier().fit(FEATURES.to_numpy(), SHEET["group"].to_numpy())
    assert plain.score(FEATURES.to_numpy(), SHEET["group"]) > 0.5


def test_extract_features_takes_recon_alls_outputs(folder, tmp_path):
    from nipype.interfaces.freesurfer import ReconAll

    graph = Workflow(name="graph")
    links = [("subjects_dir", "subjects_dir"), ("subject_id", "subject_id")]
    graph.connect(
        [(Node(ReconAll(), name="recon"), Node(interfaces.ExtractFeatures(), name="features"), links)]
    )

    extract = interfaces.ExtractFeatures(subjects_dir=folder / "subjects", subject_id="sim-0002")
    assert read(extract.run(cwd=tmp_path).outputs.features_file)["participant_id"].tolist() == ["sim-0002"]
    watched = extract.inputs.watched("subjects_dir", [folder / "subjects"])
    assert {Path(path).parents[1].name for path in watched} == {"sim-0002"}
    with pytest.raises(InputError, match="no subject sim-9"):
        extract.run(cwd=tmp_path, subject_id="sim-9")


def test_a_run_reads_its_cohort_once_and_fits_its_saved_model_once(folder, tmp_path, monkeypatch):
    calls = []

    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(
            module,
            name,
            lambda first, *rest, **more: calls.append((name, first)) or function(first, *rest, **more),
        )

    for module, name in [
        (cohort, "read_scans"),
        (cohort, "read_sheets"),
        (folds, "fit_cohort"),
        (fitting, "fit_cohort"),
    ]:
        counted(module, name)
    given = ("--participants", folder / "sheet.csv", "--test", "cohort=B", "--folds", 2, "--nprocs", 1)
    succeed("run", folder / "subjects", *given, "-o", tmp_path)
    training = set(SHEET.index[SHEET["cohort"] == "A"])
    whole = [
        name
        for name, first in calls
        if name != "fit_cohort" or set(first.table["participant_id"]) == training
    ]
    assert sorted(whole) == ["fit_cohort", "read_scans", "read_sheets"]
    assert load_model(tmp_path / "model.json").class_counts.sum() == len(training)


def test_the_estimators_latent_score_is_the_models_in_the_order_of_the_rows():
    classifier = StagingClassifier(order=PAPER_CLASSES).fit(FEATURES, SHEET["group"])
    expected = classifier.model_.predict(FEATURES)[["orchid", "orchid_sd"]]
    np.testing.assert_allclose(np.column_stack(classifier.predict_latent(FEATURES[::-1])), expected[::-1])
    with pytest.raises(InputError, match="missing labels"):
        classifier.fit(FEATURES, SHEET["group"].mask(SHEET["age"] > 75))


def test_features_merged_with_a_sheet_keep_each_scans_icv_and_flags():
    scans = FEATURES[:3].assign(
        icv=[1.4e6, 1.5e6, 1.6e6], freesurfer_version="7", flags=["", "implausible", ""]
    )
    merged = read_features(scans).merge(SHEET[["age"]][2:0:-1], on="participant_id", how="right")
    assert read_scans([merged]).table[["participant_id", "icv", "flags"]].to_numpy().tolist() == [
        ["sim-0002", 1.5e6, "implausible"],
        ["sim-0003", 1.6e6, ""],
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scans": []}, "No source was given"),
        ({"scans": FEATURES.to_numpy()}, "a DataFrame with named columns; got ndarray"),
        ({"scans": FEATURES[:0]}, "holds no scan"),
        ({"scans": FEATURES.iloc[:, [0, 0, 1]]}, f"more than one column called {FEATURES.columns[0]}"),
        ({"scans": FEATURES.assign(insula_thickness="thin")}, "'thin' is not a number, like 79 more"),
        (
            {"scans": FEATURES.assign(freesurfer_version="7", flags="", atlas=["dk", "dkt"] * 40)},
            "mixes two atlases",
        ),
        ({"sheet": pd.DataFrame()}, "the sheet has no columns"),
        ({"features": "thicknes"}, "no feature set 'thicknes'. Did you mean 'thickness'"),
        ({"features": "paper,volumes"}, "--features paper cannot be combined"),
        ({"seed": 1.5}, "--seed needs a whole number"),
        ({"test": "cohort"}, "--test takes two values, COLUMN=VALUE"),
        ({"extra": {"csf": SHEET[["sex"]]}}, r"--extra csf\) has no column of numbers"),
        (
            {"extra": {"csf": SHEET[["age"]].rename("x{}y".format)}},
            "No ID in .* the csf table matches a scan",
        ),
        ({"sheet": SHEET.assign(rare=SHEET["age"][:2]), "clinical": "rare"}, "fewer than 3 people .* 'rare'"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(changes, message):
    given = {"scans": FEATURES, "sheet": SHEET} | changes
    with pytest.raises(InputError, match=message):
        evaluate_model(given.pop("scans"), given.pop("sheet"), **given)
