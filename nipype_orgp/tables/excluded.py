"""excluded.tsv: who could not be used, and why."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..errors import Exclusion
from ..paths import PathLike
from .loading import read_table
from .writing import write_table


def write_excluded(excluded: Iterable[Exclusion], path: PathLike) -> Path:
    """Write one line per exclusion, with a session_id column only if one of them has a session."""
    frame = pd.DataFrame(list(excluded), columns=list(Exclusion._fields))
    frame["reason"] = [" ".join(reason.split()) for reason in frame["reason"]]
    sessions = ["session_id"] if any(frame["session_id"]) else []
    return write_table(frame[["participant_id", *sessions, "reason"]], path)


def read_excluded(path: PathLike) -> list[Exclusion]:
    table = read_table(path, allow_empty=True)
    sessions = table.text("session_id") if table.find("session_id") else [""] * len(table)
    return list(map(Exclusion, table.ids, table.text("reason"), sessions))
