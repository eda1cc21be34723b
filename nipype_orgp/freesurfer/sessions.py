"""Whose scan a folder or a row is, and which visit."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_BIDS = re.compile(r"(.+?)_(ses-.+?)(?:_T1w)?|(sub-[^_]+)_((?:acq|rec|run)-.+?)(?:_T1w)?")
_TEMPLATE_WORD = re.compile(r"^(?:base|template)[_.-]|[_.-](?:base|template)$", re.IGNORECASE)
_UNIT = r"(?P<unit>d|days?|w|wk|weeks?|m|mo|months?|y|yr|years?)"
_COUNT = r"(?P<count>\d{1,6}(?:\.\d+)?)"
_TIMES = (re.compile(f"{_UNIT}[ _-]?{_COUNT}"), re.compile(f"{_COUNT}[ _-]?{_UNIT}"))
_REDCAP_TAIL = re.compile(r"(?:[ _-]follow[ _-]?up(?:_y)?|(?<=baseline)_year_1)?(?:_arm_\d+)?$")
#: The months in a day, a week, a month and a year.
MONTHS_IN = {"d": 12 / 365.25, "w": 7 * 12 / 365.25, "m": 1.0, "y": 12.0}
#: What a table's column of sessions may be called, best first.
SESSION_COLUMNS = ("session_id", "session", "ses", "VISCODE2", "VISCODE", "visit", "eventname", "timepoint")
#: The visit codes that a baseline scan goes by.
BASELINE = ("bl", "sc", "scmri", "baseline", "screening")


class ScanName(NamedTuple):
    participant_id: str
    session_id: str = ""
    stream: str = "cross"


def name_scans(names: Iterable[str], timepoints: Mapping[str, str] | None = None) -> list[ScanName | None]:
    """Tell the person, the session and the stream from each name; a longitudinal template gets None.

    `timepoints` maps a time point to its template, beyond what the `tp.long.base` names say.
    """
    parts = [name.partition(".long.") for name in names]
    bases = {**(timepoints or {}), **{scan: base for scan, _, base in parts if base}}
    templates = {base for scan, base in bases.items() if scan != base}
    return [
        None
        if scan in templates and not base
        else ScanName(*_split(scan, bases.get(scan, "")), "long" if base else "cross")
        for scan, _, base in parts
    ]


def _split(scan: str, base: str) -> tuple[str, str]:
    if bids := _BIDS.fullmatch(scan):
        return bids[1] or bids[3], bids[2] or bids[4]
    if not base:
        return scan, ""
    person = _TEMPLATE_WORD.sub("", base) or base
    return person, re.sub(rf"^{re.escape(person)}[_.-]+(?=.)", "", scan)


def session_months(session_id: str) -> float:
    """Return the months from baseline that a session's name states (bl, ses-M006, 2 years), or NaN."""
    name = _REDCAP_TAIL.sub("", session_id.casefold().removeprefix("ses-"))
    if name in BASELINE:
        return 0.0
    time = _TIMES[0].fullmatch(name) or _TIMES[1].fullmatch(name)
    return float(time["count"]) * MONTHS_IN[time["unit"][0]] if time else math.nan


def session_key(session_id: str) -> tuple[tuple[str, float], ...]:
    """Sort sessions by time, as far as their names tell: bl < m06 < m12 < y2, and ses-2 < ses-10."""
    name = session_id.casefold().removeprefix("ses-")
    months = 0 if name == "pre" else session_months(name)
    if not math.isnan(months):
        return (("", months - 0.001),)  # so that a baseline comes before ses-0
    return tuple((word, int(number or -1)) for word, number in re.findall(r"(?=.)(\D*)(\d{0,18})", name))
