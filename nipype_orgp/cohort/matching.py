"""Which row of a table belongs to each scan: by person and visit, never by position."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..freesurfer import row_sessions, split_visits
from ..tables import Table, match_ids, spellings
from .identify import identify
from .scan_order import BASELINE, SCREENING, visit_key
from .values import MISSING_CODE, each, spelling_key

NO_ROW, SEVERAL_ROWS = -1, -2


def list_rows(table: Table, visits: pd.DataFrame) -> pd.DataFrame:
    """For each row of `table`: its `row`, `person`, `session` and `visit`.

    `person` is spelled as in the scans' `visits` where the row is `matched`, and as in the table otherwise.
    """
    table = identify(table, visits)
    ids, session = table.ids, row_sessions(table)
    session = each(session, lambda name: "" if name[:1] == "-" and MISSING_CODE.fullmatch(name) else name)
    sides = {"wanted_from": table.path, "known_from": "the scans"}
    person = ids.map(match_ids(ids.unique(), visits["person"].unique(), **sides)).astype(object)
    named = visits[visits["session"] != ""].drop_duplicates(["person", "session"])
    if person.isna().any() and len(named):
        # A sheet may list scans rather than people: "sub-01_ses-2", or a time point's folder.
        folders = named.drop_duplicates("session", keep=False)
        folders = folders[folders["session"].str.contains(r"\D")].set_index("session", drop=False)
        written = named["name"].where(
            named["name"] != named["person"], named["person"] + "_" + named["session"]
        )
        scans = pd.concat([named.set_index(written), folders])
        scans = scans[~scans.index.duplicated()]
        rest = each(ids[person.isna()], lambda name: name.partition(".long.")[0])
        found = rest.map(match_ids(rest.unique(), scans.index, **sides)).dropna()
        person[found.index] = found.map(scans["person"])
        session[found.index] = found.map(scans["session"])
    if person.isna().any():
        # Or visits that the scans spell otherwise or leave out: OAS1_0002_MR1 for OAS1_0002.
        split = split_visits(ids.unique())
        people = match_ids((who for who, _ in split.values()), visits["person"].unique(), **sides)
        found = ids[person.isna()].map({name: people.get(who) for name, (who, _) in split.items()}).dropna()
        person[found.index] = found
        session[found.index] = [split[name][1] for name in ids[found.index]]
    return pd.DataFrame(
        {
            "row": ids.index,
            "person": person.where(person.notna(), ids).astype(str),
            "matched": person.notna(),
            "session": session,
            "visit": each(session, visit_key),
        }
    )


def failed_join(table: Table, people: Sequence[str]) -> InputError:
    return InputError(
        f"No ID in column {table.id_column!r} of {table.path} matches a scan. "
        f"{spellings(table.ids, people, wanted_from=table.path, known_from='the scans')} "
        "Spell the IDs alike, or name the column that holds them with --id."
    )


def one_per_visit(table: Table, rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Keep one of the `rows` for each person and visit, and refuse repeats that disagree in `columns`."""
    keys = ["person", "visit"]
    repeated = rows.duplicated(keys, keep=False)
    if not repeated.any():
        return rows
    twins = rows[repeated]
    cells = _cells(table, twins, columns)
    # Screening and baseline are one visit measured twice. The fuller row wins, and then the baseline.
    twins = twins.assign(
        blanks=cells.isna().sum(axis=1), screening=each(twins["session"], str.casefold).isin(SCREENING)
    )
    clashes = cells.groupby([twins[key] for key in (*keys, "screening")]).transform("nunique") > 1
    if clashes.to_numpy().any():
        raise _disagreement(table, twins[clashes.any(axis=1)], clashes)
    kept = twins.sort_values(["blanks", "screening"], kind="stable").drop_duplicates(keys)
    return rows[~repeated | rows.index.isin(kept.index)]


def one_per_person(table: Table, rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each person's row if all their visits agree in `columns`, and SEVERAL_ROWS if they do not."""
    twins = rows[rows.duplicated("person", keep=False)]
    cells = _cells(table, twins, columns)
    differs = (cells.groupby(twins["person"]).nunique() > 1).any(axis=1)
    fullest = rows.assign(blanks=cells.isna().sum(axis=1)).sort_values("blanks", kind="stable")
    found = fullest.drop_duplicates("person").set_index("person")["row"]
    return found.mask(found.index.isin(differs.index[differs]), SEVERAL_ROWS)


def find_rows(
    visits: pd.DataFrame, table: Table, columns: Sequence[str], *, any_visit: bool
) -> NDArray[np.intp]:
    """Return the row of `table` for each of `visits` (see `scan_visits`), or NO_ROW or SEVERAL_ROWS.

    That is the row of the scan's visit, or else one that names no visit. Failing both, a row of another visit
    serves if the person's rows agree, and either `any_visit` is set or the scan's own visit is unknown.
    """
    people = list(visits["person"].unique())
    rows = list_rows(table, visits)
    if people and not rows["matched"].any():
        raise failed_join(table, people)
    rows = one_per_visit(table, rows[rows["matched"]], columns)

    def at(visit: pd.Series | str) -> pd.Series:
        wanted = visits[["person"]].assign(visit=visit)
        return wanted.merge(rows, how="left", on=["person", "visit"])["row"].set_axis(visits.index)

    found = at(visits["visit"]).fillna(at(BASELINE).where(visits["opening"])).fillna(at(""))
    loose = found.isna() & (any_visit | (visits["visit"] == ""))
    if loose.any():
        theirs = rows[rows["person"].isin(visits["person"][loose])]
        found = found.fillna(visits["person"][loose].map(one_per_person(table, theirs, columns)))
    return found.fillna(NO_ROW).to_numpy(dtype=np.intp)


def _cells(table: Table, rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    part = table.take(rows["row"].to_numpy())
    cells = {column: each(part.text(column), spelling_key).to_numpy() for column in columns}
    frame = pd.DataFrame(cells, index=rows.index)
    return frame.where(frame != "")


def _disagreement(table: Table, rows: pd.DataFrame, clashes: pd.DataFrame) -> InputError:
    people = rows.groupby(["person", "session"])
    lines = [
        f"{table.path} lists {rows['person'].nunique()} of its people twice or more, with different values:"
    ]
    for count, ((person, session), theirs) in enumerate(people):
        if count == 50:
            lines.append(f"  and {people.ngroups - count:,} more")
            break
        part = table.take(theirs["row"].to_numpy())
        differing = clashes.columns[clashes.loc[theirs.index[0]]]
        values = [f"{name} is {' or '.join(part.text(name).unique())}" for name in differing[:3]]
        lines.append(f"  {f'{person} {session}'.strip()}  {'; '.join(values)}")
    lines.append("Keep one row for each, or tell their visits apart in a session_id column.")
    return InputError("\n".join(lines))
