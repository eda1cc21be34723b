"""What each block of features adds: the same model without it, and with the MRI alone."""

from typing import NamedTuple

import numpy as np

from ..model import Layout
from .metrics import Array

MRI_ALONE = "mri_alone"


class Reduced(NamedTuple):
    """A model of some of the blocks."""

    title: str
    blocks: list[str]
    columns: Array


def reduced_models(layout: Layout) -> dict[str, Reduced]:
    """Return each distinct model that lacks one block, or all but the scan's. A single block has none."""
    of_column = [feature.block for feature in layout.features]
    blocks, of_scan = (list(dict.fromkeys(some)) for some in (of_column, of_column[layout.scan]))
    others = [name for name in blocks if name not in of_scan]
    kept: dict[str, tuple[str, list[str]]] = {}
    if others:
        kept |= {
            MRI_ALONE: (f"MRI alone (without {', '.join(others)})", of_scan),
            "without_mri": ("without MRI", others),
        }
    for some in (of_scan, others):
        for name in some if len(some) > 1 else ():
            # Beside other blocks of the scan, "mri" is only a part of the MRI.
            key = "mri_block" if name == "mri" else name
            kept[f"without_{key}"] = f"without {name}", [other for other in blocks if other != name]
    return {
        key: Reduced(title, names, np.flatnonzero(np.isin(of_column, names)))
        for key, (title, names) in kept.items()
    }
