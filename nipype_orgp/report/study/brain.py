"""The report's section on the brain: the drawn maps, the cortex that can be turned, and every feature."""

import json
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ...errors import InputError, listing
from ...maps import WALL, Parcel, Weights, colours
from ..formatting import number

_DRAWINGS = ("weights", "pattern", "ranking")
_CAPTIONS_FILE = "captions.json"
_WEIGHTS_FILE = "weights.tsv"
#: The most pixels across and down. The width is half that of a figure of two columns, and the height is the
#: most that WebP allows, which a chart of thousands of features exceeds.
_PREVIEW_PIXELS = (1_080, 16_383)
_UNITS_PER_MM = 100


def drawing_files(maps_dir: Path) -> list[Path]:
    """Return the files that the report takes from the maps' folder, which must have them all."""
    files = [
        maps_dir / _CAPTIONS_FILE,
        maps_dir / _WEIGHTS_FILE,
        *(maps_dir / f"{name}.png" for name in _DRAWINGS),
    ]
    if missing := [file.name for file in files if not file.is_file()]:
        raise InputError(f"{maps_dir} lacks {listing(missing)}. Name the folder that `orgp maps` wrote.")
    return files


def read_drawings(maps_dir: Path, weights: Weights) -> dict[str, tuple[bytes, str]]:
    """Return the figures of the weights, the pattern and the ranking as WebP, each with its caption.

    The figures must have been drawn from these `weights`.
    """
    captions_file, weights_file, *images = drawing_files(maps_dir)
    drawn, own = pd.read_csv(weights_file, sep="\t").get("weight", []), weights.table["weight"]
    if len(drawn) != len(own) or not np.allclose(drawn, own, atol=1e-6):
        raise InputError(
            f"The maps in {maps_dir} were drawn from another model. Draw them again from these results."
        )
    captions = json.loads(captions_file.read_bytes())
    return {image.stem: (_as_webp(image), captions[image.stem]) for image in images}


def _as_webp(png: Path) -> bytes:
    """Shrink a figure for the screen, as WebP, in which a shaded brain takes little space."""
    with Image.open(png) as image:
        preview = image.convert("RGB")
    preview.thumbnail(_PREVIEW_PIXELS, reducing_gap=1)
    webp = BytesIO()
    preview.save(webp, "webp", quality=88, method=0)
    return webp.getvalue()


def surface_data(weights: Weights) -> dict[str, object] | None:
    """Pack the cortex and its colours for templates/study/surface.js, or return None if no feature is on it.

    Region 0 is the medial wall. The left hemisphere's regions follow, and then the right's.
    """
    placement = weights.placement()
    if not placement.panels:
        return None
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
    layers = {
        f"{kind} {measure}": _layer(weights, kind, measure, parcels)
        for kind in ("weights", "pattern")
        for measure in placement.panels
    }
    measures = [(measure, placement.title(measure)) for measure in placement.panels]
    return {"meshes": meshes, "layers": layers, "measures": measures}


def _layer(weights: Weights, kind: str, measure: str, parcels: list[Parcel]) -> dict[str, object]:
    """Give each region its colour and its text, for the weights or the pattern of one measure."""
    placement, significant = weights.placement(), weights.significant(kind)
    features = [placement.panels[measure].get(parcel) for parcel in parcels]
    values = weights.values(kind).reindex(features).to_numpy(float)
    limit = placement.limit(weights.values(kind).to_dict(), has_signal=weights.has_signal)
    texts = []
    for parcel, feature, value in zip(parcels, features, values, strict=True):
        if feature is None:
            texts.append(f"{placement.drawn_on.regions[parcel.name].title}: not in the model")
        else:
            mark = ", significant" if feature in significant else ""
            texts.append(f"{weights.title(feature)}: {number(value, 3, signed=True)}{mark}")
    return {
        "colours": [list(WALL), *colours(values, limit).tolist()],
        "absent": [False, *(feature is None for feature in features)],
        "texts": ["Medial wall", *texts],
        "ends": [number(end, 3, signed=True) for end in (-limit, limit)],
    }


def _packed(array: np.ndarray, dtype: str) -> str:
    return b64encode(np.rint(array).astype(dtype).tobytes()).decode()
