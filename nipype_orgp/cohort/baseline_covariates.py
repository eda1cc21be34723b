"""The columns of a visit table that go into the participants' sheet beside the group."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import listing
from ..freesurfer import SESSION_COLUMNS, session_months
from ..tables import Table
from .diagnoses import BASELINE_COLUMNS, VISIT_COLUMNS
from .timeline import ELAPSED_COLUMNS
from .values import codes_in, each, spelling_key

logger = logging.getLogger(__name__)

_RENAMED = {
    "cohort": ("cohort",),
    "site": ("site", "SITEID"),
    "age": ("age",),
    "sex": ("sex", "PTGENDER", "gender"),
    "mmse": ("MMSE", "MMSCORE"),
    "simulated": ("simulated",),
}
_OURS = ("participant_id", "group", "months_to_conversion")
_DROPPED = (
    *_OURS,
    "RID",
    "PTID",
    "ID",
    *SESSION_COLUMNS,
    *ELAPSED_COLUMNS,
    *VISIT_COLUMNS,
    *BASELINE_COLUMNS,
)


def baseline_columns(table: Table, visits: pd.DataFrame, ids: pd.Series, skip: Sequence[str]) -> pd.DataFrame:
    """Each person's `session_id` at baseline, and every other column from their baseline `visits`."""
    dropped = {table.id_column, *map(table.find, (*_DROPPED, *skip))}
    names = {column: name for name, spellings in _RENAMED.items() if (column := table.find(*spellings))}
    names |= {column: column for column in table.cells if column not in names}
    columns = [column for column in names if column not in dropped]
    carried = _nearest(table, visits, ids, columns, 0).rename(columns=names).reindex(ids.index)
    if "site" not in carried and (centres := ids.str.extract(r"^(\d{3})_S_\d+$")[0]).notna().any():
        carried["site"] = centres

    # The session makes `orgp run` refuse a later scan in place of a missing baseline scan.
    session = pd.Series("bl", index=ids.index)
    if column := table.find("session_id", "session"):
        own = _nearest(table, visits, ids, [column], 0)[column].dropna().astype(str)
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
        numbers = table.try_numbers(column)[
            0
        ]  # a cell such as ">1700" is passed on, to be judged if it is used
        commas = text.str.contains(",", regex=False) & ~np.isnan(numbers)
        text = text.mask(commas, pd.Series(numbers)[commas].map("{:.15g}".format))
        text = text.mask(np.isin(numbers, codes_in(numbers, table)) & (numbers < 0), "")
    return text.where(text != "")
