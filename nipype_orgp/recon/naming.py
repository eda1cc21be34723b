"""Naming the folders of images that are not in a BIDS dataset."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from .arguments import check_subject
from .t1 import group_echoes, without_echo

_ENDING = re.compile(r"(_T1w)?\.(nii(\.gz)?|mg[zh])$", re.IGNORECASE)
# Names that say what a file or a folder is, and not whose.
_GENERIC = re.compile(r"t1w?|mprage|anat|struct(ural)?|mri|orig|rawavg|nifti|nii", re.IGNORECASE)


def name_images(images: Sequence[Path]) -> dict[str, tuple[Path, ...]]:
    """Return each scan's image, or echoes, by the name of its file or else of the folder that it is in.

    >>> list(name_images([Path("sub-01_ses-2_T1w.nii.gz"), Path("p 2/mri/orig.mgz")]))
    ['sub-01_ses-2', 'p_2']
    """
    scans: dict[str, tuple[Path, ...]] = {}
    for echoes in group_echoes(list(dict.fromkeys(Path(os.path.abspath(image)) for image in images))):
        name = _name(echoes[0])
        if name in scans:
            raise InputError(
                f"{scans[name][0]} and {echoes[0]} would both be called {name}. Rename one, or link to it "
                "under a name of its own."
            )
        check_subject(name)
        scans[name] = tuple(echoes)
    return scans


def _name(image: Path) -> str:
    stem = _ENDING.sub("", without_echo(image.name))
    names = (stem, *(folder.name for folder in image.parents))
    if stem == "001" and image.parent.name == "orig":  # recon-all's copy of its input
        names = names[1:]
    own = [name for name in names if name and not _GENERIC.fullmatch(name)] or [stem]
    name = f"{own[1]}_{own[0]}" if own[0].startswith("ses-") and own[1:] else own[0]
    return re.sub(r"^\W|[^\w.+@-]", "_", name)
