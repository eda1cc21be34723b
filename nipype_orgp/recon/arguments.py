"""The names and paths that recon-all can take.

It is a C shell script that uses its arguments unquoted: it splits them at spaces and expands wildcards in
them, however well they were quoted on the way in.
"""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_SUBJECT = re.compile(r"\w[\w.+@-]{0,199}")
_ONE_FILE_IMAGES = (".nii", ".nii.gz", ".mgz", ".mgh")
_PLACING_FLAGS = {"-i", "-s", "-sb", "-sd", "-sid", "-subject", "-subjid", "-base", "-long", "-hemi"}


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


def split_flags(texts: Iterable[str]) -> tuple[str, ...]:
    """Return further flags for recon-all as words."""
    words = tuple(word for text in texts for word in text.split())
    check_words(words)
    if placing := sorted(_PLACING_FLAGS.intersection(words)):
        raise InputError(f"{shlex.join(placing)} cannot be a further flag: it says what is reconstructed.")
    return words


def check_image(image: Path) -> None:
    if not is_plain(image) and not image.name.lower().endswith(_ONE_FILE_IMAGES):
        raise InputError(
            f"recon-all cannot take the path {image}: it holds a space or a shell character. Move the "
            "scan, or convert it to NIfTI, which can be anywhere."
        )


def plain_link(file: Path, link: Path) -> Path:
    """Return `file` if recon-all can take its path, or else `link`, with the file's ending, leading to it."""
    if is_plain(file):
        return file
    ending = next((one for one in _ONE_FILE_IMAGES if file.name.lower().endswith(one)), "")
    link = link.with_name(link.name + ending)
    link.symlink_to(file)
    return link
