"""features.tsv, whose IDs and notes are final."""

from dataclasses import replace

from ..freesurfer.sessions import ScanName
from ..tables import Table
from .columns import read_columns, stated_atlas
from .measurements import DESCRIPTORS, Measurements, Request

READS, RANK = Table, 20


def claims(table: Table) -> bool:
    return all(table.find(name) for name in ("participant_id", "freesurfer_version", "flags"))


def read(table: Table, request: Request) -> Measurements:
    text = table.optional_text
    sessions = table[column].tolist() if (column := table.find("session_id")) else text("session_id")
    names = list(map(ScanName, table.ids.tolist(), sessions, text("stream").replace("", "cross").tolist()))
    # `orgp features`, which always writes the ICV, leaves the atlas out if it is Desikan-Killiany.
    atlas = stated_atlas(table, "dk" if table.find("icv") and claims(table) else None)
    notes = {name: text(name).tolist() for name in ("blocks", "flags")}
    request = replace(request, others=None) if request.is_default else request
    measured = read_columns(table, names, request, atlas=atlas, **notes)

    # What follows the descriptors was pasted in later, and is more likely a clinical score than a feature.
    columns = list(table.columns)
    described = [columns.index(found) for name in DESCRIPTORS if (found := table.find(name))]
    pasted = columns[max(described, default=len(columns)) :]
    return replace(measured, final=[one for one in measured.columns if one.atlas or one.name not in pasted])
