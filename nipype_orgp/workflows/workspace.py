"""The folder that a command works in. This does not import Nipype, which a rerun may not need."""

import errno
import fcntl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..paths import PathLike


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
