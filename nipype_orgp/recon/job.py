"""One scan's segmentation, as it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .segmenter import Segmenter


@dataclass(frozen=True)
class Job:
    segmenter: "Segmenter"
    subjects_dir: Path
    name: str
    #: The T1's runs and echoes. Templates and longitudinal runs have none.
    images: tuple[Path, ...] = ()
    #: The user's further flags for the program.
    flags: tuple[str, ...] = ()
    #: Words that say how it is to be made, with checksums in place of files.
    options: tuple[str, ...] = ()
    #: The finished subjects beside it that a template or a longitudinal run is made from.
    needs: tuple[str, ...] = ()
    #: Environment variables for the program, over this process's own.
    variables: Mapping[str, str] = field(default_factory=dict)
    retry_failed: bool = False
    #: Where to note the images that a result made without us was reused for.
    notes: Path | None = None

    @property
    def folder(self) -> Path:
        """Where the finished result belongs."""
        return self.subjects_dir / self.name

    @property
    def staging(self) -> Path:
        """Where it is made. That is on the same file system, so that one rename puts it in place."""
        return self.subjects_dir / ".orgp" / self.name

    @property
    def working_name(self) -> str:
        """What its folder is called inside an attempt."""
        return self.segmenter.working_name(self.name)

    def attempts(self) -> list[Path]:
        """Return the private SUBJECTS_DIR of each try so far, oldest first."""
        return sorted(self.staging.glob("attempt-*"))
