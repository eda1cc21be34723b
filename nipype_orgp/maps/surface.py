"""A hemisphere's mesh, sulcal shading and regions: an atlas on fsaverage5, or a user's own."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.datasets import fetch_surf_fsaverage
from numpy.typing import NDArray

from ..atlases import Atlas
from ..atlases.atlas import DATA
from ..errors import InputError
from ..paths import PathLike
from .region_names import cortical_region
from .tile import Parcel

SIDES = {"L": "left", "R": "right"}
# fsaverage5, 6 and 7 are nested: each one's first vertices are the coarser one's.
_FSAVERAGE_SIZES = (10_242, 40_962, 163_842)
_WALL_NAMES = {"unknown", "corpuscallosum", "medial_wall", "???"}
# Enough inflation to open the insula and the sulci, while the lobes keep their familiar shape.
_INFLATION = 0.7


@dataclass(frozen=True, eq=False)
class Hemisphere:
    side: str
    vertices: NDArray[np.float32]  # (n, 3), RAS, centred
    faces: NDArray[np.int32]  # (m, 3), counter-clockwise from outside
    shade: NDArray[np.float32]  # (n,), from 0.82 in a sulcus to 1 on a gyrus
    parcels: tuple[Parcel, ...]
    #: Each vertex's index into `parcels`, or -1 on the medial wall, on the annotation's own mesh.
    annotation: NDArray[np.intp]

    @property
    def labels(self) -> NDArray[np.intp]:
        """The annotation at `vertices`."""
        return self.annotation[: len(self.vertices)]


@cache
def load_hemisphere(side: str, atlas: Atlas) -> Hemisphere:
    """Return hemisphere "L" or "R" of fsaverage5, with the regions of a packaged atlas."""
    return read_hemisphere(side, DATA / f"{side.lower()}h.{atlas.annot}.annot")


def read_hemisphere(side: str, annot: PathLike) -> Hemisphere:
    """Read a .annot file, on fsaverage or on the subject in whose label/ folder it lies."""
    annot = Path(annot)
    if annot.name.startswith("rh." if side == "L" else "lh."):
        raise InputError(f"{annot} is given as the {SIDES[side]} hemisphere. Give lh first, then rh.")
    try:
        labels, _, encoded = nib.freesurfer.read_annot(annot)
        names = np.array([*(name.decode() for name in encoded), "unknown"])[labels]
    except Exception as error:  # nibabel raises plain Exception for a bad colour table
        raise InputError(
            f"{annot} cannot be read as an annotation ({error}). Give a file like label/lh.aparc.annot."
        ) from error
    regions, indices = np.unique(names, return_inverse=True)
    cortical = np.array([name.casefold() not in _WALL_NAMES for name in regions], bool)
    parcels = tuple(Parcel(cortical_region(str(name)), side) for name in regions[cortical])
    annotation = np.where(cortical, np.cumsum(cortical) - 1, -1)[indices]

    on_fsaverage = len(labels) in _FSAVERAGE_SIZES
    vertices, faces, depth = _fsaverage5(side) if on_fsaverage else _native(side, annot, len(labels))
    vertices = vertices - (vertices.min(0) + vertices.max(0)) / 2
    shade = 0.91 - 0.09 * np.tanh(1.5 * depth / (depth.std() or 1))
    return Hemisphere(
        side,
        vertices.astype(np.float32),
        faces.astype(np.int32),
        shade.astype(np.float32),
        parcels,
        annotation,
    )


def _fsaverage5(side: str) -> tuple[NDArray, NDArray, NDArray]:
    paths = fetch_surf_fsaverage("fsaverage5")  # which comes with Nilearn, so nothing is downloaded
    (inflated, faces), (pial, _), (depth,) = (
        [array.data for array in nib.GiftiImage.from_filename(paths[f"{what}_{SIDES[side]}"]).darrays]
        for what in ("infl", "pial", "sulc")
    )
    return _INFLATION * inflated + (1 - _INFLATION) * pial, faces, depth


def _native(side: str, annot: Path, size: int) -> tuple[NDArray, NDArray, NDArray]:
    inflated = annot.absolute().parent.parent / "surf" / f"{side.lower()}h.inflated"
    problem = (
        f"{annot} has {size:,} vertices, so it is not on fsaverage, and no mesh of that size can be read "
        f"from {inflated} and its .sulc file. Leave the annotation in its subject's label folder, or use "
        "fsaverage's."
    )
    try:
        vertices, faces = nib.freesurfer.read_geometry(inflated)
        depth = nib.freesurfer.read_morph_data(inflated.with_suffix(".sulc"))
    except (OSError, ValueError, IndexError) as error:
        raise InputError(problem) from error
    if not len(vertices) == len(depth) == size:
        raise InputError(problem)
    return vertices, faces, depth
