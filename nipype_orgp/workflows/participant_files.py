"""Splitting a run's results into a folder for each person, as BIDS derivatives have them."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..errors import Exclusion
from ..output import lock_directory, transaction
from ..tables import read_table, write_excluded, write_table
from .publish import publish


def write_people(
    out: Path,
    people: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    excluded: Sequence[Exclusion],
    pages: Path,
    inputs: Sequence[Path],
) -> None:
    """Replace all these people's results or none, in folders that no job on other people touches."""
    rows = {kind: dict(iter(table.groupby("participant_id"))) for kind, table in tables.items()}
    problems = defaultdict(list)
    for one in excluded:
        problems[one.participant_id].append(one)
    page_of = _pages(pages, list(rows["predictions"])) if "predictions" in rows else {}
    with tempfile.TemporaryDirectory() as scratch, lock_directory(out), transaction():
        for person in people:
            files = {
                f"{kind}.tsv": write_table(_own(parts[person]), Path(scratch, f"{kind}.tsv"))
                for kind, parts in rows.items()
                if person in parts
            }
            if person in problems:
                files["excluded.tsv"] = write_excluded(problems[person], Path(scratch, "excluded.tsv"))
            if person in page_of:
                files["report.html"] = page_of[person]
            publish({f"{person}_{name}": file for name, file in files.items()}, out / person, inputs)


def result_files(out: Path, people: Sequence[str]) -> list[Path]:
    names = ("features.tsv", "predictions.tsv", "excluded.tsv", "report.html")
    return [out / person / f"{person}_{name}" for person in people for name in names]


def listed_scans(out: Path, people: Sequence[str]) -> set[str]:
    """Return the names of the sessions' scans that these people's results hold."""
    files = [out / person / f"{person}_{kind}.tsv" for person in people for kind in ("features", "excluded")]
    tables = [read_table(file).cells for file in files if file.is_file()]
    return {
        name
        for rows in tables
        if "session_id" in rows
        for name in rows["participant_id"] + "_" + rows["session_id"]
    }


def _pages(folder: Path, people: list[str]) -> dict[str, Path]:
    from ..report.page_names import page_names

    return {person: folder / name for person, name in page_names(people).items()}


def _own(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the column of sessions if only other people in this run gave rise to it."""
    if "session_id" in rows and rows["session_id"].isin(["", "n/a"]).all():
        return rows.drop(columns="session_id")
    return rows
