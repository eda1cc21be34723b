"""The programs whose measurements differ too much for a model of one to stage the scans of another."""

import re
from functools import lru_cache

OLD_FREESURFER = "FreeSurfer before 6"
#: FastSurfer was trained to reproduce it, and counts as it.
FREESURFER = "FreeSurfer 6 and later"
SAMSEG = "SAMSEG"
SYNTHSEG = "SynthSeg"
#: Their CSF is all the fluid around the brain: another structure than aseg's, and 300 times its size.
OUTER_CSF = (SAMSEG, SYNTHSEG)

_BY_NAME = {name: name for name in (OLD_FREESURFER, FREESURFER, SAMSEG, SYNTHSEG)} | {
    "FastSurfer": FREESURFER
}
_RELEASE = re.compile(r"\d+(?:[.,]\d+)+|^(?:v|fs|freesurfer)?[ _-]*\d$", re.IGNORECASE)


def release_in(text: str) -> str:
    """Return the release of FreeSurfer that a build stamp or a cell names; any other text stays as it is.

    >>> release_in("freesurfer-Linux-centos6_x86_64-stable-pub-v5.3.0-HCP"), release_in("FS7")
    ('5.3.0', '7')
    """
    found = None if program_named(text) else _RELEASE.search(text)
    return re.sub(r"^\D+", "", found[0]).replace(",", ".") if found else text


def program_named(text: str) -> str:
    return next((program for name, program in _BY_NAME.items() if name.casefold() in text.casefold()), "")


def major_version(version: str) -> str:
    """Return FreeSurfer's major version, or "" for another program's, such as 'FastSurfer 2.3.0'."""
    return "" if program_named(version) else version.partition(".")[0]


@lru_cache(maxsize=256)
def program_of(text: str) -> str:
    """Return the program that a release of FreeSurfer, or a program's name, counts as, or ""."""
    major = major_version(text)
    if not major.isdecimal():
        return program_named(text)
    return OLD_FREESURFER if int(major) < 6 else FREESURFER


def method_of(program: str) -> str:
    """FreeSurfer's releases may share a training set; other programs' volumes are other quantities."""
    return "recon-all" if program in (OLD_FREESURFER, FREESURFER) else program
