"""The tables of asegstats2table and aparcstats2table, alone or pasted side by side."""

import re
from dataclasses import replace

from ..atlases import MEASURES, feature_named
from ..errors import InputError, listing
from ..tables import Table, name_key
from ..tables.names import TOOL_CORNER
from .columns import atlas_named, stated_atlas
from .measurements import Measurements, Request
from .plain_table import read_named, upright, without_paths

READS, RANK = Table, 50

# The tools keep the paths of their arguments.
_PATH = re.compile(r"[^<>]*[/\\][^<>]*")
_SUFFIXES = "|".join(measure.suffix for measure in MEASURES.values())
_APARC = re.compile(rf"(?P<side>[lr]h)(?P<parcellation>aparc\w*?)(?P<suffix>{_SUFFIXES})")


def claims(table: Table) -> bool:
    return bool(_corners(table))


def read(table: Table, request: Request) -> Measurements:
    corners = _corners(table)
    if other := next((key for key in corners if key.startswith("measure") and key != "measurevolume"), ""):
        raise InputError(
            f"{table.path} holds {corners[other]}, not volumes. Use asegstats2table --meas volume."
        )
    cortex = [found for key in corners if (found := _APARC.fullmatch(key))]
    atlases = {atlas_named(found["parcellation"]) for found in cortex}
    # FastSurfer's DKT regions can be under plain "aparc", so that says nothing.
    atlas = stated_atlas(table) or (atlases.pop() if len(atlases) == 1 and "dk" not in atlases else None)

    corner = next(iter(corners.values()))
    if len(corners) == 1 and cortex:
        table = _with_full_names(table, corner, f"{cortex[0]['side']}_{{}}_{cortex[0]['suffix']}")
    table = upright(table, corner)
    pasted = {column: without_paths(table[column], _PATH) for column in _corners(table).values()}
    for row, names in enumerate(zip(*pasted.values(), strict=True)):
        if len(set(names)) > 1:
            raise InputError(
                f"{table.path}, row {table.row_numbers[row]}, has the IDs {listing(names)}: "
                "tables were pasted out of line. Pass them as separate sources, to be joined by ID."
            )
    ids = pasted.get(table.id_column) or without_paths(table.ids)
    return replace(read_named(table, ids, request, atlas), final=())


def _corners(table: Table) -> dict[str, str]:
    """Map keys such as 'lhaparcthickness' to the columns of IDs that the tools headed so."""
    return {key: name for name in table.columns if TOOL_CORNER.fullmatch(key := name_key(name))}


def _with_full_names(table: Table, corner: str, spelling: str) -> Table:
    """Undo --parcid-only, where the first cell alone says what the regions' cells hold."""

    def full(name: str) -> str:
        return spelling.format(name) if feature_named(spelling.format(name)) else name

    if any(full(name) != name for name in table[corner].iloc[:3]):
        table = table.transposed(corner)
    return table.renamed(
        {column: full(name) for column, name in zip(table.columns, table.header, strict=True)}
    )
