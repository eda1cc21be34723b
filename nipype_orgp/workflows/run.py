"""`orgp run` as a function: the study's graph, run in a work folder, and its results published."""

import errno
import fcntl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..interfaces.digests import files_under, paths_in
from ..interfaces.specs import inputs_of
from ..options import Evaluation, Study
from ..output import PathLike
from ..steps.outputs import check_study
from .publish import publish
from .running import run_workflow
from .study import init_study_wf


def run_study(
    sources: Sequence[PathLike],
    study: Study,
    out: PathLike,
    evaluation: Evaluation,
    *,
    plugin: str = "Linear",
    plugin_args: dict[str, Any] | None = None,
    work_dir: PathLike | None = None,
    **options: Any,
) -> Path:
    """Write a study's features, model, evaluation, maps and report into `out`, all together or not at all.

    Parameters
    ----------
    sources : list of paths
    study : Study
    out : path
    evaluation : Evaluation
    plugin, plugin_args
        As for `run_workflow`.
    work_dir : path, optional
        It is kept, so that the next run repeats only what changed. Default: a temporary folder.
    **options
        For `init_study_wf`.

    Returns
    -------
    pathlib.Path
        `out`.

    Examples
    --------
    >>> run_study(["subjects"], Study(participants="people.tsv"), "results", Evaluation())  # doctest: +SKIP
    """
    from joblib import cpu_count

    out = Path(out)
    # This machine's cores say nothing about a cluster job's.
    cores = 1 if plugin == "SLURM" else cpu_count()
    given = {"num_threads": cores, **inputs_of(study, evaluation), **options}
    wf = init_study_wf(sources=list(sources), **given)
    named = [*sources, *study.files, options.get("volume"), *(options.get("annot") or ())]
    inputs = [Path(path).absolute() for path in named if path]
    check_study(out, options.get("formats") or (), inputs)
    with work_folder(work_dir, wf.name, out, inputs, plugin=plugin) as work:
        nodes = run_workflow(
            wf, plugin=plugin, nprocs=evaluation.nprocs, work_dir=work, plugin_args=plugin_args
        )
        files: dict[str, Path] = {}
        for node, output in (
            ("features", "features_file"),
            ("fit", "model_file"),
            ("evaluate", "evaluation_dir"),
            ("maps", "maps_dir"),
            ("report", "report_dir"),
        ):
            (path,) = paths_in(nodes[node].get_output(output))
            root = path if path.is_dir() else path.parent
            files.update({file.relative_to(root).as_posix(): file for file in files_under(path)})
        publish(files, out, inputs)
    return out


@contextmanager
def work_folder(
    work_dir: PathLike | None, name: str, out: Path, inputs: Sequence[Path], *, plugin: str
) -> Iterator[Path]:
    """Yield a work folder that the graph `name` has to itself: the one asked for, or a temporary one."""
    if work_dir is None and plugin == "SLURM":  # jobs cannot see this machine's temporary folder
        work_dir = f"{out.resolve()}.work"
    if work_dir is None:
        with tempfile.TemporaryDirectory(prefix="orgp-work-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)
        return
    work = Path(work_dir).resolve()
    if work.is_relative_to(out.resolve()):
        raise InputError(
            f"The work folder {work_dir} is inside the results folder {out}. It records your whole "
            "environment, which should not be shared with the results: choose a --work-dir outside."
        )
    for path in (out, *inputs):
        if path.resolve().is_relative_to(work / name):
            raise InputError(
                f"{path} is inside {work / name}, which Nipype clears. Choose another --work-dir."
            )
    (work / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    with (work / name / "lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):  # any other: the file system has no locks
                raise InputError(
                    f"Another run is using the work folder {work_dir}. Wait for it, or choose another."
                ) from error
        yield work
