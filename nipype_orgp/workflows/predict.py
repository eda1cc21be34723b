"""Scoring scans with a trained model, as a graph."""

from typing import Any

from nipype import IdentityInterface, Node, Workflow

from ..interfaces.model import ORGPPredict
from ..options import Prediction
from ..settings import options_of
from .wiring import connect_alike, input_node

INPUTS = (
    "sources",
    "model_file",
    *(one.trait for one in options_of(Prediction).values()),
    "report",
    "excluded_file",
)
OUTPUTS = ("predictions_file", "report_dir", "excluded_file")


def init_predict_wf(*, name: str = "predict_wf", **inputs: Any) -> Workflow:
    """Build a graph that scores `sources` with `model_file`.

    One node both reads and scores, because the model says which features to read.

    Parameters
    ----------
    name : str
    **inputs
        The fields of `inputnode`: `sources`, `model_file`, and the options of ORGPPredict.

    Returns
    -------
    nipype.Workflow

    Examples
    --------
    >>> init_predict_wf(sources=["subjects"], model_file="model.json").name
    'predict_wf'
    """
    wf = Workflow(name=name)
    inputnode = input_node(INPUTS, inputs)
    predict = Node(ORGPPredict(), name="predict", mem_gb=2)
    outputnode = Node(IdentityInterface(fields=OUTPUTS, mandatory_inputs=False), name="outputnode")
    wf.connect(inputnode, "sources", predict, "features_file")
    connect_alike(wf, inputnode, predict)
    connect_alike(wf, predict, outputnode)
    return wf
