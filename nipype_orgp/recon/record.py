"""What a reconstruction was made from, kept with it, so that it is never reused for another scan."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from .installation import identifying_files
from .job import Job

#: In the folder of each attempt, and in scripts/ of a finished subject.
RECORD = "orgp-inputs.json"


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _stamp(file: Path) -> str:
    # Unlike the size and the modification time, ctime cannot be carried over to other content.
    status = file.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _installation(job: Job) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, identifying_files(job.variables)))).hexdigest()


@dataclass(frozen=True)
class Record:
    checksums: list[str]
    #: While these are as they were, the images need not be read again.
    stamps: list[str]
    options: list[str]
    installation: str

    @classmethod
    def of(cls, job: Job) -> Self:
        stamps = [_stamp(image) for image in job.images]
        return cls([checksum(image) for image in job.images], stamps, list(job.options), _installation(job))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls(**json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(asdict(self), indent=1) + "\n")

    def has_images(self, job: Job) -> bool:
        if self.stamps == [_stamp(image) for image in job.images]:
            return True
        return sorted(self.checksums) == sorted(checksum(image) for image in job.images)

    def has_inputs(self, job: Job) -> bool:
        return self.options == list(job.options) and self.has_images(job)

    def has_installation(self, job: Job) -> bool:
        return self.installation == _installation(job)
