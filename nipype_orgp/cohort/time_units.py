"""The unit of a column of times since baseline."""

import re

import pandas as pd

from ..errors import InputError, listing
from ..freesurfer import session_months
from ..options import TIME_UNITS
from ..tables import Table, name_key
from .values import measurements

_IN_HEADING = {"months": "month", "days": "day|naccfdys|^mrdelay$", "weeks": "week|wks", "years": "year|yrs"}
#: The usual time between visits, in that unit, that no other unit could account for.
_TELLING_GAPS = {"months": (5, 24.5), "days": (150, 2000)}
#: The months between visits that a study of ageing can have.
_SHORTEST_GAP, _LONGEST_GAP = 0.9, 120


def heading_unit(column: str) -> str | None:
    return next((unit for unit, word in _IN_HEADING.items() if re.search(word, name_key(column))), None)


def elapsed_months(table: Table, column: str, unit: str) -> pd.Series:
    return measurements(table, column) * session_months(f"1 {unit}")


def find_unit(table: Table, column: str, person: pd.Series) -> str:
    """Return the unit that the heading names or the gaps between visits show. If in doubt, ask."""
    times = measurements(table, column).sort_values()
    gaps = times.groupby(person).diff()
    gap, unit = gaps[gaps > 0].median(), heading_unit(column)
    if pd.isna(gap):
        return unit or "months"
    if unit is None:
        unit = next((unit for unit, (least, most) in _TELLING_GAPS.items() if least <= gap <= most), None)
    if unit is None or not _SHORTEST_GAP <= gap * session_months(f"1 {unit}") <= _LONGEST_GAP:
        raise InputError(
            f"The unit of column {column!r} of {table.path} is not clear: a person's visits are typically "
            f"{gap:g} apart. Pass --time-unit with one of {listing(TIME_UNITS)}."
        )
    return unit
