"""The parser of aseg.stats and ?h.aparc.stats. It gives a file's measurements or says what is wrong."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from ..atlases import ASEG, ICV, MEASURES, SPARE_ICV, Feature, feature_named

_COLUMNS = b"# ColHeaders"
_MEASURE = re.compile(rb"# Measure [^,\n]*, *(eTIV|ICV|[lr]hC\w+Vol),[^\n]*, *([^,\s]+) *,")
_ROW_COUNT = re.compile(rb"# NRows +(\d{1,9})")
_HEMISPHERE = re.compile(rb"# hemi +([lr]h)")
_VERSION = re.compile(rb"# cvs_version +(?:\$Id: \S+ (1\.\d{1,9})([\d.]*)|v?(\d+(?:\.\d+)*))")
_FASTSURFER = re.compile(rb"# generating_program +segstats.py\s+(?:# FastSurfer_version +(\d[\d.]*\d))?")
_COMMENT = re.compile(rb"#[^\n]*")
# Before 7, the header has mri_segstats' revision in place of the release.
_RELEASES = {b"1.75.2.2": "5.1", b"1.75.2.9": "5.3"}
_FIRST_REVISIONS = ((100, "6"), (60, "5"), (0, "4"))


class StatsError(ValueError):
    """What is wrong with a stats file, as the end of a sentence that starts with its name."""


class Stats(NamedTuple):
    features: tuple[Feature, ...]
    values: list[float]


def parse_aseg(data: bytes) -> Stats:
    """Return the volumes, in mm3, and the ICV."""
    return pick_rows(*_volumes(data))


def parse_aseg_dkt(data: bytes) -> Stats:
    """`parse_aseg` for FastSurfer's aseg+DKT.stats, which has the volume of each cortical region too."""
    names, cells = _volumes(data)
    return pick_rows(
        tuple(name[4:] + b"_grayvol" if name[:4] == b"ctx-" else name for name in names), cells, atlas="dkt"
    )


def _volumes(data: bytes) -> tuple[tuple[bytes, ...], list[bytes]]:
    head, names, cells = _table(data, ("volume",))
    if (promised := _ROW_COUNT.search(head)) and int(promised[1]) != len(names):
        raise StatsError(f"is cut off or damaged: it has {len(names)} of its {int(promised[1])} rows")
    # The header comes last, so that its surface-based volumes win where a row has the same region.
    for name, cell in _MEASURE.findall(head):
        names.append(name)
        cells.append(cell)
    return tuple(names), cells


def parse_aparc(
    data: bytes, hemisphere: str, atlas: str = "dk", measures: tuple[str, ...] = ("thickness",)
) -> Stats:
    """Return these measures of each region of one hemisphere, "lh" or "rh"."""
    head, names, cells = _table(data, measures)
    if (stated := _HEMISPHERE.search(head)) and stated[1].decode() != hemisphere:
        raise StatsError("is a copy of the other hemisphere's file")
    return pick_rows(tuple(names), cells, f"{hemisphere}_{{}}_thickness", atlas, measures)


def parse_version(aseg: bytes) -> str:
    """Return the FreeSurfer release that wrote an aseg.stats, as exactly as it tells, or ''.

    FastSurfer's own files give "FastSurfer 2.3.0", so that its number is never taken for FreeSurfer's.
    """
    if not (found := _VERSION.search(aseg)):
        found = _FASTSURFER.search(aseg)
        return f"FastSurfer {(found[1] or b'').decode()}".strip() if found else ""
    revision, branch, release = found.groups()
    if release:
        return release.decode()
    major = next(name for first, name in _FIRST_REVISIONS if int(revision[2:]) >= first)
    return _RELEASES.get(revision + branch, major)


def _table(data: bytes, measures: tuple[str, ...]) -> tuple[bytes, list[bytes], list[bytes]]:
    """Return the header, the regions' names, and their cells in the column of each measure in turn."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head, found, rest = data.rpartition(_COLUMNS)
    if not found:
        raise StatsError("is cut off, or is not a stats file: it has no table" if data else "is empty")
    line, _, body = rest.partition(b"\n")
    columns = line.split()
    cells = (_COMMENT.sub(b"", body) if b"#" in body else body).split()
    if not cells:
        raise StatsError("is cut off before its first row")
    wanted = [MEASURES[measure].column.encode() for measure in measures]
    if not {b"StructName", *wanted}.issubset(columns) or _COLUMNS in head:
        needed = b" and ".join(wanted).decode()
        raise StatsError(f"is not the right kind of file: it needs one table, with {needed} in it")
    width = len(columns)
    if len(cells) % width:
        raise StatsError("is cut off or damaged in the middle of a row")
    if not body[-1:].isspace() and (
        len(cells) == width or _decimals(cells[-1]) < _decimals(cells[-1 - width])
    ):
        raise StatsError("is cut off in the middle of a number")
    picked: list[bytes] = []
    for column in wanted:
        picked += cells[columns.index(column) :: width]
    return head, cells[columns.index(b"StructName") :: width], picked


def _decimals(cell: bytes) -> int:
    return len(cell.partition(b".")[2])


def pick_rows(
    names: tuple[bytes, ...],
    cells: list[bytes],
    spelling: str = "{}",
    atlas: str = ASEG,
    measures: tuple[str, ...] = ("volume",),
) -> Stats:
    """Return the numbers of the rows that are known regions, once `spelling` has completed their names."""
    features, pick = _plan(names, spelling, atlas, measures)
    picked = pick(cells)
    try:
        if b"_" not in b"".join(picked):  # which float() would take for digit grouping
            return Stats(features, list(map(float, picked)))
    except ValueError:
        pass
    feature, cell = next(pair for pair in zip(features, picked, strict=True) if not _is_number(pair[1]))
    text = cell[:20].decode(errors="replace")
    raise StatsError(f"has {text!r} for {feature.place or feature.name}, which is not a number")


def _is_number(cell: bytes) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return b"_" not in cell


@lru_cache(maxsize=256)
def _plan(
    names: tuple[bytes, ...], spelling: str, atlas: str, measures: tuple[str, ...]
) -> "tuple[tuple[Feature, ...], itemgetter]":
    """Work out which cells hold which measurements, once for all the files that list the same regions."""
    if any(map(_is_number, names)):
        raise StatsError("is damaged: its columns are out of line")
    rows: dict[Feature, int] = {}
    for row, name in enumerate(names):
        text = name.decode(errors="replace")
        if (found := feature_named(spelling.format(text), atlas)) is None:
            continue
        if names.count(name) > 1:
            raise StatsError(f"is damaged: it lists {text} twice")
        if found in (ICV, SPARE_ICV):
            rows[ICV] = row
        elif measures == ("volume",):
            rows[found.standard(unit="")] = row
        else:
            rows |= {
                found.standard(measure=one, unit=""): row + n * len(names) for n, one in enumerate(measures)
            }
    if len(rows) < 2 * len(measures):
        raise StatsError("is cut off, or is of another atlas: it lists next to none of the regions")
    return tuple(rows), itemgetter(*rows.values())
