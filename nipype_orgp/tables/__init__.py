"""The one reader and writer of users' tables."""

from .excluded import read_excluded, write_excluded
from .ids import match_ids, spellings
from .names import name_key
from .reading import as_table, read_table
from .table import Table
from .writing import write_table

__all__ = [
    "Table",
    "as_table",
    "match_ids",
    "name_key",
    "read_excluded",
    "read_table",
    "spellings",
    "write_excluded",
    "write_table",
]
