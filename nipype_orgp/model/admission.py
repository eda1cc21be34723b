"""From a user's scans to the rows that a model can score, with a reason for each that it cannot."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..errors import Exclusion, InputError, hint, listing
from ..freesurfer import REGIONS, column_or_blank, described, impossible
from ..output import PathLike
from ..tables import Table, as_table, read_table
from .design import Columns
from .pipeline import Pipeline
from .screening import atlas_of, wrong_units
from .sites import unseen_site

Sheet: TypeAlias = PathLike | pd.DataFrame | Table
_ATLASES = {"DK": "Desikan-Killiany", "DKT": "DKT (FastSurfer's)"}


def keyed(features: pd.DataFrame) -> pd.DataFrame:
    """Return `features` with its IDs as the text column `participant_id`, and rows numbered from 0."""
    if "participant_id" not in features:
        named = "participant_id" in features.index.names
        features = (features if named else features.rename_axis("participant_id")).reset_index()
    return features.assign(participant_id=features["participant_id"].astype(str)).reset_index(drop=True)


def admit(
    columns: Columns,
    pipeline: Pipeline,
    atlas: str,
    features: pd.DataFrame,
    participants: Sheet | None,
    extra: Mapping[str, Sheet] | None,
    *,
    new_sites: bool = False,
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Join and check. With `new_sites`, a site that the model does not know is no fault."""
    _check_frame(features, columns.blocks["mri"], atlas)
    table, excluded = _joined(described(keyed(features)), columns, pipeline, participants, extra or {})
    table = table.assign(
        **{
            name: pd.to_numeric(table[name], errors="coerce")
            for name in columns.features
            if table[name].dtype != float
        }
    )

    def exclude(faults: Iterator[tuple[int, str]]) -> pd.DataFrame:
        reasons = dict(reversed(list(faults)))  # the first reason for each row
        if not reasons:
            return table
        people, sessions = (
            column_or_blank(table, "participant_id").tolist(),
            column_or_blank(table, "session_id").tolist(),
        )
        excluded.extend(Exclusion(people[row], reasons[row], sessions[row]) for row in sorted(reasons))
        return table.drop(index=list(reasons)).reset_index(drop=True)

    table = exclude(_unreadable(table, columns, None if new_sites else pipeline.sites))
    Z = (replace(pipeline, harmoniser=None) if new_sites else pipeline).transform(columns.design(table))
    return exclude(wrong_units(Z, columns)), excluded


def _check_frame(features: pd.DataFrame, needed: list[str], atlas: str) -> None:
    if not isinstance(features, pd.DataFrame):
        raise InputError("The features must be a DataFrame with named columns, as read_features returns.")
    names = list(map(str, features.columns))
    if missing := [name for name in needed if name not in features]:
        nearest = hint(missing[0], sorted(set(names) - set(needed)))
        raise InputError(f"The model needs {listing(missing)}, which the features lack.{nearest}")
    if twice := set(features.columns[features.columns.duplicated()]):
        raise InputError(f"The features have more than one column called {listing(twice)}. Keep one of each.")
    cortex = any(region.kind == "thickness" and region.feature in needed for region in REGIONS)
    # Joining frames drops their attrs. The atlas then shows only in a region that DKT lacks.
    is_known = "atlas" in features.attrs or not {"atlas", "flags", "bankssts_thickness"}.isdisjoint(names)
    if cortex and is_known and len(features) and (found := atlas_of(features)) != atlas:
        raise InputError(
            f"The model was trained on the {_ATLASES[atlas]} atlas, and these scans use {_ATLASES[found]}, "
            "whose regions have other borders. Use a model trained on the same atlas, or on volumes."
        )


def _joined(
    table: pd.DataFrame,
    columns: Columns,
    pipeline: Pipeline,
    participants: Sheet | None,
    extra: Mapping[str, Sheet],
) -> tuple[pd.DataFrame, list[Exclusion]]:
    if not (columns.covariates or columns.site or len(columns.blocks) > 1 or extra):
        return table, []
    from ..cohort import attach  # a plain model is scored without loading it

    return attach(
        table,
        participants=None if participants is None else _table(participants, "the participants"),
        covariates=list(columns.covariates),
        site=columns.site,
        extra={block: _table(sheet, f"the {block} table") for block, sheet in extra.items()},
        blocks=columns.blocks,
        sites=pipeline.sites,
        numeric=[name for name, levels in columns.covariates.items() if levels is None],
        missing=columns.missing,
    )


def _table(sheet: Sheet, name: str) -> Table:
    if isinstance(sheet, str | os.PathLike):
        return read_table(sheet)
    return sheet if isinstance(sheet, Table) else as_table(sheet, name)


def _unreadable(
    table: pd.DataFrame, columns: Columns, sites: tuple[str, ...] | None
) -> Iterator[tuple[int, str]]:
    features = table[columns.features]
    for one in impossible(features):  # whose IDs are the row numbers
        yield int(one.participant_id), one.reason
    gaps = ~np.isfinite(features.to_numpy(dtype=float))
    for row in np.flatnonzero(gaps.any(axis=1)).tolist():
        yield row, f"has no number for {listing(features.columns[gaps[row]], 4)}"
    for name, levels in columns.covariates.items():
        if levels is not None:
            for row, value in _outside(table[name], levels):
                yield row, f"its {name} is {value!r}; the model knows {listing(levels)}.{hint(value, levels)}"
    if columns.site is not None and sites is not None:
        unseen = _outside(table[columns.site], list(sites))
        reasons = {name: unseen_site(name, sites) for name in {value for _, value in unseen}}
        yield from ((row, reasons[value]) for row, value in unseen)


def _outside(values: pd.Series, known: list[str]) -> list[tuple[int, str]]:
    text = values.astype(str)
    return list(text[~text.isin(known)].items())
