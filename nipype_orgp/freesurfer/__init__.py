"""FreeSurfer's stats files and tables in, features out."""

from .attached import column_or_blank, described
from .batch import DESCRIPTORS
from .checks import impossible
from .flags import FLAGS, add_flags, note_flags
from .folders import find_subjects, source_files, subject_state
from .regions import PAPER_FEATURES, REGIONS, feature_title
from .scans import Scans, read_features, read_scans
from .sessions import (
    SESSION_COLUMNS,
    is_average,
    name_scans,
    row_sessions,
    session_column,
    session_key,
    session_months,
    split_visits,
)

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
    "is_average",
    "name_scans",
    "note_flags",
    "read_features",
    "read_scans",
    "row_sessions",
    "session_column",
    "session_key",
    "session_months",
    "source_files",
    "split_visits",
    "subject_state",
]
