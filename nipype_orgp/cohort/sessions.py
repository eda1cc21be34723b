"""What the name of a visit says about its time, and which names are one visit."""

import math
import re

import pandas as pd

from ..freesurfer import session_key
from ..freesurfer.rows import SESSION_COLUMNS
from ..freesurfer.sessions import BASELINE as BASELINE_NAMES
from ..tables import Table
from .values import each, spelling_key

BASELINE = "month 0"
SCREENING = ("sc", "scmri", "screening")
MONTHS_IN = {"month": 1.0, "day": 12 / 365.25, "week": 7 * 12 / 365.25, "year": 12.0}

_UNIT = r"(m|mo|months?|d|days?|w|wk|weeks?|y|yr|years?)"
_UNIT_FIRST = re.compile(rf"{_UNIT}[ _-]?(\d{{1,5}})")
_COUNT_FIRST = re.compile(rf"(\d{{1,5}})[ _-]?{_UNIT}")


def session_months(session: str) -> float:
    """The months since baseline that a name such as "bl", "m06", "ses-M012" or "2 years" gives; else NaN."""
    name = re.sub(r"^ses-|_arm_\d+$", "", session.casefold())
    if name in BASELINE_NAMES:
        return 0.0
    if found := _UNIT_FIRST.fullmatch(name):
        unit, count = found.groups()
    elif found := _COUNT_FIRST.fullmatch(name):
        count, unit = found.groups()
    else:
        return math.nan
    return int(count) * next(months for word, months in MONTHS_IN.items() if word[0] == unit[0])


def visit_key(session: str) -> str:
    """What the spellings of one visit share: "m06" and "ses-M006"; "bl" and "sc"; "ses-01" and "1"."""
    months = session_months(session)
    return (
        spelling_key(session.casefold().removeprefix("ses-")) if math.isnan(months) else f"month {months:g}"
    )


def session_rank(sessions: pd.Series) -> pd.Series:
    """A number per session that sorts them in time."""

    def in_time(name: str) -> tuple:
        months = session_months(name)
        return session_key(name if math.isnan(months) else f"m{round(100 * months)}" if months else "bl")

    ranks = {name: rank for rank, name in enumerate(sorted(sessions.unique(), key=in_time))}
    return sessions.map(ranks).astype(int)


def session_column(table: Table) -> str | None:
    return table.find(*SESSION_COLUMNS)


def column_or_blank(frame: pd.DataFrame, column: str) -> pd.Series:
    return frame[column].fillna("").astype(str) if column in frame else pd.Series("", index=frame.index)


def scan_visits(scans: pd.DataFrame) -> pd.DataFrame:
    """For each scan: its `person`, `session` and `visit`, its `order` in time, and whether it is `opening`.

    An opening scan is a person's first, under a name like "ses-1" that says nothing about months. It stands for
    their baseline; a first scan called "m06" does not.
    """
    person = scans["participant_id"].astype(str).to_numpy()
    session = column_or_blank(scans, "session_id").reset_index(drop=True)
    dates = column_or_blank(scans, "scan_date").reset_index(drop=True)
    people = pd.factorize(person)[0]
    dated = (dates != "").groupby(people).transform("all")
    day = pd.factorize(dates.where(dated, ""), sort=True)[0]
    rank = session_rank(session)
    order = day * len(session) + rank
    unnamed = (session != "") & each(session, session_months).isna()
    return pd.DataFrame(
        {
            "person": person,
            "session": session,
            "visit": each(session, visit_key),
            "order": order,
            "opening": unnamed & (order == order.groupby(people).transform("min")),
        }
    )
