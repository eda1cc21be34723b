"""A whole study as one graph: features, the model, its evaluation, the maps and the report."""

from typing import Any

from nipype import IdentityInterface, Node, Workflow

from ..interfaces.results import WeightMaps
from ..interfaces.study_nodes import EvaluateCohort, FitCohort, ReadCohort, ReportCohort
from ..options import Drawing, Evaluation, Reporting, Selection, Study
from ..settings import options_of
from .wiring import connect_alike, input_node

INPUTS = (
    "sources",
    "excluded_file",
    *dict.fromkeys(
        one.trait
        for kind in (Study, Evaluation, Drawing, Reporting)
        for one in options_of(kind).values()
        if one.affects_result
    ),
)
OUTPUTS = (
    "features_file",
    "model_file",
    "evaluation_dir",
    "metrics_file",
    "predictions_file",
    "excluded_file",
    "maps_dir",
    "report_dir",
    "report_file",
    "summary_file",
)


def init_study_wf(
    *, name: str = "study_wf", extractor: str = "builtin", num_threads: int = 1, **inputs: Any
) -> Workflow:
    """Build the graph that `orgp run` runs.

    Parameters
    ----------
    name : str
    extractor : {"builtin", "freesurfer"}
        Whether stats files are read directly, or by FreeSurfer's own table tools.
    num_threads : int
        The cores that the evaluation takes.
    **inputs
        The fields of `inputnode`. It needs `sources` and `participants_file`, and takes every option of
        ORGPEvaluate, WeightMaps and StudyReport.

    Returns
    -------
    nipype.Workflow

    Examples
    --------
    >>> init_study_wf(sources=["subjects"], participants_file="people.tsv", folds=5).name
    'study_wf'
    """
    wf = Workflow(name=name)
    inputnode = input_node(INPUTS, inputs)
    features = Node(ReadCohort(), name="features", mem_gb=2)
    fit = Node(FitCohort(), name="fit", mem_gb=2)
    evaluate = Node(EvaluateCohort(), name="evaluate", mem_gb=2 + 0.25 * num_threads, n_procs=num_threads)
    maps = Node(WeightMaps(), name="maps", mem_gb=2)
    report = Node(ReportCohort(), name="report", mem_gb=2)
    outputnode = Node(IdentityInterface(fields=OUTPUTS), name="outputnode")

    if extractor == "builtin":
        wf.connect(inputnode, "sources", features, "sources")
    elif extractor == "freesurfer":
        from .tables import init_tables_wf

        tables = init_tables_wf()
        wf.connect(inputnode, "sources", tables, "inputnode.sources")
        wf.connect([(inputnode, tables, [(name, f"inputnode.{name}") for name in options_of(Selection)])])
        wf.connect(tables, "outputnode.sources", features, "sources")
        wf.connect(tables, "outputnode.excluded_file", features, "untabled_file")
    else:
        raise ValueError(f"The extractor is 'builtin' or 'freesurfer', not {extractor!r}.")
    connect_alike(wf, inputnode, features, but=["sources"])

    for node in (fit, evaluate, maps, report):
        connect_alike(wf, inputnode, node, but=["excluded_file"])
    for source, targets in (
        (features, (fit, evaluate, report)),
        (fit, (evaluate, maps, report)),
        (evaluate, (maps, report, outputnode)),
        (maps, (report, outputnode)),
        (report, (outputnode,)),
    ):
        for target in targets:
            connect_alike(wf, source, target)
    wf.connect(features, "features_file", outputnode, "features_file")
    wf.connect(fit, "model_file", outputnode, "model_file")
    return wf
