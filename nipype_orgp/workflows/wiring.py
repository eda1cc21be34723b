"""What the workflow builders share."""

from collections.abc import Iterable
from typing import Any

from nipype import IdentityInterface, Node, Workflow

from ..errors import hint


def input_node(fields: Iterable[str], values: dict[str, Any]) -> Node:
    """Return an `inputnode` with these fields, some of them already set."""
    fields = list(fields)
    for name in values.keys() - fields:
        raise TypeError(f"This workflow has no input {name!r}.{hint(name, fields)}")
    given = {name: value for name, value in values.items() if value is not None}
    return Node(IdentityInterface(fields=fields, mandatory_inputs=False, **given), name="inputnode")


def connect_alike(wf: Workflow, source: Node, target: Node, *, but: Iterable[str] = ()) -> None:
    """Connect each output of `source` to the input of `target` that has its name."""
    shared = source.outputs.get().keys() & target.inputs.get().keys()
    wf.connect([(source, target, [(name, name) for name in sorted(shared.difference(but))])])
