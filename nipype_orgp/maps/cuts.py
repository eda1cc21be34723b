"""Slices of the user's choosing, through Nilearn's volume display."""

from typing import Any

import nibabel as nib
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from nilearn.datasets import load_mni152_template
from nilearn.plotting import plot_img

from ..errors import InputError, listing
from .atlas import Atlas, scale_limit
from .figure import COLORMAP
from .sheet import HEADER, MARGIN, TITLES, WIDTH, Sheet
from .volume import load_segmentation
from .weights import Source, as_weights


def plot_volume(source: Source, *, kind: str = "weights", **options: Any) -> Figure:
    """Draw the NIfTI map, cortical ribbon included, over the MNI template.

    source, kind: as for `plot_weights`. Regions that have no value are left uncoloured.
    options: passed to `nilearn.plotting.plot_img`, such as display_mode="y", cut_coords=[-30, -20, -10].
    """
    weights = as_weights(source)
    values, segmentation = weights.values(kind), load_segmentation()
    if not Atlas().locate(values.index):
        raise InputError(f"The atlas has none of {listing(values.index)}. Draw them with plot_ranking.")
    limit = scale_limit(values, has_signal=weights.has_signal)
    data = segmentation.paint(values)
    # Nilearn hides whatever is 0, so a true 0 is nudged off it, too little to change its colour.
    data[(data == 0) & (segmentation.paint(values * 0 + 1) == 1)] = limit * 1e-5
    sheet = Sheet(2.8, TITLES[kind] if weights.classes else "", weights)
    defaults = {
        "bg_img": load_mni152_template(1),
        "cut_coords": None if "display_mode" in options else (-25, -15, -16),
        "cmap": COLORMAP,
        "vmin": -limit,
        "vmax": limit,
        "threshold": limit * 1e-6,
        "colorbar": True,
        "black_bg": False,
        "draw_cross": False,
        "resampling_interpolation": "nearest",
    }
    axes = sheet.axes(MARGIN, HEADER, WIDTH - 0.15, sheet.height - HEADER)
    image = nib.Nifti1Image(np.nan_to_num(data), segmentation.affine)
    with rc_context({"font.size": 7}):
        display = plot_img(image, figure=sheet.figure, axes=axes, **defaults | options | {"annotate": False})
    if options.get("annotate", True):
        display.annotate(size=7)
    return sheet.figure
