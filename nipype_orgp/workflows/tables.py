"""Reading stats files through FreeSurfer's own table tools, as a graph."""

from typing import Any

from nipype import IdentityInterface, Node, Workflow

from ..options import Selection
from ..settings import options_of
from .wiring import connect_alike, input_node


def init_tables_wf(*, name: str = "tables_wf", **inputs: Any) -> Workflow:
    """Build a graph that reads stats files with asegstats2table and aparcstats2table.

    `inputnode` has `sources` and the options that choose features. `outputnode` has `sources`, now all
    tables, and the scans that cannot be used in `excluded_file`.
    """
    from ..interfaces.tabulate import TabulateStats

    wf = Workflow(name=name)
    inputnode = input_node(("sources", *options_of(Selection)), inputs)
    tabulate = Node(TabulateStats(), name="stats2table", mem_gb=2)
    outputnode = Node(IdentityInterface(fields=["sources", "excluded_file"]), name="outputnode")
    connect_alike(wf, inputnode, tabulate)
    connect_alike(wf, tabulate, outputnode)
    return wf
