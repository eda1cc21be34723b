"""Graphs that need FreeSurfer: T1 images to reconstructions, and reconstructions to tables."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from nipype import IdentityInterface, Merge, Node, Workflow

from ..errors import InputError
from ..recon import assess
from .wiring import connect_alike, input_node

INPUTS = ("t1_files", "subjects_dir", "license_file")
OUTPUTS = ("subject_dirs", "excluded_file")


class ReconNode(Node):
    """A node for ReconAll that becomes a job only if there is something to reconstruct."""

    @property
    def run_without_submitting(self) -> bool:
        self._get_inputs()
        return assess(self.interface.job()).state != "todo"

    @run_without_submitting.setter
    def run_without_submitting(self, value: bool) -> None:
        """Do nothing: Node sets this as it starts, and the subject's folder decides."""

    def recover(self, reason: str) -> None:
        """Report a job that the scheduler ended as this scan's problem, so that the others are used."""
        self.interface.ended_by = f"\n      {reason}"
        self.run()


def init_recon_wf(
    subject_ids: Iterable[str],
    *,
    name: str = "recon_wf",
    omp_nthreads: int = 1,
    mem_gb: float = 8,
    flags: Iterable[str] = (),
    retry_failed: bool = False,
    skip_invalid: bool = False,
    **inputs: Any,
) -> Workflow:
    """Build a graph that reconstructs each of `subject_ids` that is not finished yet, as a job of its own.

    `inputnode` has the fields in INPUTS, which keywords set. `t1_files` holds each subject's image, or list
    of runs: in the order of `subject_ids`, or in a dict. `outputnode` has the finished `subject_dirs`, which
    are sources for the other graphs, and the rest in `excluded_file`.

    A scan that fails never stops another. When all have ended it is an error, unless `skip_invalid` is set
    and some scan is left.
    """
    from ..interfaces.reconall import ReconAll
    from ..interfaces.scan_checks import CheckScans, GatherScans

    subjects = [subject_ids] if isinstance(subject_ids, str) else list(subject_ids)
    if not subjects:
        raise InputError("There is no scan to reconstruct.")
    settings = {
        "openmp": omp_nthreads,
        "flags": list(flags),
        "retry_failed": retry_failed,
        "keep_going": True,
    }
    here = {"run_without_submitting": True}
    inputnode = input_node(INPUTS, inputs)
    check = Node(CheckScans(subject_ids=subjects, settings=settings), name="check", **here)
    problems = Node(Merge(len(subjects)), name="problems", overwrite=True, **here)
    gather = Node(GatherScans(subject_ids=subjects, skip_invalid=skip_invalid), name="gather", **here)
    outputnode = Node(IdentityInterface(fields=OUTPUTS), name="outputnode")

    # A node for each subject, not a MapNode: that would know its subjects by position, and end with a job
    # that goes through them all again.
    links: list[Any] = [(problems, gather, [("out", "problems")]), (check, gather, [("subjects_dir",) * 2])]
    for number, (subject, node_name) in enumerate(_node_names(subjects).items(), 1):
        interface = ReconAll(subject_id=subject, **settings)
        node = ReconNode(interface, name=node_name, mem_gb=mem_gb, n_procs=omp_nthreads)
        images = (("t1_files", _pick, subject), "T1_files")
        links.append((check, node, [images, ("subjects_dir",) * 2, ("license_file",) * 2]))
        links.append((node, problems, [("problem", f"in{number}")]))
    wf = Workflow(name=name)
    wf.connect(links)
    connect_alike(wf, inputnode, check)
    connect_alike(wf, gather, outputnode)
    return wf


def _pick(images: dict, subject: str) -> list:
    return images[subject]


def _node_names(subjects: list[str]) -> dict[str, str]:
    """Name each subject's node. Nipype takes no dot in a name, and cannot draw one with a hyphen."""
    plain = {subject: re.sub(r"\W", "_", subject) for subject in subjects}
    uses = Counter(plain.values())
    return {
        subject: f"recon_{name}" + (f"_{zlib.crc32(ascii(subject).encode()):08x}" if uses[name] > 1 else "")
        for subject, name in plain.items()
    }


def init_tables_wf(*, name: str = "tables_wf", **inputs: Any) -> Workflow:
    """Build a graph that reads stats files with asegstats2table and aparcstats2table.

    `inputnode` has `sources` and `features`. `outputnode` has `sources`, now all tables, and the scans that
    cannot be used in `excluded_file`.
    """
    from ..interfaces.tabulate import TabulateStats

    wf = Workflow(name=name)
    inputnode = input_node(("sources", "features"), inputs)
    tabulate = Node(TabulateStats(), name="stats2table", mem_gb=2)
    outputnode = Node(IdentityInterface(fields=["sources", "excluded_file"]), name="outputnode")
    connect_alike(wf, inputnode, tabulate)
    connect_alike(wf, tabulate, outputnode)
    return wf
