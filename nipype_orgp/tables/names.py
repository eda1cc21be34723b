"""How column names are compared, and which of them mean 'the subject'."""

import re
import unicodedata

_SPACING = re.compile(r"[\s_.:-]+")

# Best first: ADNI's tables have a row number called ID beside the RID.
_ID_NAMES = (
    *("participantid", "rid", "ptid", "subjectid", "subjid", "subid", "srcsubjectid", "eid", "patientid"),
    *("participant", "subject", "subj", "sub", "patient", "fsid", "id"),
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
