"""FreeSurfer's stats files and tables in, features out."""

from .attached import column_or_blank, described
from .batch import DESCRIPTORS
from .checks import impossible
from .flags import FLAGS, add_flags, note_flags
from .folders import find_subjects, source_files, subject_state
from .regions import PAPER_FEATURES, REGIONS, feature_title
from .scans import Scans, read_features, read_scans
from .sessions import SESSION_COLUMNS, name_scans, session_key, session_months

__all__ = [
    "DESCRIPTORS",
    "FLAGS",
    "PAPER_FEATURES",
    "REGIONS",
    "SESSION_COLUMNS",
    "Scans",
    "add_flags",
    "column_or_blank",
    "described",
    "feature_title",
    "find_subjects",
    "impossible",
    "name_scans",
    "note_flags",
    "read_features",
    "read_scans",
    "session_key",
    "session_months",
    "source_files",
    "subject_state",
]
