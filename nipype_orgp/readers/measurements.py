"""What a reader is, what it is asked for, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..atlases import ICV, MEASURES, PAPER_MEASURES, Feature
from ..freesurfer import ScanName
from ..tables import Table

Array = NDArray[np.float64]

#: The columns that identify a scan.
KEYS = list(ScanName._fields)
#: The text that a source may give for each scan. A `fault` makes the scan unusable for any features.
NOTES = ("program", "field_strength", "blocks", "freesurfer_version", "scan_date", "flags", "fault")
#: Columns that describe a scan and are never features, in the order that features.tsv has them.
DESCRIPTORS = (
    *("icv", "program", "field_strength", "blocks", "freesurfer_version"),
    *("atlas", "stream", "scan_date", "flags"),
)


@dataclass(frozen=True)
class Request:
    """What is wanted of the sources. A reader may return more."""

    measures: tuple[str, ...] = PAPER_MEASURES
    #: The atlas to read where a source has several, and to presume where it does not say.
    atlas: str | None = None
    #: Columns to take as they stand; None takes every one that holds numbers, but for those in `ignore`.
    others: tuple[str, ...] | None = ()
    ignore: tuple[str, ...] = ()
    #: Whether `--features` was not given. A table such as features.tsv is then taken with all that it holds.
    is_default: bool = False

    def wants(self, feature: Feature) -> bool:
        """Say whether to read a known measurement. The ICV is always read."""
        return feature.measure == ICV.measure or feature.measure in (
            MEASURES if self.is_default else self.measures
        )


class Gap(NamedTuple):
    """Measurements that a scan may lack, and the reason to give if one of them is then needed."""

    features: Sequence[Feature]
    reason: str


Gaps = dict[ScanName, list[Gap]]


@dataclass(frozen=True)
class Measurements:
    """The contents of a source, with a row per scan."""

    #: What messages call the source.
    where: str
    #: The columns KEYS and NOTES, with "" where unknown.
    scans: pd.DataFrame
    #: Numbers, NaN where missing, under each measurement's standard Feature.
    values: dict[Feature, Array]
    gaps: Gaps = field(default_factory=dict)
    #: A table's columns as `--features all` takes them, under their own names.
    columns: Sequence[Feature] = ()
    #: Those of them that are used by default, if the table holds features already, as features.tsv does.
    ready_features: Sequence[Feature] = ()
    #: The headings of a table's other columns, for messages.
    unread: Sequence[str] = ()
    #: The number that each scan's row has in a table.
    row_numbers: NDArray[np.int64] | None = None
    #: Whether any scan's files say that it is simulated.
    simulated: bool = False

    def renamed(self, key: str, new_names: Mapping[str, str]) -> "Measurements":
        """Return the same scans with new names for some values of `key`, which is one of KEYS."""
        column = [new_names.get(old, old) for old in self.scans[key].tolist()]
        gaps = {}
        for scan, reasons in self.gaps.items():
            old = getattr(scan, key)
            gaps[scan._replace(**{key: new_names.get(old, old)})] = reasons
        return replace(self, scans=self.scans.assign(**{key: column}).astype(object), gaps=gaps)


class TableReader(NamedTuple):
    """How to recognise one layout of table, and how to read it."""

    claims: Callable[[Table], bool]
    read: Callable[[Table, Request], Measurements]


def describe_scans(names: Sequence[ScanName], **notes: Sequence[str] | str) -> pd.DataFrame:
    """Build `Measurements.scans`. Each of `notes` is in NOTES, with a text for each scan or one for all."""
    scans = pd.DataFrame(names, columns=KEYS, dtype=object)
    return scans.assign(**{note: notes.get(note, "") for note in NOTES}).astype(object)


def disagreeing_rows(first: Array, second: Array) -> list[int]:
    """Return the rows where two copies of a measurement differ by more than tables round."""
    return np.flatnonzero(np.abs(first - second) > 1e-4 * np.abs(first)).tolist()
