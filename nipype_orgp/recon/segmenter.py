"""What planning, locking and resuming need to know about a program that segments a T1."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..atlases import Feature
from ..errors import InputError
from .job import Job

# In the words of a shell, GNU time, Slurm, C++, the C library, FreeSurfer and Python.
_OUT_OF_MEMORY = re.compile(
    r"^Killed$|terminated by signal 9|oom.kill|out.of.memory|bad_alloc|Cannot allocate memory"
    r"|could not alloc|MemoryError",
    re.MULTILINE | re.IGNORECASE,
)


class Segmenter(ABC):
    #: As `--segmenter` has it, and as messages do.
    name: str
    title: str
    doing: str
    #: Its folder under a BIDS derivative's sourcedata/.
    home: str
    #: In a subject's folder: its log, and its copy of the T1.
    log: str
    input_copy: str
    #: The stats file that stands for a result.
    stats: str
    #: The time to ask a scheduler for.
    hours: float
    #: Whether it can take several runs of one T1.
    averages_runs: bool

    @abstractmethod
    def is_whole(self, folder: Path) -> bool:
        """Tell whether the program ran to its end in `folder`."""

    @abstractmethod
    def check_ready(self, jobs: Sequence[Job]) -> None:
        """Refuse, before any of these jobs starts, what would make them all fail. They share one set-up."""

    @abstractmethod
    def mem_gb(self, variables: Mapping[str, str]) -> float:
        """Return the memory that one scan needs."""

    @abstractmethod
    def installation(self, job: Job) -> list[Path]:
        """Return the files whose change is a reason to try a failed scan again."""

    @abstractmethod
    def difference(self, made: Sequence[str], asked: Sequence[str]) -> str:
        """Say how a result made with some options is not the one asked for; '' if it will do."""

    def measures(self, feature: Feature) -> bool:
        return True

    def settings(self, job: Job) -> dict[str, str]:
        """Return what is recorded with a result because it should be the same throughout a cohort."""
        return {}

    def working_name(self, name: str) -> str:
        return name

    def lacked_memory(self, exit_status: int, output: str) -> bool:
        """Tell from the end of a failed run's output whether it was the memory that failed."""
        return bool(_OUT_OF_MEMORY.search(output))


def is_writable(folder: Path) -> bool:
    """Tell whether `folder` can be written to, once it has been made."""
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def check_ready(jobs: Sequence[Job]) -> None:
    """Refuse, before any of these jobs starts, what would make them all fail."""
    if jobs:
        jobs[0].segmenter.check_ready(jobs)
    for folder in {job.subjects_dir for job in jobs}:
        if not is_writable(folder):
            raise InputError(f"{folder} cannot be written to. Choose another folder for new segmentations.")
