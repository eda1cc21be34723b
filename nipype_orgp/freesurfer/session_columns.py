"""Which column of a table holds the sessions, and each row's."""

import re

import pandas as pd

from ..tables import Table, name_key
from .sessions import VISIT_WORDS, session_months, split_visits

#: What a table's column of sessions may be called, best first. SES is more often socioeconomic status.
SESSION_COLUMNS = (
    *("session_id", "session", "MR_session", "VISCODE2", "VISCODE", "visit", "visit_id", "visit_code"),
    *("visit_number", "NACCVNUM", "eventname", "redcap_event_name", "timepoint", "ses"),
)


def session_column(table: Table) -> str | None:
    """Return the column that the user named, or else the likeliest whose values bear its name out.

    Where people have several rows, a column of sessions tells most of those apart.
    """
    if (named := table.named_session) is not None:
        return None if named.casefold() == "none" and not table.find(named) else table.column(named)
    found = [column for column in dict.fromkeys(map(table.find, SESSION_COLUMNS)) if column]
    sure = [column for column in found if name_key(column) != "ses" or _names_sessions(table.text(column))]
    if found != sure or len(found) > 1:
        ids = table[table.id_column]
        repeats = ids.duplicated().sum()
        for column in found if repeats else ():
            if 2 * pd.concat([ids, table.text(column)], axis=1).duplicated().sum() < repeats:
                return column
    return next(iter(sure), None)


def _names_sessions(cells: pd.Series) -> bool:
    names = set(cells) - {""}
    named = re.compile(rf"ses-.+|(?:{VISIT_WORDS}|[tv])\d+|pre|post", re.I)
    return bool(names) and all(named.fullmatch(name) or session_months(name) >= 0 for name in names)


def row_sessions(table: Table) -> pd.Series:
    """Return each row's session, or "". One that repeats the person, as OAS30001_MR_d0129 does, is d0129."""
    if (column := session_column(table)) is None:
        return pd.Series("", index=range(len(table)), dtype=object)
    cells = table.text(column).str.removesuffix(".0")  # as pandas saves a column with a gap
    own = {cell: visit for cell, (_, visit) in split_visits(cells.unique()).items()}
    ids = table[table.id_column]
    if own:
        names = [
            own.get(cell, cell) if cell.startswith(who) else cell
            for who, cell in zip(ids, cells, strict=True)
        ]
        cells = pd.Series(names, index=cells.index, dtype=object)
    return cells
