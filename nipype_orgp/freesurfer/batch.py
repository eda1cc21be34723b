"""What one source yields, before it is merged with the others and checked."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from .regions import ICV
from .sessions import ScanName

KEYS = list(ScanName._fields)
#: Columns that describe a scan and are never features, in the order that features.tsv has them.
DESCRIPTORS = (ICV, "freesurfer_version", "atlas", "stream", "scan_date", "flags")
#: Text that a source may know about a scan. A `fault` makes it unusable whatever is asked of it.
NOTES = ("freesurfer_version", "atlas", "scan_date", "flags", "fault")


class Batch(NamedTuple):
    """A row per scan in both frames."""

    where: str
    #: KEYS and NOTES, '' where unknown.
    about: pd.DataFrame
    #: Numbers, NaN where missing, under the names of raw measurements or of features.
    values: pd.DataFrame
    #: Why a value is missing, by the scan and the column.
    gaps: Mapping[ScanName, Mapping[str, str]]


def describe(names: Sequence[ScanName], **notes: Sequence[str] | str) -> pd.DataFrame:
    """Build a batch's `about`."""
    about = pd.DataFrame(list(names), columns=KEYS, dtype=object)
    for note in NOTES:
        about[note] = pd.Series(notes.get(note, ""), index=about.index, dtype=object)
    return about
