"""One sheet from a dataset's participants.tsv, its sessions.tsv files and its phenotype/ folder."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError, listing
from ..tables import match_ids, read_table, write_table
from .dataset import Scan

logger = logging.getLogger(__name__)

_PERSON, _SESSION = _KEYS = ["participant_id", "session_id"]


def dataset_sheet(dataset: Path, scans: Sequence[Scan], folder: Path) -> Path | None:
    """Return the dataset's participants.tsv or, if it has more tables, one of them all, written in `folder`.

    That has a row for each scan. A session's value stands before the person's. A column of phenotype/
    whose name is taken gets its file's name in front, as in `moca_total`.
    """
    main = dataset / "participants.tsv"
    people = dict.fromkeys(scan.participant_id for scan in scans)
    own = {person: dataset / person / f"{person}_sessions.tsv" for person in people}
    sessions = [
        _read(file, _SESSION, people).assign(participant_id=who)
        for who, file in own.items()
        if file.is_file()
    ]
    if (dataset / "sessions.tsv").is_file():
        sessions.append(_read(dataset / "sessions.tsv", _PERSON, people))
    phenotypes = sorted(dataset.glob("phenotype/[!.]*.tsv"))
    if not (sessions or phenotypes):
        return main if main.is_file() else None

    sheet = pd.DataFrame([(scan.participant_id, scan.session_id) for scan in scans], columns=_KEYS)
    tables = [(main, _read(main, _PERSON, people))] if main.is_file() else []
    for _, table in tables:  # people without a scan stay, to be listed as such
        absent = table.loc[~table[_PERSON].isin(list(people)), [_PERSON]].drop_duplicates()
        sheet = pd.concat([sheet, absent.assign(session_id="")], ignore_index=True)
    if sessions:
        tables.append((dataset / "sub-*" / "sub-*_sessions.tsv", pd.concat(sessions, ignore_index=True)))
    for file, table in tables:
        values = _by_row(sheet, table, file)
        for name in values:
            sheet[name] = values[name].fillna(sheet[name]) if name in sheet else values[name]
    for file in phenotypes:
        try:
            values = _by_row(sheet, _read(file, _PERSON, people), file)
        except InputError as error:  # it may well be of no concern to this study
            logger.warning("Not read: %s", error)
            continue
        taken = {name: f"{file.stem}_{name}" for name in values if name in sheet}
        sheet = pd.concat([sheet, values.rename(columns=taken)], axis=1)
    if not sheet[_SESSION].any():
        sheet = sheet.drop(columns=_SESSION)
    return write_table(sheet, folder / "participants+sessions+phenotype.tsv")


def _read(file: Path, key: str, people: Collection[str]) -> pd.DataFrame:
    """Return a table's cells, with NaN for what is missing, and with its keys as the dataset spells them."""
    read = read_table(file, id_column=key)
    names = {found: name for name in _KEYS if (found := read.find(name))}
    table = read.cells.where(~read.cells.isin(["", "n/a"])).rename(columns=names)
    if _PERSON in table:
        ids = table[_PERSON].dropna().unique()
        table[_PERSON] = table[_PERSON].replace(
            match_ids(ids, list(people), wanted_from=file, known_from="the dataset")
        )
    if _SESSION in table:
        table[_SESSION] = "ses-" + table[_SESSION].str.removeprefix("ses-")
    return table


def _by_row(sheet: pd.DataFrame, table: pd.DataFrame, file: Path) -> pd.DataFrame:
    """Return the table's other columns for each row of the sheet: its visit's, or else its person's."""
    table = table.assign(session_id=table[_SESSION].fillna("") if _SESSION in table else "").drop_duplicates()
    if len(twice := table.loc[table.duplicated(_KEYS), _PERSON].unique()):
        raise InputError(f"{file} has several rows for {listing(twice, 3)}. Tell them apart by session_id.")
    visits, people = (
        rows.merge(table, how="left", on=_KEYS) for rows in (sheet[_KEYS], sheet[_KEYS].assign(session_id=""))
    )
    return visits.where(visits.notna(), people).drop(columns=_KEYS)
