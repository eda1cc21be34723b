"""Digests of what files hold, for telling whether a result is still current."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..limits import TABLE_BYTES
from ..manifest import checksum
from ..paths import PathLike


def digest(files: Iterable[PathLike]) -> str:
    """Return one digest of the files' names and contents. Time stamps play no part in it."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file) + b"\0" + file_digest(file).encode())
    return total.hexdigest()


def file_digest(file: PathLike) -> str:
    """Return a digest of one file's content, or a word on why it was not read."""
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > TABLE_BYTES:  # its reader refuses it, which must not wait for us
            return f"{status.st_size} bytes at {status.st_ctime_ns}"
        return checksum(file)
    except OSError as error:
        return f"error {error.errno}"


def files_under(path: Path) -> list[Path]:
    """Return every file below a folder, in a fixed order; for anything else, the path itself."""
    return sorted(one for one in path.rglob("*") if not one.is_dir()) if path.is_dir() else [path]


def paths_in(value: object) -> Iterator[Path]:
    """Yield the absolute paths in a trait's value, however they are nested."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from paths_in(item)
    elif isinstance(value, str | os.PathLike) and os.path.isabs(value):
        yield Path(value)
