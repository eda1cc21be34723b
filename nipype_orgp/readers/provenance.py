"""What a table tells of its scans: the program, its release, the field strength and the date."""

import logging
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..errors import InputError
from ..freesurfer.programs import (
    FREESURFER,
    OLD_FREESURFER,
    SAMSEG,
    SYNTHSEG,
    program_named,
    program_of,
    release_in,
)
from ..tables import Table

logger = logging.getLogger(__name__)

#: The headings that each note may have, best first.
HEADINGS = {
    "program": ("program",),
    "freesurfer_version": ("freesurfer_version", "FSVER", "fs_version"),
    "field_strength": ("field_strength", "FLDSTRENG", "MagneticFieldStrength"),
    "scan_date": ("scan_date", "EXAMDATE"),
}
#: Columns that, filled in together, show which program measured a scan. The first match counts.
SIGNS = (
    (SAMSEG, ("Soft_Nonbrain_Tissue",)),
    (SYNTHSEG, ("total intracranial", "left cerebral cortex")),
    (SYNTHSEG, ("left inferior lateral ventricle", "left cerebral cortex")),
    (FREESURFER, ("lhCerebralWhiteMatterVol",)),
    (OLD_FREESURFER, ("lhCorticalWhiteMatterVol",)),
    (OLD_FREESURFER, ("Left-Cerebral-Cortex", "Left-Thalamus-Proper")),
    (OLD_FREESURFER, ("ST19SV",)),
)
_RECON_ALL = re.compile("freesurfer|recon[ _-]?all", re.IGNORECASE)
_TESLA = re.compile(r"(\d+(?:[.,]\d+)?(?:e\+0+)?) *(?:t|tesla\b.*)?", re.IGNORECASE)


def read_notes(table: Table, given: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return the notes that a reader has `given`, with those that the table's columns add."""
    notes = {
        "freesurfer_version": versions(table),
        "field_strength": field_strengths(table),
        "scan_date": _dates(table),
        **given,
    }
    named = _each(table, HEADINGS["program"], _program_in)
    by_release = {version: program_of(version) for version in set(notes["freesurfer_version"])}
    # A bare "FreeSurfer" is taken for a recent release only if nothing else tells which it was.
    presumed = _each(table, HEADINGS["program"], lambda cell: FREESURFER * bool(_RECON_ALL.search(cell)))
    ways = named, map(by_release.__getitem__, notes["freesurfer_version"]), _programs_shown(table), presumed
    return {"program": [a or b or c or d for a, b, c, d in zip(*ways, strict=True)], **notes}


def versions(table: Table, *headings: str) -> list[str]:
    """Return each row's release of FreeSurfer, or "". `headings` are a cohort's own names for that column."""
    return _each(table, (*HEADINGS["freesurfer_version"], *headings), release_in)


def field_strengths(table: Table) -> list[str]:
    """Return each row's field strength as 1.5T or 3T, however it is written, or ""."""

    def tesla(cell: str) -> str:
        found = _TESLA.fullmatch(unicodedata.normalize("NFKC", cell))
        return f"{float(found[1].replace(',', '.')):g}T" if found else cell

    return _each(table, HEADINGS["field_strength"], tesla)


def _program_in(cell: str) -> str:
    return program_of(release_in(cell)) if _RECON_ALL.search(cell) else program_named(cell)


def _each(table: Table, headings: Sequence[str], tidy: Callable[[str], str]) -> list[str]:
    cells = table.optional_text(*headings).tolist()
    tidied = {cell: "" if cell in ("-1", "-4") else tidy(cell) for cell in set(cells)}
    return [tidied[cell] for cell in cells]


def _dates(table: Table) -> list[str]:
    if column := table.find(*HEADINGS["scan_date"]):
        try:
            return table.dates(column).dt.strftime("%Y-%m-%d").fillna("").tolist()
        except InputError as error:
            logger.warning("%s The scans' dates are not used.", error)
    return [""] * len(table)


def _programs_shown(table: Table) -> list[str]:
    programs = np.full(len(table), "", dtype=object)
    for program, signs in reversed(SIGNS):
        if all(columns := [table.find(name, f"{name} volume") for name in signs]):
            programs[np.all([table.try_numbers(str(one))[0] > 0 for one in columns], axis=0)] = program
    return programs.tolist()
