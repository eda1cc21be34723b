"""What a result was made from, kept with it, so that it is never reused for another scan."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from ..manifest import checksum
from .job import Job

#: In the folder of each attempt, and in scripts/ of a finished subject.
RECORD = "orgp-inputs.json"


def stamp(file: Path) -> str:
    # Unlike the size and the modification time, ctime cannot be carried over to other content.
    status = file.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _installation(job: Job) -> str:
    files = filter(Path.is_file, job.segmenter.installation(job))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@dataclass(frozen=True)
class Record:
    checksums: list[str]
    #: While these are as they were, the images need not be read again.
    stamps: list[str]
    options: list[str]
    installation: str
    settings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, job: Job) -> Self:
        stamps = [stamp(image) for image in job.images]
        checksums = [checksum(image) for image in job.images]
        return cls(checksums, stamps, list(job.options), _installation(job), job.segmenter.settings(job))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls(**json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(asdict(self), indent=1) + "\n")

    def has_images(self, job: Job) -> bool:
        if self.stamps == [stamp(image) for image in job.images]:
            return True
        return sorted(self.checksums) == sorted(checksum(image) for image in job.images)

    def has_inputs(self, job: Job) -> bool:
        return self.options == list(job.options) and self.has_images(job)

    def has_installation(self, job: Job) -> bool:
        return self.installation == _installation(job) and self.settings == job.segmenter.settings(job)
