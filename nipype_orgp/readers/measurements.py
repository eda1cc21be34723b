"""What a reader is asked for, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..atlases import ICV, MEASURES, Feature
from ..freesurfer.sessions import ScanName

Array = NDArray[np.float64]
#: By scan, measurements that it may lack and why.
Gaps = dict[ScanName, list[tuple[Sequence[Feature], str]]]

KEYS = list(ScanName._fields)
#: Text that a source may know about a scan. A `fault` makes it unusable whatever is asked of it.
NOTES = ("program", "field_strength", "blocks", "freesurfer_version", "scan_date", "flags", "fault")
#: Columns that describe a scan and are never features, in the order that features.tsv has them.
DESCRIPTORS = ("icv", *NOTES[:4], "atlas", "stream", "scan_date", "flags")


@dataclass(frozen=True)
class Request:
    """What is wanted of the sources. A reader may return more."""

    measures: tuple[str, ...] = ("thickness", "volume")
    #: The atlas to read where a source has several, and to presume where it does not say.
    atlas: str | None = None
    #: Columns to take as they stand; None takes every one that holds numbers.
    others: tuple[str, ...] | None = ()
    ignore: tuple[str, ...] = ()
    #: Whether no features were named, so that a table which holds features already gives its own.
    is_default: bool = False

    def wants(self, feature: Feature) -> bool:
        return feature.measure in (*(MEASURES if self.is_default else self.measures), ICV.measure)


@dataclass(frozen=True)
class Measurements:
    """The contents of a source, with a row per scan."""

    where: str
    #: KEYS and NOTES, "" where unknown.
    scans: pd.DataFrame
    #: Numbers, NaN where missing, under each measurement's standard Feature.
    values: dict[Feature, Array]
    gaps: Gaps = field(default_factory=dict)
    #: A table's columns as `--features all` takes them, under their own names.
    columns: Sequence[Feature] = ()
    #: Those of them that are used by default, if the table holds features already.
    final: Sequence[Feature] = ()
    #: The headings of its other columns, for messages.
    unread: Sequence[str] = ()
    #: The number that each scan's row has in a table.
    row_numbers: NDArray[np.int64] | None = None

    def renamed(self, key: str, names: Mapping[str, str]) -> "Measurements":
        """Return the same scans with other `names` for some values of one of KEYS."""
        scans = self.scans.assign(**{key: [names.get(old, old) for old in self.scans[key].tolist()]})
        gaps = {
            scan._replace(**{key: names.get(getattr(scan, key), getattr(scan, key))}): why
            for scan, why in self.gaps.items()
        }
        return replace(self, scans=scans.astype(object), gaps=gaps)


class Reader(Protocol):
    """A module of this package that reads one kind of source: a subject's folder, or a table."""

    #: `str` for a folder's path, or `Table`.
    READS: type
    #: Readers are asked in rising order of this, and the first to claim a source reads it.
    RANK: int

    def claims(self, source: Any) -> bool: ...

    def read(self, source: Any, request: Request) -> Measurements:
        """Read one table, or a list of all the folders that were claimed."""


def describe(names: Sequence[ScanName], **notes: Sequence[str] | str) -> pd.DataFrame:
    """Build `Measurements.scans` from the scans' names and any of NOTES."""
    columns = dict(zip(KEYS, zip(*names, strict=True), strict=False)) or dict.fromkeys(KEYS, ())
    for note in NOTES:
        given = notes.get(note, "")
        columns[note] = (given,) * len(names) if isinstance(given, str) else tuple(given)
    return pd.DataFrame(columns, dtype=object)
