"""Add scoring to a graph that you already have.

    python in_your_graph.py model.json SUBJECTS_DIR OUT WORK SUBJECT...

`init_lab_wf` stands for your pipeline: it has a branch for each subject, which ends in their FreeSurfer
folder. `add_scoring` gathers the branches and scores everyone in one node.
"""

import sys
from pathlib import Path

from nipype import DataSink, IdentityInterface, JoinNode, Node, SelectFiles, Workflow

from nipype_orgp.workflows import init_predict_wf


def init_lab_wf(subjects_dir: str, subjects: list[str]) -> Workflow:
    each = Node(IdentityInterface(fields=["subject_id"]), name="each", iterables=("subject_id", subjects))
    recon = Node(SelectFiles({"folder": "{subject_id}"}, base_directory=subjects_dir), name="recon")
    wf = Workflow(name="lab")
    wf.connect(each, "subject_id", recon, "subject_id")
    return wf


def add_scoring(wf: Workflow, model: str, out: str) -> None:
    gather = JoinNode(IdentityInterface(fields=["folders"]), name="gather", joinsource="each")
    # One failed reconstruction is listed in excluded.tsv, and does not stop the others.
    score = init_predict_wf(model_file=model, skip_invalid=True)
    sink = Node(DataSink(base_directory=out), name="sink")
    wf.connect(wf.get_node("recon"), "folder", gather, "folders")
    wf.connect(gather, "folders", score, "inputnode.sources")
    wf.connect(score, "outputnode.predictions_file", sink, "@predictions")
    wf.connect(score, "outputnode.excluded_file", sink, "@excluded")


if __name__ == "__main__":
    model_file, subjects_folder, out_folder, work = (str(Path(path).absolute()) for path in sys.argv[1:5])
    workflow = init_lab_wf(subjects_folder, sys.argv[5:])
    add_scoring(workflow, model_file, out_folder)
    workflow.base_dir = work
    workflow.run()
