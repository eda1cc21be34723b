"""Adding covariates, sites and extra tables' columns to scans. Nothing missing is ever filled in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import Exclusion, InputError, listing
from ..freesurfer import session_column
from ..tables import Table, as_table
from .classes import label_values
from .matching import NO_ROW, SEVERAL_ROWS, find_rows
from .scan_order import scan_visits, visit_key
from .values import categories, covariate_categories, each, measurements


@dataclass
class Join:
    """Scans, the columns gathered for them so far, and what each scan still lacks."""

    scans: pd.DataFrame
    visits: pd.DataFrame
    #: By column, the codes that mean "missing". A column that is not here is judged by its own values.
    missing: Mapping[str, Collection[float]] = field(default_factory=dict)
    columns: dict[str, pd.Series] = field(default_factory=dict)
    faults: dict[int, list[str]] = field(default_factory=dict)

    def add_sheet(
        self,
        sheet: Table,
        rows: NDArray[np.intp],
        covariates: Sequence[str],
        site: str | None = None,
        *,
        sites: Sequence[str] = (),
        numeric: Collection[str] | None = None,
    ) -> None:
        """Add the covariates and the site from the given row of `sheet` for each scan."""
        part = sheet.take(rows[rows >= 0])
        values = {
            name: measurements(part, name, self.missing.get(name))
            if (part.is_numeric(name) if numeric is None else name in numeric)
            else covariate_categories(part, name)
            for name in covariates
        }
        self._add(sheet, rows, values | ({site: categories(part, site, sites)} if site else {}))

    def add_block(self, block: str, table: Table, rows: NDArray[np.intp], columns: Sequence[str]) -> None:
        """Add `columns` of an extra table, as "block:column"."""
        part = table.take(rows[rows >= 0])
        names = {f"{block}:{column}": column for column in columns}
        values = {name: measurements(part, column, self.missing.get(name)) for name, column in names.items()}
        self._add(table, rows, values)

    def _add(self, table: Table, rows: NDArray[np.intp], values: Mapping[str, pd.Series]) -> None:
        if not values:
            return
        have = np.flatnonzero(rows >= 0)
        frame = pd.DataFrame({name: column.to_numpy() for name, column in values.items()}, index=have)
        gaps = (frame.isna() | (frame == "")).to_numpy()
        for position in np.flatnonzero(gaps.any(axis=1)):
            self._fault(have[position], f"has no {listing(frame.columns[gaps[position]], 4)} in {table.path}")
        sessions = self.visits["session"].to_numpy()
        by_visit = session_column(table) is not None
        for scan in np.flatnonzero(rows == NO_ROW):
            when = f" for visit {sessions[scan]}" if by_visit and sessions[scan] else ""
            self._fault(scan, f"has no row{when} in {table.path}")
        for scan in np.flatnonzero(rows == SEVERAL_ROWS):
            self._fault(
                scan, f"has rows that differ by visit in {table.path}, and none is known to be this scan's"
            )
        self.columns |= dict(frame.items())

    def _fault(self, scan: np.intp, reason: str) -> None:
        self.faults.setdefault(int(scan), []).append(reason)

    def assume_visits(self, sessions: pd.Series) -> None:
        """Take a scan that names no session to be from the visit that the participants' sheet names."""
        sessions = self.visits["session"].mask(self.visits["session"] == "", sessions.to_numpy())
        self.visits = self.visits.assign(session=sessions, visit=each(sessions, visit_key))

    def finish(self) -> tuple[pd.DataFrame, NDArray[np.intp], list[Exclusion]]:
        """Return the complete scans with their new columns, their positions, and the exclusions."""
        kept = np.setdiff1d(np.arange(len(self.scans)), list(self.faults)).astype(np.intp)
        table = self.scans.drop(columns=list(self.columns), errors="ignore").iloc[kept].set_axis(kept)
        added = pd.DataFrame({name: column.loc[kept] for name, column in self.columns.items()}, index=kept)
        people = self.visits["name"].to_numpy()
        sessions = self.scans["session_id"].fillna("").to_numpy() if "session_id" in self.scans else None
        excluded = [
            Exclusion(people[scan], "; ".join(reasons), "" if sessions is None else sessions[scan])
            for scan, reasons in sorted(self.faults.items())
        ]
        return pd.concat([table, added], axis=1).reset_index(drop=True), kept, excluded


