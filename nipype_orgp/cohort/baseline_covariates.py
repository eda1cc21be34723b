"""The columns of a visit table that go into the participants' sheet beside the group."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import listing
from ..freesurfer import row_sessions, session_column, session_months
from ..tables import Table, as_table
from ..tables.numbers import parse_numbers
from .diagnoses import BASELINE_COLUMNS, VISIT_COLUMNS
from .timeline import ELAPSED_COLUMNS
from .values import codes_in, each, spelling_key

logger = logging.getLogger(__name__)

_RENAMED = {
    "cohort": ("cohort",),
    "site": ("site", "SITEID", "NACCADC"),
    "age": ("age", "NACCAGE"),
    "sex": ("sex", "PTGENDER", "gender", "M/F"),
    "mmse": ("MMSE", "MMSCORE", "NACCMMSE"),
    "simulated": ("simulated",),
}
_OURS = ("participant_id", "group", "months_to_conversion", "months_followed")
_DROPPED = (
    *_OURS,
    "RID",
    "PTID",
    "ID",
    *("session_id", "VISCODE2", "VISCODE"),
    *ELAPSED_COLUMNS,
    *VISIT_COLUMNS,
    *BASELINE_COLUMNS,
)


def baseline_columns(table: Table, visits: pd.DataFrame, ids: pd.Series, skip: Sequence[str]) -> pd.DataFrame:
    """Each person's `session_id` at baseline, and every other column from their baseline `visits`."""
    dropped = {table.id_column, session_column(table), *map(table.find, (*_DROPPED, *skip))}
    names = {column: name for name, spellings in _RENAMED.items() if (column := table.find(*spellings))}
    names |= {column: column for column in table.columns if column not in names}
    columns = [column for column in names if column not in dropped]
    carried = _nearest(table, visits, ids, columns, 0).rename(columns=names).reindex(ids.index)
    if "site" not in carried and (centres := ids.str.extract(r"^(\d{3})_S_\d+$")[0]).notna().any():
        carried["site"] = centres

    # The session makes `orgp run` refuse a later scan in place of a missing baseline scan.
    session = pd.Series("bl", index=ids.index)
    if (column := session_column(table)) and not column.upper().startswith("VISCODE"):
        named = as_table(row_sessions(table).to_frame(column), str(table.path))
        own = _nearest(named, visits, ids, [column], 0)[column].dropna().astype(str)
        # Visit 1 at the clinic need not be the scans' session 1, but a session's name is the scans' own.
        if table.named_session or "session" in column.casefold():
            session.update(own[each(own, session_months).isna()])
    carried.insert(0, "session_id", session)
    return carried


def horizon_columns(
    table: Table, visits: pd.DataFrame, ids: pd.Series, horizon: float, clinical: Sequence[str]
) -> pd.DataFrame:
    """MMSE and the `clinical` columns at the horizon's `visits`, named as in "mmse_12m"."""
    names = {column: column.casefold().replace(" ", "_") for column in map(table.column, clinical)}
    if mmse := table.find(*_RENAMED["mmse"]):
        names[mmse] = "mmse"
    values = _nearest(table, visits, ids, list(names), horizon)
    return values.rename(columns={column: f"{name}_{horizon:g}m" for column, name in names.items()})


def _nearest(
    table: Table, visits: pd.DataFrame, ids: pd.Series, columns: Sequence[str], month: float
) -> pd.DataFrame:
    """Each person's filled cell of each column from the one of `visits` nearest to `month`."""
    visits = visits.sort_values("month", key=lambda months: (months - month).abs(), kind="stable")
    part = table.take(visits.index)
    cells = pd.DataFrame({column: _plain(part, column).to_numpy() for column in columns}, index=visits.index)
    twins = visits[visits.duplicated(["person", "month"], keep=False)]
    for column in columns if len(twins) else ():
        spelled = each(cells[column][twins.index].dropna(), spelling_key)
        clash = spelled.groupby([twins["person"], twins["month"]]).transform("nunique") > 1
        if len(people := twins["person"][clash.index[clash]].unique()):
            cells[column] = cells[column].mask(visits["person"].isin(people))
            logger.warning(
                "%s is left empty for %s, whose rows for one visit disagree.", column, listing(ids[people])
            )
    return cells.groupby(visits["person"]).first()


def _plain(table: Table, column: str) -> pd.Series:
    """A column's text, with NaN for missing values, and with decimal points where it had commas."""
    text = table.text(column)
    if table.is_numeric(column):
        # A cell such as ">1700" is passed on, to be judged if it is used.
        numbers, _ = parse_numbers(text.tolist(), table.decimal)
        commas = text.str.contains(",", regex=False) & ~np.isnan(numbers)
        text = text.mask(commas, pd.Series(numbers)[commas].map("{:.15g}".format))
        text = text.mask(np.isin(numbers, codes_in(numbers, table)) & (numbers < 0), "")
        if column.upper() == "NACCMMSE":
            text = text.mask(numbers > 30, "")  # 88 and 95 to 98 say why there is no score
    return text.where(text != "")
