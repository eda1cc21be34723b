"""The cortex and its colours, packed for the rotatable view (templates/surface.js)."""

from base64 import b64encode
from typing import Any

import numpy as np

from .. import maps
from ..freesurfer import feature_title
from ..model import Model
from .wording import number

_UNITS_PER_MM = 100


def _packed(array: np.ndarray, dtype: str) -> str:
    return b64encode(np.rint(array).astype(dtype).tobytes()).decode()


def surface_data(model: Model) -> dict[str, Any] | None:
    """Return the viewer's data, or None if no feature lies on the cortex."""
    halves = {side: maps.load_hemisphere(side) for side in ("L", "R")}
    regions = list(dict.fromkeys(name for half in halves.values() for name in half.features))
    table = model.weights().set_index("feature")
    if not table.index.isin(regions).any():
        return None
    # Region 0 is the medial wall.
    layers = {}
    for kind in ("weight", "pattern"):
        values = table[kind].reindex(regions).to_numpy(float)
        limit = maps.scale_limit(table[kind], has_signal=model.has_signal)
        layers[kind] = {
            "colours": [list(maps.WALL), *maps.colours(values, limit).tolist()],
            "values": [
                "",
                *(number(v, 3, signed=True) if np.isfinite(v) else "not in the model" for v in values),
            ],
            "ends": [number(end, 3, signed=True) for end in (-limit, limit)],
        }
    meshes = {}
    for side, half in halves.items():
        codes = np.array([*(regions.index(name) + 1 for name in half.features), 0])
        meshes[side] = {
            "vertices": _packed(half.vertices * _UNITS_PER_MM, "<i2"),
            "faces": _packed(half.faces, "<u2"),
            "shade": _packed(half.shade * 255, "u1"),
            "regions": _packed(codes[half.labels], "u1"),
        }
    return {"meshes": meshes, "layers": layers, "titles": ["Medial wall", *map(feature_title, regions)]}
