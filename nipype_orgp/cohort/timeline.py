"""When each visit and each scan took place."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..freesurfer import row_sessions, session_column, session_months
from ..tables import Table
from .cohort import column_or_blank
from .matching import find_rows
from .scan_order import SCREENING, scan_visits
from .time_units import elapsed_months, find_unit, heading_unit
from .values import each, measurements

DATE_COLUMNS = ("EXAMDATE", "VISDATE", "visit_date", "exam_date", "scan_date", "date", "acq_time")
ELAPSED_COLUMNS = (
    *("months", "month", "visit_month", "visit_months", "months_from_baseline", "months_since_baseline"),
    *("Month_bl", "years", "Years_bl", "years_from_baseline", "years_since_baseline"),
    *("days", "days_from_baseline", "days_since_baseline", "days_to_visit", "NACCFDYS", "MR Delay"),
)
#: The month given to a screening visit, which stands in for a baseline visit that has no diagnosis.
AT_SCREENING = -1e-6
#: ADNI's codes for a failed screening and for "no visit defined".
_NOT_VISITS = ("f", "nv")
_MONTH = pd.Timedelta(days=365.25 / 12)


class Timing(NamedTuple):
    """When each row of a visit history was."""

    months: pd.Series
    #: Scheduled months are a visit's name; the others are as it happened to fall.
    scheduled: pd.Series
    is_visit: pd.Series
    #: The columns that placed a row, for the user to check.
    sources: list[str]


def visit_months(table: Table, person: pd.Series, time: str | None, unit: str | None) -> Timing:
    """Return each row's months since baseline.

    A row is placed by its visit code, or else by a column of elapsed time, or else by its date; `time` names
    the one column to use instead, and `unit` is that of the elapsed time.
    """
    coded, elapsed, dated = _time_columns(table, time)
    if unit and not elapsed:
        raise InputError(
            f"--time-unit is for a column of numbers, and {table.path} is timed by "
            f"{listing(filter(None, (*coded, dated)))}. Drop it, or name such a column with --time."
        )
    months = pd.Series(np.nan, index=person.index)
    is_visit = pd.Series(True, index=person.index)
    sources = []
    for column in coded:
        codes = _visit_codes(table, column, person)
        is_visit &= months.notna() | ~codes.isin(_NOT_VISITS)
        placed = each(codes, session_months).mask(codes.isin(SCREENING), AT_SCREENING).where(is_visit)
        sources += [repr(column)] * bool((placed.notna() & months.isna()).any())
        months = months.fillna(placed)
    scheduled = months.round(3) % 1 == 0
    if elapsed and (is_visit & months.isna()).any():
        unit = unit or ("months" if elapsed == "M" else find_unit(table, elapsed, person))
        numbers = elapsed_months(table, elapsed, unit)
        scheduled |= numbers.notna() & (numbers.dropna() % 1 == 0).all()
        months = months.fillna(numbers.where(is_visit))
        sources.append(f"{elapsed!r} in {unit}")
    if dated and (is_visit & months.isna()).any():
        clock = _in_months(table.dates(dated)).where(is_visit)
        anchors = (clock - months).dropna()
        nearest_first = months[anchors.index].abs().sort_values(kind="stable").index
        origin = anchors[nearest_first].groupby(person).first().reindex(person).set_axis(person.index)
        months = months.fillna(clock - origin.fillna(clock.groupby(person).transform("min")))
        sources.append(repr(dated))
    if months.isna().all():
        column = next(filter(None, (*coded, elapsed, dated)))
        raise InputError(
            f"Column {column!r} of {table.path} does not say when the visits were: it holds "
            f"{listing(table.text(column).unique(), 5)}. Name a column of visit codes (bl, m06, m12), "
            "of months since baseline or of dates with --time."
        )
    return Timing(months, scheduled, is_visit, sources)


def _in_months(dates: pd.Series) -> pd.Series:
    return (dates - pd.Timestamp(2000, 1, 1)) / _MONTH


def _visit_codes(table: Table, column: str, person: pd.Series) -> pd.Series:
    """A column's codes in lower case, less those that count from the start of a later phase of ADNI."""
    codes = each(row_sessions(replace(table, named_session=column)), str.casefold)
    if column.casefold() == "viscode" and (table.find("Phase", "COLPROT") or (codes == "init").any()):
        codes = codes.mask(codes.str.fullmatch(r"y\d+"), "")
    began_in_adni4 = codes.isin(("4_sc", "4_bl")).groupby(person).transform("any")
    return codes.mask(began_in_adni4 & codes.str.startswith("4_m"), codes.str[2:])


