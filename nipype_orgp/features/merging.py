"""Joining sources by scan: columns side by side, other subjects underneath."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..atlases import SPARE_ICV, Feature
from ..errors import InputError, listing
from ..readers import KEYS, Measurements
from ..readers.columns import disagree
from ..readers.measurements import Array, Gaps
from ..tables import match_ids


def merge(parts: Sequence[Measurements]) -> tuple[Measurements, list[np.ndarray]]:
    """Return the measurements with one row per scan, and for each part the rows that its scans went to."""
    parts = _one_spelling(parts)
    scans = pd.concat([part.scans for part in parts], ignore_index=True)
    positions: dict[tuple[str, ...], int] = {}
    keys = zip(*(scans[key].tolist() for key in KEYS), strict=True)
    targets = np.array([positions.setdefault(key, len(positions)) for key in keys], dtype=np.intp)
    rows_of = np.split(targets, np.cumsum([len(part.scans) for part in parts])[:-1])
    if len(parts) == 1 and len(positions) == len(scans):
        return parts[0], rows_of

    notes = {}
    for name, column in scans.items():
        rows = np.flatnonzero(column.to_numpy() != "")[::-1]  # so that the first to give a note is kept
        notes[name] = np.full(len(positions), "", dtype=object)
        notes[name][targets[rows]] = column.to_numpy()[rows]
    scans = pd.DataFrame(notes, dtype=object)
    gaps: Gaps = {}
    for part in parts:
        for name, reasons in part.gaps.items():
            gaps.setdefault(name, []).extend(reasons)
    features = dict.fromkeys(feature for part in parts for feature in part.values)
    values = {feature: _merged(feature, parts, rows_of, scans) for feature in features}
    where = listing(dict.fromkeys(part.where for part in parts), 3)
    unread = [name for part in parts for name in part.unread]
    return Measurements(where, scans, values, gaps, unread=unread), rows_of


def _one_spelling(parts: Sequence[Measurements]) -> list[Measurements]:
    """Let sub-01's volumes meet 01's thicknesses. Sources of the same measurements keep their own IDs."""
    done: list[Measurements] = []
    measured = [_measured(part) for part in parts] if len(parts) > 1 else [set()]
    for part, own in zip(parts, measured, strict=True):
        if beside := [earlier for earlier, has in zip(done, measured, strict=False) if has.isdisjoint(own)]:
            ids = part.scans["participant_id"].tolist()
            known = [name for earlier in beside for name in earlier.scans["participant_id"].tolist()]
            same = match_ids(ids, known, wanted_from=part.where, known_from=beside[0].where)
            part = part.renamed("participant_id", same)
        done.append(part)
    return done


def _measured(part: Measurements) -> set[str]:
    """What a source measures, whatever the unit and whether or not the sides are averaged."""
    filled = (
        one for one, values in part.values.items() if one.measure != "icv" and not np.isnan(values).all()
    )
    return {side.standard(unit="").name for feature in filled for side in feature.sides}


def _merged(
    feature: Feature, parts: Sequence[Measurements], rows_of: Sequence[np.ndarray], scans: pd.DataFrame
) -> Array:
    merged, origins = np.full(len(scans), np.nan), np.zeros(len(scans), dtype=np.intp)
    for number, (part, rows) in enumerate(zip(parts, rows_of, strict=True)):
        if (values := part.values.get(feature)) is None:
            continue
        new = np.flatnonzero(np.isnan(merged[rows]) & ~np.isnan(values))[::-1]
        merged[rows[new]], origins[rows[new]] = values[new], number
        if feature != SPARE_ICV and (clash := disagree(merged[rows], values)).size:
            row = rows[clash[0]]
            scan = f"{scans['participant_id'][row]} {scans['session_id'][row]}".strip()
            raise InputError(
                f"{scan} appears twice with values that disagree: {feature.name} is {merged[row]:g} in "
                f"{parts[origins[row]].where} and {values[clash[0]]:g} in {part.where}. Keep one, "
                "or tell the "
                "scans apart by their IDs or with a session_id column."
            )
    return merged
