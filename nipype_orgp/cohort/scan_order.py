"""Which names of sessions are one visit, and the order of a person's scans."""

import math
import re

import pandas as pd

from ..freesurfer import SESSION_COLUMNS, column_or_blank, session_key, session_months
from ..tables import Table
from .values import each, spelling_key

BASELINE = "month 0"
SCREENING = ("sc", "scmri", "screening")


def visit_key(session: str) -> str:
    """What the spellings of one visit share: "m06" and "ses-M006"; "bl" and "sc"; "ses-01" and "1"."""
    months = session_months(session)
    return (
        spelling_key(session.casefold().removeprefix("ses-")) if math.isnan(months) else f"month {months:g}"
    )


def _is_adni_follow_up(session: str) -> bool:
    """ADNI's later phases have codes that give no month, but are never a first visit."""
    return re.fullmatch(r"(4_)?init|v0[4-7]|v[1-5][12]|uns\d", session.casefold()) is not None


def session_rank(sessions: pd.Series) -> pd.Series:
    """A number per session that sorts them in time."""
    ranks = {name: rank for rank, name in enumerate(sorted(sessions.unique(), key=session_key))}
    return sessions.map(ranks).astype(int)


def session_column(table: Table) -> str | None:
    return table.find(*SESSION_COLUMNS)


def scan_visits(scans: pd.DataFrame) -> pd.DataFrame:
    """For each scan: its `person`, `session` and `visit`, its `order` in time, and whether it is `opening`.

    An opening scan is a person's first, under a name like "ses-1" that says nothing about months. It
    stands for their baseline; a first scan called "m06" does not.
    """
    person = scans["participant_id"].astype(str).to_numpy()
    session = column_or_blank(scans, "session_id").reset_index(drop=True)
    dates = column_or_blank(scans, "scan_date").reset_index(drop=True)
    people = pd.factorize(person)[0]
    dated = (dates != "").groupby(people).transform("all")
    day = pd.factorize(dates.where(dated, ""), sort=True)[0]
    rank = session_rank(session)
    order = day * len(session) + rank
    unnamed = (session != "") & each(session, session_months).isna() & ~each(session, _is_adni_follow_up)
    return pd.DataFrame(
        {
            "person": person,
            "session": session,
            "visit": each(session, visit_key),
            "order": order,
            "opening": unnamed & (order == order.groupby(people).transform("min")),
        }
    )