def _time_columns(table: Table, time: str | None) -> tuple[list[str], str | None, str | None]:
    """The columns of visit codes, of elapsed time and of dates."""
    if time:
        column = table.column(time)
        if each(row_sessions(replace(table, named_session=column)), session_months).notna().any():
            return [column], None, None
        if "date" not in column.casefold() and table.is_numeric(column):
            return [], column, None
        return [], None, column
    coded = list(
        dict.fromkeys(filter(None, (table.find("VISCODE2"), session_column(table), table.find("VISCODE"))))
    )
    if table.named_session is not None:
        coded = list(filter(None, [session_column(table)]))
    elapsed, dated = table.find(*ELAPSED_COLUMNS), table.find(*DATE_COLUMNS)
    if table.find("RID", "PTID"):
        elapsed = table.find("M") or elapsed  # ADNI's scheduled month; elsewhere, M could be anything
    if not (coded or elapsed or dated):
        raise InputError(
            f"{table.path} has no column that says when each visit was (VISCODE, months or date). "
            f"Name it with --time. Its columns are {listing(table.columns, 12)}."
        )
    return coded, elapsed, dated


def visit_years(table: pd.DataFrame, participants: Table | None = None) -> pd.Series:
    """Return the years from each person's first scan to each of their scans in `table`; NaN if unknown.

    One clock serves all of a person's scans: the one that times the most of them, of the scans' dates, the
    sheet's dates or elapsed times, session names such as "m12", and the sheet's age at each visit.
    """
    visits = scan_visits(table)
    person = pd.factorize(visits["person"])[0]
    sessions = visits["session"].groupby(person).transform("nunique")
    years = pd.Series(np.where(sessions == 1, 0.0, np.nan))
    best = pd.Series(1, index=years.index)
    clocks = _clocks(table.reset_index(drop=True), visits, participants)
    while (best < sessions).any() and (months := next(clocks, None)) is not None:
        by_person = months.groupby(person)
        timed = by_person.transform("nunique")
        years = years.mask(timed > best, (months - by_person.transform("min")) / 12)
        best = best.clip(lower=timed)
    return years.set_axis(table.index)


def _clocks(scans: pd.DataFrame, visits: pd.DataFrame, sheet: Table | None) -> Iterator[pd.Series]:
    """Yield ways to time the scans, in months from any origin, the most exact first."""

    def per_scan(values: pd.Series) -> pd.Series:
        return values.reset_index(drop=True).reindex(rows).reset_index(drop=True)

    yield _in_months(pd.to_datetime(column_or_blank(scans, "scan_date"), format="ISO8601", errors="coerce"))
    if sheet is not None and not session_column(sheet):
        sheet = None
    if sheet is not None:
        dated, elapsed, age = sheet.find(*DATE_COLUMNS), sheet.find(*ELAPSED_COLUMNS), sheet.find("age")
        rows = find_rows(visits, sheet, [name for name in (dated, elapsed) if name], any_visit=False)
        if dated:
            yield per_scan(_in_months(sheet.dates(dated)))
        if elapsed:
            yield per_scan(elapsed_months(sheet, elapsed, heading_unit(elapsed) or "months"))
    yield each(visits["session"], session_months)
    stamps = each(visits["session"], lambda name: re.sub(r"^ses-|-", "", name))
    yield _in_months(
        pd.to_datetime(stamps.where(stamps.str.fullmatch(r"(19|20)\d{6}")), format="%Y%m%d", errors="coerce")
    )
    if sheet is not None and age and sheet.is_numeric(age):
        yield per_scan(12 * measurements(sheet, age))
