"""Calling Slurm's programs, and reading the options that the user has for sbatch."""

import argparse
import logging
import math
import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

logger = logging.getLogger(__name__)


class JobId(NamedTuple):
    """As `sbatch --parsable` prints it. Numbers are unique only within a cluster."""

    number: str
    cluster: str = ""


def call(*command: str) -> subprocess.CompletedProcess[str]:
    # SQUEUE_STATES and its like would hide jobs that are alive.
    hiding = ("SQUEUE_", "SINFO_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hiding)}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def by_cluster(jobs: Iterable[JobId]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the option that names each cluster, if it needs one, and the numbers of its jobs."""
    numbers = defaultdict(list)
    for job in jobs:
        numbers[job.cluster].append(job.number)
    for cluster, group in numbers.items():
        yield _on(cluster), group


def _on(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def queued(jobs: set[JobId]) -> dict[JobId, str]:
    """Return those of `jobs` that Slurm still has, with its reason for each. One call serves a cluster."""
    reasons = {}
    for cluster in {job.cluster for job in jobs}:
        done = call("squeue", *_on(cluster), "--noheader", "--all", "--format=%i %r", f"--user={os.getuid()}")
        listed = {
            number: reason for number, _, reason in (row.partition(" ") for row in done.stdout.split("\n"))
        }
        if done.returncode:
            logger.warning("The jobs are taken to be alive, though squeue failed: %s", done.stderr.strip())
        for job in jobs:
            if job.cluster == cluster and (done.returncode or job.number in listed):
                reasons[job] = listed.get(job.number, "")
    return reasons


def given_options(arguments: list[str], template: str) -> argparse.Namespace:
    """Return the `time`, `mem`, `partition` and `clusters` that the user has set, each None if unset.

    As in sbatch, arguments come before the environment, and that before the script's #SBATCH lines.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in (("--time", "-t"), ("--partition", "-p"), ("--clusters", "--cluster", "-M")):
        parser.add_argument(*flags, nargs="?")
    parser.add_argument("--mem", "--mem-per-cpu", "--mem-per-gpu", nargs="?")
    variables = {"time": "TIMELIMIT", "partition": "PARTITION", "clusters": "CLUSTERS", "mem": "MEM_PER_NODE"}
    words = shlex.split("\n".join(re.findall(r"^#SBATCH\s(.*)", template, re.MULTILINE)), comments=True)
    words += [f"--{name}={text}" for name, key in variables.items() if (text := os.getenv(f"SBATCH_{key}"))]
    return parser.parse_known_args([*words, *arguments])[0]


def time_limit(partition: str | None, clusters: str | None) -> float:
    """Return the minutes that every partition named, or else the default one, allows a job."""
    listed = call("sinfo", *_on(clusters), "--noheader", "--all", "--format=%P %l").stdout
    limits = [
        1440 * int(days or 0) + 60 * int(hours or 0) + int(minutes)
        for name, star, days, hours, minutes in re.findall(
            r"^(\S+?)(\*?) (?:(\d+)-)?(?:(\d+):)?(\d+):\d+\s*$", listed, re.MULTILINE
        )
        if (name in partition.split(",") if partition else star)
    ]
    return min(limits, default=math.inf)
