"""The cortex and its colours, packed for the rotatable view (templates/surface.js)."""

from base64 import b64encode
from itertools import product
from typing import Any

import numpy as np

from .. import maps
from ..maps.tile import Parcel
from ..maps.weights import Weights
from .formatting import number

_UNITS_PER_MM = 100


def _packed(array: np.ndarray, dtype: str) -> str:
    return b64encode(np.rint(array).astype(dtype).tobytes()).decode()


def surface_data(weights: Weights) -> dict[str, Any] | None:
    """Return the viewer's data, or None if no feature lies on the cortex."""
    placement = weights.placement()
    if not placement.panels:
        return None
    # Region 0 is the medial wall; the left hemisphere's follow, and then the right's.
    parcels: list[Parcel] = []
    meshes = {}
    for half in placement.hemispheres:
        meshes[half.side] = {
            "vertices": _packed(half.vertices * _UNITS_PER_MM, "<i2"),
            "faces": _packed(half.faces, "<u2"),
            "shade": _packed(half.shade * 255, "u1"),
            "regions": _packed(np.where(half.labels < 0, 0, half.labels + 1 + len(parcels)), "<u2"),
        }
        parcels += half.parcels
    layers = {}
    for kind, (measure, owners) in product(("weights", "pattern"), placement.panels.items()):
        names = [owners.get(parcel) for parcel in parcels]
        values = weights.values(kind).reindex(names).to_numpy(float)
        limit = placement.limit(weights.values(kind).to_dict(), has_signal=weights.has_signal)
        outlined = weights.significant(kind)
        texts = (
            f"{weights.title(name)}: {number(value, 3, signed=True)}" + ", significant" * (name in outlined)
            if name
            else f"{placement.drawn_on.regions[parcel.name].title}: not in the model"
            for parcel, name, value in zip(parcels, names, values, strict=True)
        )
        layers[f"{kind} {measure}"] = {
            "colours": [list(maps.WALL), *maps.colours(values, limit).tolist()],
            "absent": [False, *(name is None for name in names)],
            "outlined": [False, *(name in outlined for name in names)],
            "texts": ["Medial wall", *texts],
            "ends": [number(end, 3, signed=True) for end in (-limit, limit)],
        }
    measures = [(measure, placement.title(measure)) for measure in placement.panels]
    return {"meshes": meshes, "layers": layers, "measures": measures}
