"""Values per region as GIFTI and NIfTI images, for Freeview, Workbench and Nilearn.

In both, a region that is not in the model is NaN, and whatever is no region at all is 0.
"""

import nibabel as nib
import numpy as np

from .parcels import Values
from .surface import SIDES, Hemisphere
from .volume import Segmentation


def surface_image(values: Values, hemisphere: Hemisphere, name: str) -> nib.GiftiImage:
    data = np.where(hemisphere.annotation < 0, np.float32(0), hemisphere.paint(values))
    array = nib.gifti.GiftiDataArray(data, intent="NIFTI_INTENT_SHAPE", meta={"Name": name})
    array.coordsys = None  # GIFTI allows a coordinate system on point sets alone
    # Workbench looks here to learn which surface the values belong on.
    structure = nib.gifti.GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{SIDES[hemisphere.side].title()}")
    return nib.GiftiImage(meta=structure, darrays=[array])


def volume_image(values: Values, segmentation: Segmentation, name: str) -> nib.Nifti1Image:
    image = nib.Nifti1Image(segmentation.paint(values), segmentation.affine)
    image.set_sform(segmentation.affine, segmentation.space)
    image.set_qform(segmentation.affine, segmentation.space)
    image.header.set_xyzt_units("mm")
    image.header.set_intent("estimate")
    image.header["descrip"] = name
    return image
