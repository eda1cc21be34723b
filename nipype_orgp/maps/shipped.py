"""Where the atlases and templates are on disk: ours, and those that come with Nilearn."""

from importlib.resources import files
from pathlib import Path

ATLASES = Path(__file__).parent / "data"


def nilearn_file(name: str) -> Path:
    """Find one of Nilearn's own files by path, since importing `nilearn.datasets` takes three seconds."""
    return Path(str(files("nilearn")), "datasets", "data", name)
