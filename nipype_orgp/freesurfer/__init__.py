"""FreeSurfer's conventions: its folders and markers, its stats files, and the names of scans."""

from .folders import find_subjects, source_files, subject_state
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
    "SESSION_COLUMNS",
    "find_subjects",
    "is_average",
    "name_scans",
    "row_sessions",
    "session_column",
    "session_key",
    "session_months",
    "source_files",
    "split_visits",
    "subject_state",
]
