"""Whether a reconstruction that another program made shows a given scan.

recon-all keeps its input as mri/orig/001.mgz. Pipelines reorient, denoise or average an image on the way
there, so voxels cannot be compared. Intensities at the same scanner coordinates can.
"""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.affines import apply_affine

#: The least correlation between two copies of one scan.
ALIKE = 0.8
#: Points are taken this near the image's centre: further out, any two heads agree that there is air.
_REACH_MM = 40


def shows(kept: Path, images: tuple[Path, ...]) -> bool | None:
    """Tell whether the image `kept` is a copy of one of `images`; None if they cannot be compared."""
    try:
        reference: Any = nibabel.load(kept)
        shape = np.array(reference.shape[:3])
        reach = np.minimum(_REACH_MM / np.array(reference.header.get_zooms()[:3]), (shape - 1) / 2)
        voxels = (shape - 1) / 2 + reach * np.random.default_rng(0).uniform(-1, 1, (5000, 3))
        points = apply_affine(reference.affine, voxels.round())
        wanted = _sample(reference, points)
        return any(_agree(wanted, _sample(nibabel.load(image), points)) for image in images)
    except Exception:  # nibabel and gzip have many ways to say that a file is no image
        return None


def _sample(image: Any, points: np.ndarray) -> np.ndarray:
    """Return the intensity of the voxel at each point, and 0 outside the image."""
    voxels = apply_affine(np.linalg.inv(image.affine), points).round().astype(int)
    inside = ((voxels >= 0) & (voxels < image.shape[:3])).all(axis=1)
    volume = np.asanyarray(image.dataobj).reshape(*image.shape[:3], -1)[..., 0]
    values = np.zeros(len(points))
    values[inside] = volume[tuple(voxels[inside].T)]
    return np.nan_to_num(values)


def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    if not (np.ptp(a) and np.ptp(b)):
        return np.array_equal(a, b)
    return bool(np.corrcoef(a, b)[0, 1] >= ALIKE)
