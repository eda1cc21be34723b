"""Which names of sessions are one visit, and the order of a person's scans."""

import math
import re

import numpy as np
import pandas as pd

from ..freesurfer import session_key, session_months, split_visits
from ..freesurfer.sessions import VISIT_WORDS
from .cohort import column_or_blank
from .values import each, spelling_key

BASELINE = "month 0"
SCREENING = ("sc", "scmri", "screening", "4_sc")
_NUMBERED = re.compile(rf"^(?:ses-)?(?:(?:{VISIT_WORDS}|[tv])(?=\d+$))?")


def visit_key(session: str) -> str:
    """What the spellings of one visit share: "m06" and "ses-M006"; "bl" and "sc"; "ses-01", "MR1" and "1"."""
    months = session_months(session)
    return spelling_key(_NUMBERED.sub("", session.casefold())) if math.isnan(months) else f"month {months:g}"


def _is_adni_follow_up(session: str) -> bool:
    """ADNI's later phases have codes that give no month, but are never a first visit."""
    return re.fullmatch(r"(4_)?init|4_m\d+|v0[4-7]|v[1-5][12]|uns\d", session.casefold()) is not None


def session_rank(sessions: pd.Series) -> pd.Series:
    """A number per session that sorts them in time."""
    ranks = {name: rank for rank, name in enumerate(sorted(sessions.unique(), key=session_key))}
    return sessions.map(ranks).astype(int)


def scan_visits(scans: pd.DataFrame) -> pd.DataFrame:
    """For each scan: its `name` as written, `person`, `session`, `visit`, `order`, and if it is `opening`.

    An opening scan is a person's first, under a name like "ses-1" that says nothing about months. It
    stands for their baseline; a first scan called "m06" does not.
    """
    name = scans["participant_id"].astype(str).to_numpy()
    split = split_visits(name)
    person = np.array([split.get(one, (one,))[0] for one in name], dtype=object)
    session = column_or_blank(scans, "session_id").reset_index(drop=True)
    if split:
        session = session.mask(session == "", [split.get(one, ("", ""))[1] for one in name])
    dates = column_or_blank(scans, "scan_date").reset_index(drop=True)
    people = pd.factorize(person)[0]
    dated = (dates != "").groupby(people).transform("all")
    day = pd.factorize(dates.where(dated, ""), sort=True)[0]
    rank = session_rank(session)
    order = day * len(session) + rank
    unnamed = (session != "") & each(session, session_months).isna() & ~each(session, _is_adni_follow_up)
    return pd.DataFrame(
        {
            "name": name,
            "person": person,
            "session": session,
            "visit": each(session, visit_key),
            "order": order,
            "opening": unnamed & (order == order.groupby(people).transform("min")),
        }
    )
