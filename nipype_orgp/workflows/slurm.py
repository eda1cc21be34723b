"""Nipype's SLURM plugin, made to ask for each node's memory and threads, and to notice a job that is lost."""

import hashlib
import json
import logging
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype import Node
from nipype.pipeline.plugins.base import DistributedPluginBase
from nipype.utils.filemanip import savepkl

from ..errors import InputError
from ..interfaces.base import CheckedCache
from ..recon.status import last_lines
from .batch import NODE, OUTCOME

logger = logging.getLogger(__name__)

# Nipype's default for a node is 0.2 GB, in which Python cannot import our libraries.
_UNSTATED_GB, _DEFAULT_GB = 0.2, 2
_BUSY = re.compile("timed out|temporarily|not available at the moment|Unable to contact")
_QUEUE_FULL = re.compile("MaxSubmit|submit limit")


@dataclass
class _Job:
    node: Node
    folder: Path
    #: How many listings of the queue have lacked it.
    missed: int = 0


class SlurmPlugin(DistributedPluginBase):
    """Runs each node as a Slurm job: `wf.run(plugin=SlurmPlugin(plugin_args={...}))`.

    `sbatch_args`, `template`, `max_jobs`, `max_tries` and `retry_timeout` are as in Nipype, as are a node's
    own `plugin_args`. `queue_interval` is the seconds between calls of squeue, which serve only to find jobs
    that were killed; the default is 30. A node with a `recover(reason)` method is given its job's failure,
    and the graph goes on.
    """

    def __init__(self, plugin_args: dict[str, Any] | None = None) -> None:
        super().__init__(plugin_args=plugin_args)
        self._jobs: dict[int, _Job] = {}
        self._listed = time.monotonic()
        self._local_errors: list[BaseException] = []
        template = self.plugin_args.get("template", "#!/bin/bash")
        self._template = Path(template).read_text() if os.path.isfile(template) else template

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        if not shutil.which("sbatch"):
            raise InputError(
                "sbatch is not on the PATH. Run this on a Slurm cluster, or use another --plugin."
            )
        try:
            super().run(graph, config, updatehash)
        finally:
            if self._jobs:
                self._withdraw()
        if self._local_errors:
            raise self._local_errors[0]

    def _withdraw(self) -> None:
        """Cancel the jobs that wait. Those that run may hold hours of work, which the next run will use."""
        _slurm("scancel", "--state=PENDING", *map(str, self._jobs))
        queued = self._queue() or ()
        if running := [str(number) for number in self._jobs if str(number) in queued]:
            logger.warning("Running jobs were left to finish. To end them: scancel %s", " ".join(running))

    def _local_hash_check(self, jobid: int, graph: Any) -> bool:
        if super()._local_hash_check(jobid, graph):
            return True
        node = self.procs[jobid]
        # Giving back a cached result takes less time than a job would wait.
        if isinstance(node.interface, CheckedCache) and node.interface.is_current(node.output_dir()):
            node.run_without_submitting = True
        return False

    def _submit_job(self, node: Node, updatehash: bool = False) -> int:
        batch = Path(node.output_dir()).with_name(".batch")
        batch.mkdir(parents=True, exist_ok=True)
        # Nipype's own job script holds its paths as Python code, and its plugin takes any result in the
        # node's folder, however old, for the job's. A folder per job avoids both.
        folder = Path(tempfile.mkdtemp(prefix=f"{node.name}-", dir=batch))
        node.use_plugin = None  # a MapNode's copy of our arguments, whose callback cannot be pickled
        savepkl(str(folder / NODE), (node, updatehash))
        command = shlex.join([sys.executable, "-m", f"{__package__}.batch", str(folder)])
        (folder / "job.sh").write_text(f"{self._template.rstrip()}\n{command}\n")
        number = self._sbatch([*self._arguments(node, folder), str(folder / "job.sh")])
        self._jobs[number] = _Job(node, folder)
        return number

    def _arguments(self, node: Node, folder: Path) -> list[str]:
        shared = "" if node.plugin_args.get("overwrite") else self.plugin_args.get("sbatch_args") or ""
        try:
            theirs = shlex.split(f"{shared} {node.plugin_args.get('sbatch_args', '')}")
        except ValueError as error:
            raise InputError(f"The arguments for sbatch cannot be read: {error}.") from error
        place = hashlib.sha256(os.fsencode(node.output_dir())).hexdigest()[:8]
        ours = [
            "--dependency=singleton",
            f"--output={str(folder).replace('%', '%%')}/slurm.out",
            f"--cpus-per-task={node.n_procs}",
        ]
        if not any(word.startswith(("--mem=", "--mem-per-")) or word == "--mem" for word in theirs):
            gb = _DEFAULT_GB if node.mem_gb == _UNSTATED_GB else node.mem_gb
            ours.append(f"--mem={math.ceil(1024 * gb)}M")
        # A job left by an earlier run has this name too, and "singleton" makes it end before this one starts.
        # The name comes last, since jobs that shared one of the user's would run in single file.
        return [*ours, *theirs, f"--job-name={node.name}.{place}"]

    def _sbatch(self, arguments: list[str]) -> int:
        tries = 0
        while (done := _slurm("sbatch", "--parsable", *arguments)).returncode:
            self._list_queue()
            waiting = any(not job.missed for job in self._jobs.values())
            if not (waiting and _QUEUE_FULL.search(done.stderr)):  # our own jobs will make room
                tries += 1
                if tries > self.plugin_args.get("max_tries", 2) or not (
                    _BUSY.search(done.stderr) or _QUEUE_FULL.search(done.stderr)
                ):
                    raise InputError(
                        f"Slurm refused a job: {done.stderr.strip()}\nIf it needs a partition, an account or "
                        "a time limit, pass them with --sbatch-args."
                    )
            time.sleep(self.plugin_args.get("retry_timeout", 2))
        return int(done.stdout.strip().splitlines()[-1].partition(";")[0])

    def _list_queue(self) -> None:
        """Note which jobs have left the queue: one call for all of them, where Nipype makes one for each."""
        if time.monotonic() - self._listed < self.plugin_args.get("queue_interval", 30):
            return
        queued = self._queue()
        self._listed = time.monotonic()
        if queued is not None:
            for number, job in self._jobs.items():
                job.missed = 0 if str(number) in queued else job.missed + 1

    def _queue(self) -> set[str] | None:
        done = _slurm("squeue", "--noheader", "--all", "--format=%i", f"--user={os.getuid()}")
        if done.returncode:
            logger.warning("The jobs are taken to be alive, though squeue failed: %s", done.stderr.strip())
            return None
        return set(done.stdout.split())

    def _get_result(self, taskid: int) -> dict[str, Any] | None:
        self._list_queue()
        job = self._jobs[taskid]
        log = job.folder / "slurm.out"
        if OUTCOME in os.listdir(job.folder):  # listing the folder gets past NFS's memory of a missing file
            outcome = json.loads((job.folder / OUTCOME).read_text())
            if not (outcome["traceback"] and hasattr(job.node, "recover")):
                return {"result": None, "traceback": [outcome["traceback"]] if outcome["traceback"] else None}
            reason = f"Its job {taskid} failed: {outcome['error']}"
        elif job.missed >= 2:  # twice, to give a shared file system time to show the outcome
            reason = f"Slurm ended its job {taskid}. If it ran out of time or memory, ask for more."
            reason += f" The end of {log}:{last_lines(log, 4)}" if log.exists() else ""
        else:
            return None
        self._clear_task(taskid)
        if not hasattr(job.node, "recover"):
            raise InputError(f"{job.node.name} did not finish. {reason}")
        job.node.recover(reason)
        return {"result": None, "traceback": None}

    def _clear_task(self, taskid: int) -> None:
        self._jobs.pop(taskid, None)

    def _clean_queue(self, jobid: int, graph: Any, result: dict[str, Any] | None = None) -> Any:
        if result is None and (error := sys.exception()):
            self._local_errors.append(error)  # Nipype would return as if all were well
        return super()._clean_queue(jobid, graph, result)


def _slurm(*command: str) -> subprocess.CompletedProcess[str]:
    # SQUEUE_STATES and its like would hide jobs that are alive.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
