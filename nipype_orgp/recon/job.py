"""One scan's reconstruction, as it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Job:
    subjects_dir: Path
    name: str
    #: The T1 images, which recon-all averages. Templates and longitudinal runs have none.
    images: tuple[Path, ...] = ()
    #: The words of recon-all's command line that can change the result.
    options: tuple[str, ...] = ()
    #: The finished subjects beside it that a template or a longitudinal run is made from.
    needs: tuple[str, ...] = ()
    #: Environment variables for recon-all, over this process's own.
    variables: Mapping[str, str] = field(default_factory=dict)
    retry_failed: bool = False
    #: Where to note the images that another program's reconstruction was reused for.
    notes: Path | None = None

    @property
    def folder(self) -> Path:
        """Where the finished reconstruction belongs."""
        return self.subjects_dir / self.name

    @property
    def staging(self) -> Path:
        """Where it is made. That is on the same file system, so that one rename puts it in place."""
        return self.subjects_dir / ".orgp" / self.name

    def attempts(self) -> list[Path]:
        """Return the private SUBJECTS_DIR of each try so far, oldest first."""
        return sorted(self.staging.glob("attempt-*"))
