"""Users' further flags for recon-all: which can work, and which bear on the result."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from ..errors import InputError
from ..manifest import checksum
from .arguments import check_words

_THREADS = ("-openmp", "-threads", "-nthreads")
_IMAGES = ("-T2", "-t2", "-FLAIR", "-flair", "-xmask", "-twm", "-hippocampal-subfields-T2")
_FILES = (*_IMAGES, "-expert")
_PATHS = (*_FILES, "-gca-dir", "-gcs-dir", "-termscript", "-notify", "-waitfor")
_REFUSED = {
    "it says what is reconstructed": re.compile(
        r"-(i|s|sb|sd|sid|subject|subjid|base(-affine)?|long(itudinal|-samseg)?|hemi|[lr]h(-only)?)"
    ),
    "a whole reconstruction would not follow, or could not be told from a failure": re.compile(
        r"-(autorecon[-\w]+(?<!-all)|autorecon\d|dontrun|onlyversions|make|restart|sbatch.*|done|log|nolog)"
    ),
}
#: The flags that leave the stats files as they are, with the number of values that each takes.
_NO_EFFECT = {
    **dict.fromkeys(("-all", "-parallel", "-cw256", "-qcache", "-time", "-notime", "-allowcoredump"), 0),
    **dict.fromkeys(("-verbose", "-echo", "-debug", "-noisrunning", "-no-isrunning", "-xopts-use"), 0),
    **dict.fromkeys((*_THREADS, "-itkthreads", "-mail", "-notify", "-waitfor", "-umask", "-grp"), 1),
}


def split_flags(texts: Iterable[str], *, shared: bool = False, has_threads: bool = False) -> tuple[str, ...]:
    """Return flags as words, with full paths, or refuse those that cannot work.

    Flags that are `shared` go to many scans. With `has_threads`, the number of threads is already set.
    """
    words = [word for text in texts for word in text.split()]
    for index, (flag, value) in enumerate(pairwise(words), 1):
        if flag in _PATHS:
            words[index] = os.path.abspath(os.path.expanduser(value))
    check_words(words)
    for reason, pattern in _REFUSED.items():
        if refused := sorted(set(filter(pattern.fullmatch, words))):
            raise InputError(f"{shlex.join(refused)} cannot be a further flag: {reason}.")
    for flag, value in pairwise(words):
        if flag in _IMAGES and shared:
            raise InputError(
                f"{flag} cannot be a further flag: every scan would get the same image. Give each scan its "
                "own through the ReconAll interface."
            )
        if flag in _THREADS and has_threads:
            raise InputError(f"{flag} cannot be a further flag. Set the threads with --omp-nthreads {value}.")
        if flag in _FILES and not os.path.isfile(value):
            raise InputError(f"There is no file {value}, which {flag} names.")
    return tuple(words)


def as_options(words: Sequence[str]) -> tuple[str, ...]:
    """Return flags as they are recorded: a file counts by its content, wherever it lies."""
    options = list(words)
    for index, (flag, value) in enumerate(pairwise(words), 1):
        if flag in _FILES and os.path.isfile(value):
            options[index] = checksum(Path(value))[:16]
    return tuple(options)


def affecting_results(words: Sequence[str]) -> list[str]:
    dropped = {at + step for at, word in enumerate(words) for step in range(_NO_EFFECT.get(word, -1) + 1)}
    return [word for at, word in enumerate(words) if at not in dropped]


def check_known(words: Sequence[str], variables: Mapping[str, str]) -> None:
    """Ask the installed recon-all whether it knows these flags."""
    environment = tuple({**os.environ, **variables}.items())
    if words and (complaint := _complaint(tuple(words), environment)):
        raise InputError(f"recon-all cannot take the flags {' '.join(words)}: {complaint}")


@cache
def _complaint(words: tuple[str, ...], environment: tuple[tuple[str, str], ...]) -> str:
    # Given no subject, it reads its flags and stops.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(["recon-all", *words], cwd=scratch, env=dict(environment), capture_output=True)
    found = re.search(rb"[Ff]lag \S+ (unrecognized|requires).*", done.stdout + done.stderr)
    return found[0].decode(errors="replace") if found else ""
