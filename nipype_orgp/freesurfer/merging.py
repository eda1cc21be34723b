"""Joining batches by scan: columns side by side, other subjects underneath."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..tables import match_ids
from .batch import KEYS, Batch
from .from_tables import AS_IS
from .regions import BY_FEATURE, ICV
from .sessions import ScanName
from .spellings import SPARE_ICV

# Tables round what the stats files hold.
_SAME = 1e-4


def merge(batches: Sequence[Batch]) -> tuple[Batch, list[np.ndarray]]:
    """Return one batch with a row per scan, and for each of `batches` the rows that its scans went to."""
    batches = _one_spelling(batches)
    about = pd.concat([batch.about for batch in batches], ignore_index=True)
    values = batches[0].values
    if len(batches) > 1:
        values = pd.concat([batch.values for batch in batches], ignore_index=True)
    sizes = [len(batch.about) for batch in batches]
    positions: dict[tuple[str, ...], int] = {}
    keys = zip(*(about[key].tolist() for key in KEYS), strict=True)
    scans = np.array([positions.setdefault(key, len(positions)) for key in keys], dtype=np.intp)
    if len(positions) < len(about):
        origins = np.repeat([batch.where for batch in batches], sizes)
        values = _merge_values(values, scans, about, origins)
        about = _merge_notes(about, scans)
    gaps: dict[ScanName, dict[str, str]] = {}
    for batch in batches:
        for name, reasons in batch.gaps.items():
            gaps.setdefault(name, {}).update(reasons)
    where = listing(dict.fromkeys(batch.where for batch in batches), 3)
    return Batch(where, about, values, gaps), np.split(scans, np.cumsum(sizes)[:-1])


def _one_spelling(batches: Sequence[Batch]) -> list[Batch]:
    """Let sub-01's volumes meet 01's thicknesses. Sources of the same measurements keep their own IDs."""
    done: list[Batch] = []
    measured = list(map(_measured, batches))
    for batch, own in zip(batches, measured, strict=True):
        beside = [earlier for earlier, has in zip(done, measured, strict=False) if has.isdisjoint(own)]
        if beside:
            ids = batch.about["participant_id"].tolist()
            known = [name for earlier in beside for name in earlier.about["participant_id"].tolist()]
            same = match_ids(ids, known, wanted_from=batch.where, known_from=beside[0].where)
            about = batch.about.assign(participant_id=[same.get(name, name) for name in ids])
            gaps = {ScanName(same.get(name[0], name[0]), *name[1:]): why for name, why in batch.gaps.items()}
            batch = batch._replace(about=about, gaps=gaps)
        done.append(batch)
    return done


def _measured(batch: Batch) -> set[str]:
    names = set(batch.values.columns[batch.values.notna().any()]) - {ICV, SPARE_ICV}
    return names.union(*(BY_FEATURE[name].measures for name in names if name in BY_FEATURE))


def _merge_values(
    values: pd.DataFrame, scans: np.ndarray, about: pd.DataFrame, origins: np.ndarray
) -> pd.DataFrame:
    merged = {}
    for name, column in values.items():
        rows = np.flatnonzero(column.notna())
        numbers = column.to_numpy()[rows]
        first = np.full(scans.max() + 1, np.nan)
        first[scans[rows[::-1]]] = numbers[::-1]
        clash = rows[np.abs(first[scans[rows]] - numbers) > _SAME * np.abs(numbers)]
        if clash.size and name != SPARE_ICV:
            row = clash[0]
            other = rows[scans[rows] == scans[row]][0]
            scan = f"{about['participant_id'][row]} {about['session_id'][row]}".strip()
            raise InputError(
                f"{scan} appears twice with values that disagree: {str(name).removeprefix(AS_IS)} is "
                f"{column[other]:g} in {origins[other]} and {column[row]:g} in {origins[row]}. Keep one, or "
                "tell the scans apart by their IDs or with a session_id column."
            )
        merged[name] = first
    return pd.DataFrame(merged, index=pd.RangeIndex(scans.max() + 1))


def _merge_notes(about: pd.DataFrame, scans: np.ndarray) -> pd.DataFrame:
    """Keep the first of each note that a source gave."""
    merged = {}
    for name, column in about.items():
        rows = np.flatnonzero(column.to_numpy() != "")[::-1]
        merged[name] = np.full(scans.max() + 1, "", dtype=object)
        merged[name][scans[rows]] = column.to_numpy()[rows]
    return pd.DataFrame(merged, dtype=object)
