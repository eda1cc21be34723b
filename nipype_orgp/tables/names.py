"""How column names are compared, and which of them mean 'the subject'."""

import re
import unicodedata
from collections.abc import Sequence

_SPACING = re.compile(r"[\s_.:-]+")

# Best first: ADNI's tables have a row number called ID beside the RID.
_ID_NAMES = (
    *("participantid", "naccid", "oasisid", "rid", "ptid", "subjectid", "subjid", "subid", "srcsubjectid"),
    *("eid", "patientid", "patno", "participant", "subject", "subj", "sub", "patient", "fsid", "id"),
)
# What pandas, R, Stata and people write above the numbers of rows.
_COUNTER = re.compile(
    r"(?i:|#|n[or]?\.?|num(?:ber)?|s/?n|(?:s[lr]?|serial)[ ._]*no\.?|idx|index(?:_[xy])?|level_\d|_n|obs"
    r"|order|row(?:[ ._]?(?:n[or]|num(?:ber)?|names?|id))?|unnamed[ :._]*\d+(?:\.\d+|_[xy])*)"
    r"|X(?:\.\d+)?|\.\.\.\d+"
)
#: The first cell of a table from asegstats2table or aparcstats2table, as a key.
TOOL_CORNER = re.compile(r"measure(?:volume|mean|std|max|snr|nvoxels|nvertices|areamm2)|[lr]haparc\w+")


def name_key(name: str) -> str:
    """Reduce a column's name to what is left without its case, spacing and punctuation between words.

    >>> name_key("Left-Inf-Lat-Vent") == name_key("left.inf.lat.vent")
    True
    """
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def id_rank(name: str) -> int | None:
    """Say how surely this name marks the subjects' IDs: 0 is the surest, and None is not at all."""
    key = name_key(name)
    if key in _ID_NAMES:
        return _ID_NAMES.index(key)
    return len(_ID_NAMES) if TOOL_CORNER.fullmatch(key) else None


def person_columns(header: Sequence[str]) -> list[int]:
    """Return the positions of the headings that say 'this is the person', the surest first."""
    keys = list(map(name_key, header))
    adni = {"rid", "ptid"} & set(keys)
    found = [n for n, key in enumerate(keys) if key in _ID_NAMES and not (adni and key == "id")]
    return sorted(found, key=lambda n: _ID_NAMES.index(keys[n]))


def is_counter_heading(name: str) -> bool:
    """Say whether a heading is one that the numbers of rows get."""
    return _COUNTER.fullmatch(name) is not None
