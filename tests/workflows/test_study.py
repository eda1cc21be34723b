"""The study's graph, and `run_study`."""

import json
from pathlib import Path

import pytest
from nipype import Node, Workflow
from nipype.pipeline.engine.utils import get_print_name

from nipype_orgp import InputError, interfaces
from nipype_orgp.demo import simulate_people
from nipype_orgp.evaluation import StudyResults
from nipype_orgp.options import Evaluation, Study
from nipype_orgp.output import MANIFEST
from nipype_orgp.workflows import init_study_wf
from nipype_orgp.workflows.run import run_study
from tests.cli.support import contents, succeed

pytestmark = pytest.mark.usefixtures("coarse_figures")

OPTIONS = {"features": ["available"], "covariates": ["age"], "clinical": "mmse_12m", "folds": 2}
FLAGS = ["--features=available", "--covariates=age", "--clinical=mmse_12m", "--folds=2", "--nprocs=1"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """One table that is both the source and the sheet. It lacks one of the paper's features."""
    features, sheet = simulate_people(80)
    path = tmp_path_factory.mktemp("study") / "everything.csv"
    features.iloc[:, 1:].join(sheet).to_csv(path)
    return path


def run(table, **options):
    study, evaluation = Study.among({**OPTIONS, "participants": table}), Evaluation.among(OPTIONS)
    out, work = table.with_name("run"), table.with_name("work")
    return run_study([table], study, out, evaluation, work_dir=work, num_threads=1, **options)


@pytest.fixture(scope="module")
def results(table):
    return run(table)


def test_every_node_is_a_public_interface_and_is_labelled_as_ours():
    wf = init_study_wf()
    nodes = [wf.get_node(name) for name in wf.list_node_names() if not name.endswith("putnode")]
    assert {type(node.interface).__name__ for node in nodes} <= set(interfaces.__all__)
    assert sorted(map(get_print_name, nodes)) == ["evaluate (orgp)", "maps (orgp)", "report (orgp)"]


def test_a_run_writes_what_fit_and_evaluate_do_when_the_source_holds_the_labels(table, results, tmp_path):
    succeed("fit", table, "--participants", table, *FLAGS[:2], "-o", tmp_path / "model.json")
    succeed("evaluate", table, "--participants", table, *FLAGS, "-o", tmp_path / "evaluation")
    expected = contents(tmp_path / "evaluation") | {"model.json": (tmp_path / "model.json").read_bytes()}
    del expected[MANIFEST]
    assert expected.items() <= contents(results).items()
    assert json.loads(expected["metrics.json"])["cohort"]["absent"]


def test_the_results_folder_loads(results):
    assert len(StudyResults.load(results).cohort) == 80


def test_an_edited_result_is_replaced_only_with_overwrite_outputs(table, results):
    before = contents(results)
    (results / "report.html").write_text("my notes")
    with pytest.raises(InputError, match=r"report\.html"):
        run(table)
    run(table, overwrite_outputs=True)
    assert contents(results) == before


def test_the_graph_keeps_each_output_of_the_evaluation(table, results):
    wf = init_study_wf(sources=[table], participants_file=table, **OPTIONS)
    wf.base_dir = str(table.with_name("work"))
    outputs = {node.name: node for node in wf.run()}["evaluate"].result.outputs
    assert Path(outputs.model_file).read_bytes() == (results / "model.json").read_bytes()


def test_a_graph_that_gives_the_maps_and_the_report_separate_files(table, results, tmp_path):
    """WeightMaps takes a model with its metrics, and StudyReport accepts inputs that it has no need of."""
    model_file = results / "model.json"
    files = {"fold_weights_file": results / "fold_weights.tsv", "metrics_file": results / "metrics.json"}
    maps = Node(interfaces.WeightMaps(model_file=model_file, **files), name="maps")
    unneeded = {"model_file": model_file, "features_file": table, "participants_file": table, **OPTIONS}
    report = Node(interfaces.StudyReport(evaluation_dir=results, **unneeded), name="report")
    wf = Workflow(name="theirs", base_dir=str(tmp_path))
    wf.connect(maps, "maps_dir", report, "maps_dir")
    wf.run()
    for name in ("maps/maps/weights.tsv", "report/report/report.html"):
        assert (tmp_path / "theirs" / name).read_bytes() == (results / Path(name).name).read_bytes()


def test_a_saved_model_is_tested_by_the_graph_as_by_the_command(table, results, tmp_path):
    model_file = results / "model.json"
    given = (table, "--participants", table, "--model", model_file, "--nprocs=1")
    succeed("evaluate", *given, "-o", tmp_path / "evaluated")
    tested = run_study(
        [table], Study(participants=table), tmp_path / "run", Evaluation(), model_file=model_file
    )
    assert (tested / "model.json").read_text() == model_file.read_text()
    for name in ("metrics.json", "predictions.tsv"):
        assert (tested / name).read_text() == (tmp_path / "evaluated" / name).read_text()


def test_the_model_that_is_tested_is_never_written_over(table, results):
    before = contents(results)
    with pytest.raises(InputError, match=r"model\.json"):
        run_study(
            [table], Study(participants=table), results, Evaluation(), model_file=results / "model.json"
        )
    assert contents(results) == before
