"""The programs whose measurements differ too much for a model of one to stage the scans of another."""

OLD_FREESURFER = "FreeSurfer before 6"
#: FastSurfer was trained to reproduce it, and counts as it.
FREESURFER = "FreeSurfer 6 and later"
SAMSEG = "SAMSEG"
SYNTHSEG = "SynthSeg"


def major_version(version: str) -> str:
    return version.partition(".")[0]


def program_of(version: str) -> str:
    """Return the program that a release of FreeSurfer counts as, or "" if the release is not known."""
    major = major_version(version)
    return "" if not major.isdecimal() else OLD_FREESURFER if int(major) < 6 else FREESURFER


def method_of(program: str) -> str:
    """FreeSurfer's releases may share a training set; other programs' volumes are other quantities."""
    return "recon-all" if program in (OLD_FREESURFER, FREESURFER) else program
