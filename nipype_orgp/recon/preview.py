"""Slices through a finished segmentation and its T1, with what the two images say about its quality."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .image_quality import image_quality
from .tissues import HIPPOCAMPUS, LABELS, OTHER, VENTRICLES, tissues

logger = logging.getLogger(__name__)

#: Where SAMSEG, recon-all and FastSurfer keep their labels, and the T1 on the same grid; best first.
_LABELS = ("seg.mgz", "mri/aparc+aseg.mgz", "mri/aparc.DKTatlas+aseg.deep.mgz", "mri/aseg.mgz")
_T1S = ("mode01_bias_corrected.mgz", "mri/nu.mgz", "mri/orig_nu.mgz", "mri/orig.mgz")
#: In a subject that we made.
KEPT = "scripts/orgp-preview.npz"

#: The left edge of each slice in a preview, and its right edge; they are coronal, axial, left and right.
EDGES = (0, 160, 320, 520, 720)
HEIGHT = 196
_MARGIN_MM = 8


class Preview(NamedTuple):
    #: Four slices side by side, at 1 mm a pixel, with the person's left on the left.
    t1: NDArray[np.uint8]
    labels: NDArray[np.int16]
    #: The share of labelled voxels that are nearer to another tissue's intensity than to their own.
    mismatch: float
    #: Why the scan must not be scored; '' if the images show no reason.
    problem: str


def image_files(folder: Path) -> tuple[Path, Path] | None:
    """Return a subject's labels and the T1 under them, if it has both."""

    def first(names: tuple[str, ...]) -> Path | None:
        return next((folder / name for name in names if os.path.isfile(f"{folder}/{name}")), None)

    return (labels, t1) if (labels := first(_LABELS)) and (t1 := first(_T1S)) else None


def load_preview(folder: Path, cache: Path | None = None, *, keep: bool = False) -> Preview | None:
    """Return the preview of a subject's folder, or None if its images are not there.

    One that had to be made is kept in the folder `cache` or, with `keep`, in the subject's own.
    """
    if not (files := image_files(folder)):
        return None
    source = " ".join(f"{file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]
    stores = [folder / KEPT, *([cache / f"{name}.npz"] if cache else [])]
    for store in stores:
        with suppress(Exception), np.load(store) as kept:  # absent or damaged, it is made again
            if kept["source"] == source:
                return Preview(kept["t1"], kept["labels"], float(kept["mismatch"]), str(kept["problem"]))
    try:
        preview = _make(*files)
    except Exception as error:  # nibabel and gzip have many ways to say that a file is no image
        logger.warning("No picture of %s, whose images cannot be read: %s", folder, error)
        return None
    if cache or keep:
        with suppress(OSError):
            stores[-1].parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(stores[-1], source=source, **preview._asdict())
    return preview


def _make(label_file: Path, t1_file: Path) -> Preview:
    (labels, sizes), (t1, _) = _load_ras(label_file), _load_ras(t1_file)
    if labels.shape != t1.shape:
        raise ValueError(f"{label_file.name} and {t1_file.name} are not on one grid")
    labels, t1 = labels.astype(np.int16), np.nan_to_num(t1)
    tissue = tissues(labels)
    mismatch, white, problem = image_quality(t1, tissue, sizes)
    t1_slices, label_slices = _slices(t1, labels, tissue, sizes)
    shades = np.clip(t1_slices * (190 / (white or 1)), 0, 255).astype(np.uint8)
    return Preview(shades, label_slices, mismatch, problem)


def _load_ras(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxels with their axes to the right, the front and the top, and their sizes in mm."""
    import nibabel

    image: Any = nibabel.as_closest_canonical(nibabel.squeeze_image(nibabel.load(file)))
    return np.asanyarray(image.dataobj), nibabel.affines.voxel_sizes(image.affine)


def _slices(
    t1: np.ndarray, labels: np.ndarray, tissue: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, NDArray[np.int16]]:
    """Cut through the hippocampi and the ventricles. Nothing far from the brain is kept."""

    def profile(mask: np.ndarray, axis: int) -> np.ndarray:
        counts = mask.sum(axis=tuple(other for other in range(3) if other != axis))
        return counts if counts.any() else np.ones_like(counts)

    def middle(mask: np.ndarray, axis: int) -> int:
        return round(np.average(np.arange(mask.shape[axis]), weights=profile(mask, axis)))

    extents = [np.flatnonzero(profile(tissue != OTHER, axis))[[0, -1]] for axis in range(3)]

    def pixels(axis: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The voxel under each pixel along an axis, and whether it is shown."""
        (low, high), margin = extents[axis], _MARGIN_MM / sizes[axis]
        at = np.floor((low + high) / 2 + (np.arange(count) - count / 2) / sizes[axis] + 0.5).astype(int)
        inside = at.clip(0, t1.shape[axis] - 1)
        return inside, (at == inside) & (at >= low - margin) & (at <= high + margin)

    cuts = [
        (1, middle(tissue == HIPPOCAMPUS, 1)),
        (2, int(profile(tissue == VENTRICLES, 2).argmax())),
        *((0, middle(labels == side, 0)) for side in LABELS[HIPPOCAMPUS]),
    ]
    strips: tuple[list[np.ndarray], ...] = ([], [])
    for (axis, index), width in zip(cuts, np.diff(EDGES).tolist(), strict=True):
        across, up = (other for other in range(3) if other != axis)
        (columns, shown_columns), (rows, shown_rows) = pixels(across, width), pixels(up, HEIGHT)
        for strip, volume in zip(strips, (t1, labels), strict=True):
            plane = np.moveaxis(volume, axis, 0)[index][np.ix_(columns, rows)]
            strip.append((plane * np.outer(shown_columns, shown_rows)).T[::-1])
    return np.hstack(strips[0]), np.hstack(strips[1])
