"""From T1 images to subjects' folders, as a graph."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from nipype import IdentityInterface, Merge, Node, Workflow

from ..errors import InputError
from ..recon import SAMSEG, assess, choose_segmenter
from ..recon.recon_flags import split_flags
from .wiring import connect_alike, input_node

INPUTS = ("t1_files", "subjects_dir", "license_file")
OUTPUTS = ("subject_dirs", "excluded_file")


class ReconNode(Node):
    """A node for ReconAll or Samseg that becomes a job only if there is something to segment."""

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
    segmenter: str = "recon-all",
    coarse: bool = False,
    omp_nthreads: int = 1,
    mem_gb: float | None = None,
    flags: Iterable[str] = (),
    retry_failed: bool = False,
    skip_invalid: bool = False,
    **inputs: Any,
) -> Workflow:
    """Build a graph that segments each scan that is not finished yet, as a job of its own.

    A scan that fails never stops another.

    Parameters
    ----------
    subject_ids : iterable of str
        A name for each scan.
    name : str
    segmenter : {"recon-all", "samseg"}
    coarse : bool
        SAMSEG's quicker mode.
    omp_nthreads, mem_gb
        Each scan's threads and memory. By default, the memory that the installed program needs.
    flags : iterable of str
        More flags for recon-all.
    retry_failed : bool
        Try again the scans that failed with these inputs.
    skip_invalid : bool
        Go on without the scans that failed, if some other is left.
    **inputs
        The fields of `inputnode`: `subjects_dir`, `license_file`, and `t1_files`, which holds each scan's
        image or list of runs, in the order of `subject_ids` or in a dict.

    Returns
    -------
    nipype.Workflow
        Its `outputnode` has the finished `subject_dirs`, which are sources for the other graphs, and the
        other scans in `excluded_file`.

    Examples
    --------
    >>> wf = init_recon_wf(["sub-01"], segmenter="samseg", t1_files=["t1.nii.gz"], subjects_dir="samseg")
    >>> wf.run()  # doctest: +SKIP
    """
    from ..interfaces.scan_checks import CheckScans, GatherScans
    from ..interfaces.segmenting import interface_of

    subjects = [subject_ids] if isinstance(subject_ids, str) else list(subject_ids)
    if not subjects:
        raise InputError("There is no scan to segment.")
    words = split_flags(
        [flags] if isinstance(flags, str) else flags, shared=len(subjects) > 1, has_threads=True
    )
    program = choose_segmenter(segmenter, coarse=coarse, flags=words)
    mem_gb = mem_gb or program.mem_gb({})
    settings: dict[str, Any] = {"retry_failed": retry_failed, "keep_going": True}
    if program is SAMSEG:
        settings |= {"num_threads": omp_nthreads, "coarse": coarse}
    else:
        settings |= {"openmp": omp_nthreads, "flags": list(words)}
    here = {"run_without_submitting": True}
    inputnode = input_node(INPUTS, inputs)
    check = Node(
        CheckScans(subject_ids=subjects, segmenter=segmenter, settings=settings), name="check", **here
    )
    problems = Node(Merge(len(subjects)), name="problems", overwrite=True, **here)
    gather = Node(GatherScans(subject_ids=subjects, skip_invalid=skip_invalid), name="gather", **here)
    outputnode = Node(IdentityInterface(fields=OUTPUTS), name="outputnode")

    # A node for each subject, not a MapNode: that would know its subjects by position, and end with a job
    # that goes through them all again.
    links: list[Any] = [(problems, gather, [("out", "problems")]), (check, gather, [("subjects_dir",) * 2])]
    for number, (subject, node_name) in enumerate(_node_names(subjects).items(), 1):
        interface = interface_of(segmenter)(subject_id=subject, **settings)
        node = ReconNode(interface, name=node_name, mem_gb=mem_gb, n_procs=omp_nthreads)
        node.plugin_args = {"time_hours": program.hours, "max_mem_gb": 2 * mem_gb}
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
