"""The names and paths that recon-all can take.

It is a C shell script that uses its arguments unquoted: it splits them at spaces and expands wildcards in
them, however well they were quoted on the way in. With -help or -version anywhere among them, even inside a
path, it prints that and exits as if it had succeeded.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError

IMAGE_ENDINGS = (".nii", ".nii.gz", ".mgz", ".mgh")
_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_SUBJECT = re.compile(r"\w[\w.+@-]{0,199}")
STOP_WORDS = re.compile("-(help|version)")


def is_plain(path: Path) -> bool:
    """Tell whether recon-all can take this path. It follows links to folders, so where they lead counts."""
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return all(_PLAIN.fullmatch(str(one)) for one in (path, real))


def check_subject(name: str) -> None:
    if not _SUBJECT.fullmatch(name):
        raise InputError(
            f"FreeSurfer cannot take the subject name {name!r}. Start it with a letter or a digit, and use "
            "only those and . _ + @ - in it."
        )
    if ".long." in name or name.startswith("fsaverage"):
        raise InputError(f"FreeSurfer keeps names like {name!r} for its own use. Choose another.")


def check_words(words: Iterable[str]) -> None:
    for word in words:
        if not _PLAIN.fullmatch(word):
            raise InputError(f"recon-all cannot take {word!r}: it holds a space or a shell character.")
        if STOP_WORDS.search(word):
            raise InputError(
                f"recon-all cannot take {word!r}: it stops at -help or -version, even in a word."
            )


def without_stop_words(name: str) -> str:
    return STOP_WORDS.sub(r"_\1", name)


def is_image_file(file: Path) -> bool:
    """Tell a NIfTI or MGH file from one of a DICOM series, which needs the files beside it."""
    return file.name.lower().endswith(IMAGE_ENDINGS)


def check_image(image: Path) -> None:
    if not (_can_pass(image) or is_image_file(image)):
        raise InputError(
            f"recon-all cannot take the path {image}: it holds a space, a shell character, -help or "
            "-version. Move the scan, or convert it to NIfTI, which can be anywhere."
        )


def plain_link(file: Path, link: Path) -> Path:
    """Return `file` if recon-all can take its path, or else `link`, with the file's ending, leading to it."""
    if _can_pass(file):
        return file
    ending = next((one for one in IMAGE_ENDINGS if file.name.lower().endswith(one)), "")
    link = link.with_name(link.name + ending)
    link.symlink_to(file)
    return link


def _can_pass(file: Path) -> bool:
    return is_plain(file) and not STOP_WORDS.search(str(file))
