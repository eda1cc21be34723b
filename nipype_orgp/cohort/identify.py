"""Which columns of a sheet say who and when, judged against the scans that it is joined to."""

import logging
from dataclasses import replace

import pandas as pd

from ..errors import InputError, listing
from ..freesurfer import session_column, split_visits
from ..tables import Table, id_key, id_rank, is_counter, match_ids
from .scan_order import visit_key
from .values import each

logger = logging.getLogger(__name__)


def identify(table: Table, visits: pd.DataFrame) -> Table:
    """Return `table` with its columns of IDs and sessions settled, and say which were found.

    `visits` describes the scans, as `scan_visits` does. What their IDs and sessions leave open is a question.
    """
    found = {}
    if table.named_id is None:
        table = replace(table, named_id=_id_column(table, visits))
        if table.id_column != "participant_id":
            found["--id"] = f"IDs from {table.id_column!r}"
    if table.named_session is None:
        column = session_column(table)
        if column is None:
            _ask_about_ses(table, visits)
        elif column != "session_id":
            found["--session"] = f"sessions from {column!r}"
        table = replace(table, named_session=column or "none")
    if found:
        logger.info("%s: %s.", table.path, ", ".join(found.values()))
    return table


def _id_column(table: Table, visits: pd.DataFrame) -> str:
    """Any list of numbers matches sub-001, sub-002 ..., so it must agree with a column that names scans."""
    try:
        guess, failure = table.id_column, None
    except InputError as error:
        if any(id_rank(name) is not None for name in table.header):
            raise
        guess, failure = None, error
    if guess and _is_beyond_doubt(table, guess, visits):
        return guess
    known = {id_key(name) for name in {*visits["person"], *visits["name"]}}
    rivals = [name for name in table.text_columns() if name != guess and _names_scans(table, name, known)]
    people = {name: _people(table, name, visits) for name in (*filter(None, [guess]), *rivals)}
    if guess and rivals and (id_rank(guess) is None or not people[guess].any()):
        del people[guess]
    if not people:
        raise failure or AssertionError
    (first, theirs), *others = people.items()
    for name, other in others:
        if len(rows := theirs.index[(theirs != other) & (theirs != "") & (other != "")]):
            cells = {column: table[column][rows[0]] for column in (first, name)}
            raise InputError(
                f"{table.path} has two columns that match the scans' IDs, and they contradict each other: in "
                f"row {table.row_numbers[rows[0]]}, {first} is {cells[first]} and {name} is {cells[name]}. "
                "Name the right one with --id, or delete the other."
            )
    return first


def _is_beyond_doubt(table: Table, column: str, visits: pd.DataFrame) -> bool:
    is_headed = id_rank(column) is not None
    if not table.is_numeric(column):
        return is_headed or bool(_people(table, column, visits).any())
    ids = table[column].tolist()
    return is_headed and not is_counter(ids) and visits["name"].isin(ids).mean() > 0.5


def _names_scans(table: Table, column: str, known: set[str]) -> bool:
    # A sheet may list many more people than were scanned, so the shorter list sets the bar.
    distinct = set(table[column]) - {""}
    return 2 * len(known.intersection(map(id_key, distinct))) > min(len(distinct), len(known) / 2)


def _people(table: Table, column: str, visits: pd.DataFrame) -> pd.Series:
    """The scanned person that each cell of a column names, or ""."""
    names = table.text(column).unique()
    stems = {name: name for name in names} | {name: who for name, (who, _) in split_visits(names).items()}
    sides = {"wanted_from": table.path, "known_from": "the scans"}
    found = match_ids(stems.values(), visits["person"].unique(), **sides)
    return each(table.text(column), lambda name: found.get(stems.get(name, ""), ""))


def _ask_about_ses(table: Table, visits: pd.DataFrame) -> None:
    """With a row per person, only the scans can show that SES is no session: by lacking those sessions."""
    if not (column := table.find("ses")) or not visits["person"].duplicated().any():
        return
    pairs = zip(_people(table, table.id_column, visits), each(table.text(column), visit_key), strict=True)
    stated = {pair for pair in pairs if all(pair)}
    scanned = set(zip(visits["person"], visits["visit"], strict=True))
    if len(stated & scanned) > 0.9 * len(stated):
        raise InputError(
            f"Column {column!r} of {table.path} holds {listing(sorted(table.text(column).unique()), 5)}, "
            f"which may be sessions or socioeconomic status. Pass --session {column} or --session none."
        )
