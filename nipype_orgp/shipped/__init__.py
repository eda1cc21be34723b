"""The trained models that come with the package, each NAME.json in this folder."""

import os
from pathlib import Path


def model_path(model: str | os.PathLike[str]) -> Path:
    """Return the file of the shipped model of this name, unless the name is that of the user's own file."""
    shipped = {path.stem: path for path in Path(__file__).parent.glob("*.json")}
    return Path(model) if os.path.isfile(model) else shipped.get(os.fspath(model), Path(model))