def own_columns(scans: pd.DataFrame, names: Sequence[str]) -> Table:
    """Those of `names` that are columns of the scans themselves, such as `icv`, with a row per scan."""
    asked = {name.casefold() for name in names} | {"participant_id"}
    return as_table(scans[[name for name in scans if str(name).casefold() in asked]], "the scans' table")


def attach(
    table: pd.DataFrame,
    *,
    participants: Table | None,
    covariates: Sequence[str] = (),
    site: str | None = None,
    extra: Mapping[str, Table] | None = None,
    blocks: Mapping[str, Sequence[str]] | None = None,
    sites: Sequence[str] = (),
    numeric: Collection[str] | None = None,
    missing: Mapping[str, Collection[float]] | None = None,
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Add what a model needs beyond MRI to every scan of `table`; return the complete scans, and the others.

    `blocks` has the model's "block:column" names, `sites` its spelling of its sites, and `numeric` those
    of its covariates that are numbers. `missing` has the `missing_codes` of its training columns. A column
    that `table` already holds needs no other file.
    """
    extra = extra or {}
    blocks = {block: names for block, names in (blocks or {}).items() if block != "mri"}
    if unknown := [block for block in extra if block not in blocks]:
        raise InputError(
            f"The model has no block called {listing(unknown)}; its extra blocks are: "
            f"{listing(blocks) or 'none'}. Correct --extra."
        )
    names = [*covariates, *([site] if site else [])]
    if not names and not blocks:
        return table.reset_index(drop=True), []
    join = Join(table, scan_visits(table), missing or {})
    own, every = own_columns(table, [*names, *(n for b in blocks.values() for n in b)]), np.arange(len(table))

    in_sheet = [name for name in names if not own.find(name) or (participants and participants.find(name))]
    if participants is None and in_sheet:
        raise InputError(
            f"The model needs each person's {listing(in_sheet)}. Pass a sheet with --participants."
        )
    sources = [(own, every, [name for name in names if name not in in_sheet])]
    if participants is not None and (in_sheet or session_column(participants)):
        rows = find_rows(
            join.visits, participants, [participants.column(n) for n in in_sheet], any_visit=True
        )
        sources.append((participants, rows, in_sheet))
        if column := session_column(participants):
            sole = ~participants.ids.duplicated(keep=False).to_numpy()
            join.assume_visits(_at(participants.text(column).where(sole, ""), rows))
    for source, rows, wanted in sources:
        here = [name for name in covariates if name in wanted]
        join.add_sheet(source, rows, here, site if site in wanted else None, sites=sites, numeric=numeric)

    for block, features in blocks.items():
        columns = [name.removeprefix(f"{block}:") for name in features]
        if block in extra:
            real = [extra[block].column(name) for name in columns]
            join.add_block(
                block, extra[block], find_rows(join.visits, extra[block], real, any_visit=False), columns
            )
        elif all(own.find(name) for name in features):
            join.add_sheet(own, every, features, numeric=features)
        else:
            raise InputError(
                f"The model needs {listing(columns, 4)}. Pass their table with --extra {block}=TABLE."
            )
    joined, _, excluded = join.finish()
    return joined, excluded


def read_labels(table: pd.DataFrame, participants: Table, label: str) -> NDArray[np.str_]:
    """Return the label of each scan of `table`, or "" if `participants` gives it none."""
    column = participants.column(label)
    rows = find_rows(scan_visits(table), participants, [column], any_visit=True)
    return _at(label_values(participants, column), rows).to_numpy(dtype=str)


def _at(text: pd.Series, rows: NDArray[np.intp]) -> pd.Series:
    return text.reset_index(drop=True).reindex(rows, fill_value="")
