"""Telling the files that orgp wrote from a user's own: by a folder's manifest, or by how they begin."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .paths import FORMATS, PathLike

MANIFEST = ".orgp-run.json"
#: The owner of the files that make up a whole folder of results.
WHOLE_FOLDER = "."
FIGURE_SUFFIXES = tuple(f".{name}" for name in FORMATS)

# Most commands of 0.1.0 kept no manifest, so no pattern is ever taken away. A new kind of file needs none.
_SIGNATURE = re.compile(
    b"|".join(
        [
            rb"participant_id[\t,].*[\t,](icv|freesurfer_version|atlas|stream|scan_date)[\t,]flags\n",
            rb"participant_id[\t,].*predicted[\t,]orchid[\t,]orchid_sd[\t,]",
            rb"participant_id[\t,].*group[\t,]months_to_conversion\b",
            rb"participant_id\treason\n\Z",
            rb"repeat\tfold\t\w+_(thickness|volume)\t",
            rb"feature\tweight\tweight_sd\tpattern\t",
            rb'{\s*"format": "nipype-orgp model"',
            rb'{\s*"format_version": 1,\s*"design": ',
            rb'{\s*"weights": ".*",\s*"pattern": ".*",\s*"ranking": "',
            rb'(?s:{.*"GeneratedBy": \[\s*{\s*"Name": "orgp")',
            rb"\*_features.tsv\n\*predictions.tsv\n",
            rb"(?s:.{0,1000}(<Value>|\0)orgp (weights|pattern))",
            rb"(?s:<!doctype html>.{0,300}'none'; img-src data:; style-src 'unsafe-inline'; script-src )",
        ]
    )
)
# Files that anyone could have made. They count as ours only next to one that was written with them.
_TABLE = re.compile(rb"participant_id\t(session_id\t)?reason\n|repeat\tfold\t")
_FIGURE = re.compile(rb"Matplotlib v")
_TOGETHER = 600  # seconds between two tables of one command, which may have drawn pages in between


class Entry(NamedTuple):
    """What a manifest says of one file."""

    sha256: str
    #: The output that it belongs to, and goes with: a file's name, WHOLE_FOLDER, or "" for none.
    owner: str = ""
    #: Whether the manifest is that of 0.1.0, which only `orgp run` and `orgp bids` kept up to date.
    legacy: bool = False


def read_manifest(folder: Path) -> dict[str, Entry]:
    """Return the entries by file name, relative to `folder`. A damaged manifest has none."""
    try:
        return {
            name: Entry(entry, WHOLE_FOLDER, True) if isinstance(entry, str) else Entry(**entry)
            for name, entry in json.loads((folder / MANIFEST).read_bytes()).items()
            if (folder / name).parent.resolve().is_relative_to(folder.resolve())
        }
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def manifest_text(entries: dict[str, Entry]) -> str:
    listed = {
        name: entry.sha256 if entry.legacy else {"sha256": entry.sha256, "owner": entry.owner}
        for name, entry in sorted(entries.items())
    }
    return json.dumps(listed, indent=1) + "\n"


def checksum(file: PathLike) -> str:
    with open(file, "rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256(file: Path) -> str:
    """Return the `checksum`, or "" if there is no such file."""
    return checksum(file) if file.is_file() else ""


def has_signature(file: Path) -> bool:
    """Say whether a file begins as only ours do."""
    return bool(_SIGNATURE.match(_head(file)))


def is_ours(file: Path) -> bool:
    """Say whether `file` is there, and orgp wrote it."""
    return file.is_file() and not foreign([file])


def foreign(paths: Iterable[Path]) -> list[Path]:
    """Return those of `paths` at which there is something that orgp did not write."""
    manifests: dict[Path, dict[str, Entry]] = {}

    def entries(file: Path) -> Iterable[Entry]:
        for folder in file.parents[:3]:
            if folder not in manifests:
                manifests[folder] = read_manifest(folder)
            if entry := manifests[folder].get(file.relative_to(folder).as_posix()):
                yield entry

    def vouches(witness: Path) -> bool:
        """Say whether it is ours, and from a command that would not have listed what it wrote with it."""
        listed = any(not one.legacy and one.sha256 == sha256(witness) for one in entries(witness))
        return not listed and has_signature(witness)

    def ours(file: Path) -> bool:
        head = _head(file)
        if _SIGNATURE.match(head):
            return True
        if any(one.sha256 == sha256(file) or head.strip() in (b"", b"{}") for one in entries(file)):
            return True  # as it was written, or emptied since
        if file.suffix not in FIGURE_SUFFIXES:
            others = (one for one in file.parent.iterdir() if one.suffix in (".tsv", ".csv", ".json"))
            return bool(_TABLE.match(head)) and any(
                vouches(one) and abs(one.stat().st_mtime - file.stat().st_mtime) < _TOGETHER for one in others
            )
        report = file.parent.name == "figures"
        witness = file.parent.with_name("report.html") if report else file.with_name("weights.tsv")
        return vouches(witness) and bool(_FIGURE.search(file.read_bytes()))

    there = (path for path in paths if path.exists() or path.is_symlink())
    return [path for path in there if not (path.is_file() and ours(path.absolute()))]


def _head(file: Path) -> bytes:
    """Return the start of a file, with the whole of a wide table's header."""
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            head = stream.read(1 << 13) + stream.readline(1 << 22)
        return zlib.decompressobj(31).decompress(head, 1 << 13) if file.suffix == ".gz" else head
    except (OSError, zlib.error):
        return b"?"
