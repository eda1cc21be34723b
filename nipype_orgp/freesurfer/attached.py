"""What is known about scans, carried in the `attrs` of a frame that holds their features alone.

It is one string because pandas deep-copies `attrs` at every step, and file formats store them as JSON.
"""

import json

import numpy as np
import pandas as pd

from .flags import flag_scans
from .regions import BY_FEATURE

_NOTES = ("freesurfer_version", "flags")


def features_alone(table: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """Index a table of scans by person and session, and move its descriptors out of the columns."""
    index = [key for key in ("participant_id", "session_id") if key in table]
    table = table.drop_duplicates(index)
    frame = table.set_index(index)[features]
    notes = dict(zip(_keys(table), table[list(_NOTES)].to_numpy().tolist(), strict=True))
    frame.attrs = {"atlas": "DKT" if "atlas" in table else "", "scans": json.dumps(notes)}
    return frame


def described(table: pd.DataFrame) -> pd.DataFrame:
    """Give a table without `flags` the descriptors in its `attrs`, and the flags that its values raise."""
    if "flags" in table:
        return table
    notes = json.loads(table.attrs.get("scans", "{}"))
    versions, flags = np.reshape([notes.get(key, ("", "")) for key in _keys(table)], (-1, 2)).T.tolist()
    regions = {
        name: table[name].to_numpy(dtype=float)
        for name in table
        if name in BY_FEATURE and table[name].dtype == float
    }
    flags = flag_scans(regions, pd.DataFrame(), np.full(len(table), np.nan), flags)
    return table.assign(flags=flags, freesurfer_version=table.get("freesurfer_version", versions))


def column_or_blank(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column that only some tables of scans have, as text, with "" where it or a value is absent."""
    return frame[column].fillna("").astype(str) if column in frame else pd.Series("", index=frame.index)


def _keys(table: pd.DataFrame) -> list[str]:
    sessions = table.get("session_id", [""] * len(table))
    return [f"{person}\t{session}" for person, session in zip(table["participant_id"], sessions, strict=True)]
