"""Features in a DataFrame: what `read_features` returns, and its way back in."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..atlases import feature_named
from ..errors import InputError, listing
from ..tables import Table, as_table
from ..tables.names import id_rank, person_columns
from .columns import TEXT_COLUMNS


class FeatureFrame(pd.DataFrame):
    """A DataFrame of features alone that remembers each scan's ICV, flags, program and atlas.

    Selecting rows or columns, `join` and `merge` keep that; `pd.concat` does not.
    """

    _metadata: ClassVar = ["_descriptors", "_features"]
    #: The other columns of features.tsv, indexed as the frame was, and the names of its features.
    _descriptors: pd.DataFrame | None = None
    _features: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: pd.DataFrame, features: list[str]) -> "FeatureFrame":
        """Index a table of scans by person and session. Of a scan's two streams the first is kept."""
        keys = [key for key in ("participant_id", "session_id") if key in table]
        table = table.drop_duplicates(keys).set_index(keys)
        frame = cls(table[features])
        frame._descriptors, frame._features = table.drop(columns=features), tuple(features)
        return frame

    @property
    def _constructor(self) -> type["FeatureFrame"]:
        return FeatureFrame

    def join(self, *args: Any, **kwargs: Any) -> "FeatureFrame":
        return super().join(*args, **kwargs).__finalize__(self)

    def merge(self, *args: Any, **kwargs: Any) -> "FeatureFrame":
        return super().merge(*args, **kwargs).__finalize__(self)


def with_ids(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a plain frame with the IDs and descriptors as columns, in the order of features.tsv."""
    if twice := set(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"The features have more than one column called {listing(twice)}. Keep one of each.")
    table = pd.DataFrame(frame).rename(columns=str)
    levels = [name for name in table.index.names if name and name not in table]
    has_ids = any(id_rank(str(name)) is not None for name in (*levels, *table))
    if not has_ids and table.index.nlevels == 1:
        table, levels = table.rename_axis("participant_id"), ["participant_id"]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    known = frame._descriptors if isinstance(frame, FeatureFrame) else None
    if known is None or not set(known.index.names) <= set(table):
        return table
    keys = list(known.index.names)
    descriptors = known.reindex(table.set_index(keys).index).reset_index(drop=True)
    own = [name for name in table if name in frame._features or is_mri(name)]
    added = descriptors.drop(columns=table.columns, errors="ignore")
    return pd.concat([table[keys + own], added, table.drop(columns=keys + own)], axis=1)


def is_mri(name: str) -> bool:
    return bool((feature := feature_named(name)) and feature.atlas)


def frame_table(frame: pd.DataFrame) -> Table:
    frame = with_ids(frame)
    # MRI measures that are floats already need no look at their cells, unless a second table is alongside.
    is_single = len(person_columns(list(frame))) == 1
    floats = [name for name, kind in frame.dtypes.items() if is_single and kind == "f8" and is_mri(name)]
    if not floats or np.isinf(numbers := frame[floats].to_numpy()).any():
        return as_table(frame, "the features", keep_text=TEXT_COLUMNS)
    table = as_table(frame.drop(columns=floats), "the features", keep_text=TEXT_COLUMNS)
    cells = pd.concat([table.cells, pd.DataFrame(numbers, columns=floats, copy=False)], axis=1)
    places = {name.strip(): place for place, name in enumerate(frame)}
    header = [*table.header, *(name.strip() for name in floats)]
    order = np.argsort([places[name] for name in header], kind="stable")
    return replace(table, cells=cells.iloc[:, order], header=tuple(header[place] for place in order))
