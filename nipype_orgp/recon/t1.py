"""Whether an image can be a T1 of a head, as far as can be told before it is segmented."""

import gzip
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.affines import voxel_sizes

from ..errors import InputError
from .arguments import is_image_file
from .record import stamp

#: The narrowest side of a brain is about 110 mm; no head coil sees 600.
FIELD_MM = (100, 600)
#: The hippocampus is about 10 mm high.
LARGEST_VOXEL_MM = 4
_FEWEST_INTENSITIES = 16
_ECHO = re.compile(r"_echo-\d+")


def header_problem(images: Sequence[Path]) -> str:
    """Say why one of these images cannot be segmented, from their headers; '' if they show no reason."""
    for image in filter(is_image_file, images):
        if problem := _header_problem(image, stamp(image)):
            return f"{image} {problem}"
    return ""


@lru_cache(maxsize=4096)  # an MGZ file has to be inflated to its end
def _header_problem(file: Path, _stamp: str) -> str:
    try:
        image: Any = nibabel.load(file)
        shape, dtype, affine = tuple(map(int, image.shape)), image.get_data_dtype(), image.affine
    except Exception as error:  # nibabel and gzip have many ways to say that a file is no image
        return _unreadable(error)
    dimensions = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape[:3]) < 2:
        return f"is not a volume: it has {dimensions} voxels. Convert the whole series"
    if np.prod(shape[3:]) != 1:
        return f"is 4-D ({dimensions}), and a T1 is one volume. Give the T1 alone"
    if dtype.kind not in "iuf":
        return "holds colours or complex numbers. Give the T1's magnitude image"
    if (
        file.suffix.lower() == ".nii"
        and file.stat().st_size < image.dataobj.offset + dtype.itemsize * math.prod(shape)
    ):
        return "is cut short: the file is smaller than its header says. Copy or convert it again"
    unoriented = "sform_code" in image.header and not (
        image.header["sform_code"] or image.header["qform_code"]
    )
    if unoriented or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        return "has no valid orientation in its header, so left cannot be told from right. Convert it again"
    sizes = voxel_sizes(affine)
    field = sizes * shape[:3]
    if field.min() < FIELD_MM[0] or field.max() > FIELD_MM[1]:
        return f"covers {_mm(field)}, which is not a whole head. Check its voxel sizes, or use another scan"
    if sizes.max() > LARGEST_VOXEL_MM + 0.01:
        return f"has voxels of {_mm(sizes)}, too coarse to measure a hippocampus. Use a 3-D T1 of about 1 mm"
    return ""


def voxel_problem(images: Sequence[Path]) -> str:
    """Say why one of these images cannot be segmented, from their voxels; '' if they show no reason."""
    for file in filter(is_image_file, images):
        try:
            voxels = _voxels(nibabel.load(file))
            if file.name.lower().endswith("gz"):  # nibabel stops before the checksum
                with gzip.open(file) as stream:
                    stream.seek(0, 2)
        except Exception as error:
            return f"{file} {_unreadable(error)}"
        sample = voxels[::2, ::2, ::2]
        if (count := len(np.unique(sample[np.isfinite(sample)]))) < _FEWEST_INTENSITIES:
            what = "is empty" if count < 2 else f"has only {count} intensities, as a mask has"
            return f"{file} {what}. Give the T1 itself"
    return ""


def is_wider_than(images: Sequence[Path], mm: float) -> bool:
    loaded: list[Any] = [nibabel.load(image) for image in filter(is_image_file, images)]
    return any((voxel_sizes(image.affine) * image.shape[:3]).max() > mm for image in loaded)


def group_echoes(images: Sequence[Path]) -> list[list[Path]]:
    """Return the images of each run: those whose names differ only in BIDS's `_echo-N`."""
    runs = defaultdict(list)
    for image in images:
        runs[image.with_name(without_echo(image.name))].append(image)
    return list(runs.values())


def without_echo(name: str) -> str:
    return _ECHO.sub("", name)


def combine_echoes(images: Sequence[Path], folder: Path) -> list[Path]:
    """Return an image for each run: its only one, or the root mean square of its echoes, put in `folder`."""
    runs = []
    for number, echoes in enumerate(group_echoes(images), 1):
        if len(echoes) == 1:
            runs.append(echoes[0])
            continue
        loaded: list[Any] = [nibabel.load(echo) for echo in echoes]
        first = loaded[0]
        if any(
            one.shape != first.shape or not np.allclose(one.affine, first.affine, atol=0.01) for one in loaded
        ):
            raise InputError(f"the echoes of {echoes[0]} are not on one grid. Convert them again")
        squares = sum(np.square(_voxels(one), dtype=np.float32) for one in loaded)
        combined = nibabel.Nifti1Image(np.sqrt(squares / len(loaded)), first.affine)
        combined.set_qform(first.affine, "scanner")
        combined.header.set_xyzt_units("mm")
        combined.header["descrip"] = first.header.get("descrip", b"")
        runs.append(folder / f".rms-{number}.nii.gz")
        combined.to_filename(runs[-1])
    return runs


def _voxels(image: Any) -> np.ndarray:
    return np.asanyarray(image.dataobj).reshape(image.shape[:3])


def _unreadable(error: Exception) -> str:
    detail = str(error).partition("\n")[0].rstrip(".")
    return f"is cut short, damaged or no image ({detail}). Copy or convert it again"


def _mm(lengths: np.ndarray) -> str:
    return " x ".join(f"{length:.3g}" for length in lengths) + " mm"
