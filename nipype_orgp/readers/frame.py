"""Features in a DataFrame: what `read_features` returns, and its way back in."""

from typing import Any, ClassVar

import pandas as pd

from ..atlases import feature_named
from ..errors import InputError, listing
from ..tables import Table, as_table
from ..tables.names import id_rank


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
    return as_table(with_ids(frame), "the features")
