"""A labelled volume and the anatomy behind it: FreeSurfer's aparc+aseg in MNI space, or a user's own."""

from dataclasses import dataclass
from functools import cache, cached_property

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..freesurfer.regions import REGIONS
from ..output import PathLike
from .parcels import Parcel, Values, parcel_values
from .shipped import ATLASES, nilearn_file

_PARCELS = {
    label: Parcel(region.name, side, region.kind)
    for region in REGIONS
    for label, side in zip(region.labels, "LR" if region.paired else [""], strict=False)
}
_TEMPLATE = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


@dataclass(frozen=True, eq=False)
class Segmentation:
    ids: NDArray[np.uint16]  # FreeSurfer's label of each voxel
    affine: NDArray[np.float64]
    space: str  # NIfTI's name for what the affine maps to

    @cached_property
    def parcels(self) -> dict[int, Parcel]:
        """The regions that this volume holds, by label."""
        present = np.zeros(2**16, bool)
        present[self.ids] = True
        return {label: parcel for label, parcel in _PARCELS.items() if present[label]}

    @cached_property
    def deep(self) -> dict[int, Parcel]:
        """Those of `parcels` that are not cortex."""
        return {label: parcel for label, parcel in self.parcels.items() if parcel.kind == "volume"}

    def paint(self, values: Values) -> NDArray[np.float32]:
        """Return a value per voxel: NaN in a region outside the model, and 0 where there is no region."""
        by_label = np.zeros(2**16, np.float32)
        by_label[list(self.parcels)] = parcel_values(values, list(self.parcels.values()))
        return by_label[self.ids]

    @cached_property
    def upright(self) -> "Segmentation":
        """The same with axes running right, forward and up, cropped to the brain and a margin."""
        image = nib.as_closest_canonical(nib.Nifti1Image(self.ids, self.affine))
        ids = np.asarray(image.dataobj)
        used = [np.flatnonzero(ids.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        box = tuple(slice(along[0], along[-1] + 1) for along in used)
        margin = 5
        corner = [along[0] - margin for along in used]
        affine = image.affine @ nib.affines.from_matvec(np.eye(3), corner)
        return Segmentation(np.pad(ids[box], margin), affine, self.space)

    def anatomy(self, axis: int, index: int) -> NDArray[np.float64]:
        """Return one slice's T1 brightness from 0 to 1; outside MNI space, one grey for all tissue."""
        ids = self.ids.take(index, axis)
        if self.space != "mni":
            # The midline passes between the hemispheres, so the slices around it lend an outline.
            around = self.ids.take(index + np.arange(-4, 5), axis, mode="clip").any(axis)
            return np.where(ids > 0, 0.6, 0.8 * around)
        template, affine = _template()
        voxels = np.insert(np.indices(ids.shape), axis, index, axis=0).transpose(1, 2, 0)
        places = nib.affines.apply_affine(np.linalg.solve(affine, self.affine), voxels).round().astype(int)
        inside = ((places >= 0) & (places < template.shape)).all(-1)
        return template[tuple(np.moveaxis(places * inside[..., None], -1, 0))] * inside / template.max()


@cache
def _template() -> tuple[NDArray, NDArray[np.float64]]:
    image = nib.Nifti1Image.from_filename(nilearn_file(_TEMPLATE))
    return np.asarray(image.dataobj), image.affine


@cache
def load_segmentation() -> Segmentation:
    image = nib.as_closest_canonical(nib.load(ATLASES / "aparc+aseg.nii.gz"))
    return Segmentation(np.asarray(image.dataobj), image.affine, "mni")


def read_segmentation(path: PathLike) -> Segmentation:
    """Read a user's aparc+aseg, as .mgz or NIfTI, keeping its grid and space."""
    remedy = "Give a volume of FreeSurfer's labels, such as mri/aparc+aseg.mgz."
    try:
        image = nib.squeeze_image(nib.load(path))
        data = np.asarray(image.dataobj)
    except Exception as error:  # each of nibabel's formats has errors of its own
        raise InputError(f"{path} cannot be read as a volume ({error}). {remedy}") from error
    if data.ndim != 3:
        raise InputError(f"{path} has {data.ndim} dimensions, not 3. {remedy}")
    if not (data == np.round(data)).all() or data.min() < 0 or data.max() >= 2**16:
        raise InputError(f"{path} holds values that are not labels. {remedy}")
    ids = data.astype(np.uint16)
    # A T1 image holds whole numbers too, but every one of them; FreeSurfer's labels leave wide gaps.
    if np.isin(np.arange(100, 120), ids).all():
        raise InputError(f"{path} looks like an image of intensities, not labels. {remedy}")
    space = "scanner"
    if isinstance(image.header, nib.Nifti1Header):
        codes = (image.header.get_value_label(f"{form}_code") for form in ("sform", "qform"))
        space = next((code for code in codes if code != "unknown"), "aligned")
    segmentation = Segmentation(ids, image.affine, space)
    if not segmentation.parcels:
        raise InputError(f"{path} holds none of FreeSurfer's regions. {remedy}")
    return segmentation
