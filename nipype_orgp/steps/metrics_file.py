"""Reading back what an evaluation wrote."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..paths import PathLike


def read_metrics(path: PathLike) -> dict[str, Any]:
    """Return the contents of an evaluation's metrics.json."""
    try:
        metrics = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError):
        metrics = None
    if not isinstance(metrics, dict) or not {"classes", "split", "design", "contrasts"} <= metrics.keys():
        raise InputError(
            f"{path} is missing, or is not the metrics of an evaluation. Give what `orgp evaluate` or "
            "`orgp run` wrote."
        )
    return metrics
