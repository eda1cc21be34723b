"""Writing metrics as JSON, and reading an evaluation's back."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..paths import PathLike


def write_metrics(metrics: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(metrics, indent=1, allow_nan=False) + "\n", encoding="utf-8")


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
