"""The FreeSurfer table of OASIS-3, with its quality control and each scan's release."""

from ..freesurfer.session_columns import row_sessions
from ..freesurfer.sessions import ScanName
from ..tables import Table, name_key
from .columns import read_columns
from .measurements import Measurements, Request
from .provenance import versions

READS, RANK = Table, 40

_STATUS = "FS QC Status"


def claims(table: Table) -> bool:
    return bool(table.find(_STATUS))


def read(table: Table, request: Request) -> Measurements:
    """Read each session. One is sound if its status is "Passed", "Passed with edits" or not yet given."""
    faults = [
        f"its {_STATUS} is {status}" if status and not name_key(status).startswith("pass") else ""
        for status in table.text(_STATUS)
    ]
    names = list(map(ScanName, table.ids, row_sessions(table)))
    return read_columns(table, names, request, fault=faults, freesurfer_version=versions(table, "version"))
