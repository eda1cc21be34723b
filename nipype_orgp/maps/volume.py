"""A labelled volume and the anatomy behind it: FreeSurfer's aparc+aseg in MNI space, or a user's own."""

from dataclasses import dataclass
from functools import cache, cached_property

import nibabel as nib
import numpy as np
from nilearn.datasets import load_mni152_template
from numpy.typing import NDArray

from ..atlases import ASEG, Atlas, cortical_atlases, load_atlas
from ..atlases.atlas import DATA
from ..errors import InputError
from ..paths import PathLike
from .tile import Parcel


@dataclass(frozen=True, eq=False)
class Segmentation:
    ids: NDArray[np.uint16]  # FreeSurfer's label of each voxel
    affine: NDArray[np.float64]
    space: str  # NIfTI's name for what the affine maps to

    @cached_property
    def deep(self) -> dict[int, Parcel]:
        """The subcortical regions that this volume holds, by label."""
        return self._parcels(load_atlas(ASEG))

    @cached_property
    def ribbon(self) -> dict[int, Parcel]:
        """Its regions of the cortex, by label."""
        return self._parcels(*cortical_atlases())

    def _parcels(self, *atlases: Atlas) -> dict[int, Parcel]:
        present = np.zeros(2**16, bool)
        present[self.ids] = True
        return {
            label: Parcel(region.name, side)
            for atlas in atlases
            for region in atlas.regions.values()
            for label, side in zip(region.labels, [""] if region.midline else "LR", strict=False)
            if present[label]
        }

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
        image = load_mni152_template(1)
        template, affine = np.asarray(image.dataobj), image.affine
        voxels = np.insert(np.indices(ids.shape), axis, index, axis=0).transpose(1, 2, 0)
        places = nib.affines.apply_affine(np.linalg.solve(affine, self.affine), voxels).round().astype(int)
        inside = ((places >= 0) & (places < template.shape)).all(-1)
        return template[tuple(np.moveaxis(places * inside[..., None], -1, 0))] * inside


@cache
def load_segmentation(name: str) -> Segmentation:
    image = nib.as_closest_canonical(nib.load(DATA / name))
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
    if not (segmentation.deep or segmentation.ribbon):
        raise InputError(f"{path} holds none of FreeSurfer's regions. {remedy}")
    return segmentation
