"""Choose slices that pass through every deep structure, and rasterise them."""

from functools import lru_cache
from typing import NamedTuple

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from .tile import FINE, TISSUE, Tile, outline
from .volume import Segmentation

SAGITTAL, CORONAL, AXIAL = range(3)
# Each slice is put where it best shows these structures, so the same plan serves a user's own volume.
_PLAN = (
    (SAGITTAL, ("CC_Anterior", "CC_Central", "CC_Posterior", "3rd-Ventricle", "4th-Ventricle", "CSF")),
    (CORONAL, ("Accumbens-area",)),
    (CORONAL, ("Hippocampus", "Amygdala", "Inf-Lat-Vent")),
    (AXIAL, ("Hippocampus", "Amygdala")),
    (AXIAL, ("Thalamus", "Caudate", "Putamen", "Pallidum", "Lateral-Ventricle")),
)
_IF_ROOM = (CORONAL, ("Cerebellum-White-Matter", "4th-Ventricle", "Lateral-Ventricle"))
_VISIBLE = 20  # voxels of a slice


class Cut(NamedTuple):
    axis: int
    position: int  # in voxels of the upright volume
    subjects: tuple[str, ...]  # the structures that it is there to show
    title: str
    size: tuple[float, float]  # across and up, in mm


@lru_cache(maxsize=4)
def plan_cuts(segmentation: Segmentation, roomy: bool) -> tuple[Cut, ...]:
    """Follow the plan, then add a coronal slice for any structure that it missed."""
    volume, deep = segmentation.upright, segmentation.deep
    zooms = nib.affines.voxel_sizes(volume.affine)
    inside = np.isin(np.arange(2**16), list(deep)).take(volume.ids)
    voxels, labels = np.nonzero(inside), np.extract(inside, volume.ids)
    cuts: list[Cut] = []

    def add(axis: int, names: tuple[str, ...]) -> None:
        areas = [
            np.bincount(voxels[axis][labels == label], minlength=volume.ids.shape[axis])
            for label, parcel in deep.items()
            if parcel.name in names
        ]
        if areas:
            position = int(np.sum([np.sqrt(area / area.max()) for area in areas], axis=0).argmax())
            centre = np.array(volume.ids.shape) / 2
            centre[axis] = position
            mm = round(nib.affines.apply_affine(volume.affine, centre)[axis])
            across, up = np.delete(zooms * volume.ids.shape, axis)
            cuts.append(Cut(axis, position, names, f"{'xyz'[axis]} = {mm}", (across, up)))

    def shows(cut: Cut, label: int) -> bool:
        area = np.count_nonzero(volume.ids.take(cut.position, cut.axis) == label)
        return bool(area >= (1 if deep[label].name in cut.subjects else _VISIBLE))

    for axis, names in (*_PLAN[:3], _IF_ROOM, *_PLAN[3:]) if roomy else _PLAN:
        add(axis, names)
    for name in dict.fromkeys(parcel.name for parcel in deep.values()):
        if not any(shows(cut, label) for label in deep if deep[label].name == name for cut in cuts):
            add(CORONAL, (name,))
    return tuple(cuts)


@lru_cache(maxsize=12)
def render_cut(segmentation: Segmentation, cut: Cut, scale: float, line: int) -> Tile:
    """Draw a slice at `scale` pixels per mm, with the brain's left on the left, or its front on the right."""
    volume = segmentation.upright
    ids = np.asarray(volume.ids.take(cut.position, cut.axis)).T[::-1]
    t1 = volume.anatomy(cut.axis, cut.position).T[::-1]
    width, height = (int(mm * scale) for mm in cut.size)

    brain = np.clip(4 * _enlarge((t1 > 0.1) | (ids > 0), (height, width), 1.0) - 1.5, 0, 1)
    inner = _enlarge(t1, (height, width), 0.55) / _enlarge(t1 > 0.1, (height, width), 0.55).clip(1e-3)
    light = 1 - brain * (0.66 - 0.66 * inner.clip(0, 1))

    fine = np.full((FINE * height, FINE * width), TISSUE, np.int16)
    lead = np.full(fine.shape, 0.4, np.float32)
    for index, (label, parcel) in enumerate(segmentation.deep.items()):
        if not (mask := ids == label).any():
            continue
        # Small structures are blurred least, and those that the slice is for are never smoothed away.
        blur = round(float(np.clip(np.sqrt(mask.sum()) / 10, 0.7, 1.1)), 1)
        (rows, down), (columns, across) = (
            _near(_kernel(fine.shape[axis], mask.shape[axis], blur), mask.any(1 - axis)) for axis in (0, 1)
        )
        membership = down @ mask.astype(np.float32) @ across.T
        if parcel.name in cut.subjects:
            membership /= membership.max()
        wins = membership > lead[rows, columns]
        fine[rows, columns][wins] = index
        lead[rows, columns][wins] = membership[wins]
    light[fine[::FINE, ::FINE] >= 0] = 1

    parcels = list(segmentation.deep.values())
    borders = fine
    if cut.axis == SAGITTAL:  # the midline wanders between a structure's two sides, which is no border
        names = [parcel.name for parcel in parcels]
        borders = np.array([*map(names.index, names), TISSUE], np.int16)[fine]
    return Tile(parcels, fine[::FINE, ::FINE].copy(), outline(light, borders, line))


@lru_cache(maxsize=32)
def _kernel(pixels: int, voxels: int, blur: float) -> NDArray[np.float32]:
    """Return the (pixels, voxels) matrix that enlarges one axis through a Gaussian of SD `blur` voxels."""
    centres = (np.arange(pixels) + 0.5) * voxels / pixels - 0.5
    distance = (centres[:, None] - np.arange(voxels)).astype(np.float32) / blur
    weights = np.exp(-0.5 * np.minimum(distance**2, 30))
    return weights / weights.sum(1, keepdims=True)


def _near(kernel: NDArray, occupied: NDArray) -> tuple[slice, NDArray]:
    """Cut a kernel down to the pixels that the occupied voxels reach."""
    reached = np.flatnonzero(kernel @ occupied > 0.01)
    span = slice(reached[0], reached[-1] + 1) if len(reached) else slice(0, 1)
    return span, kernel[span]


def _enlarge(image: NDArray, shape: tuple[int, int], blur: float) -> NDArray[np.float32]:
    down, across = (_kernel(shape[axis], image.shape[axis], blur) for axis in (0, 1))
    return down @ image.astype(np.float32) @ across.T
