"""OASIS-1's table of volumes, in which only ASEG tells which of a person's scans a row is."""

from ..tables import Table
from .measurements import Measurements, Request
from .plain_table import read_named

READS, RANK = Table, 60

_ENDING = "_ASEG"


def claims(table: Table) -> bool:
    return bool(table.find("ASEG")) and all(name.endswith(_ENDING) for name in table.text("ASEG"))


def read(table: Table, request: Request) -> Measurements:
    return read_named(table, [name.removesuffix(_ENDING) for name in table.text("ASEG")], request, None)
