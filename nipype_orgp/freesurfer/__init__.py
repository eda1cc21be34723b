"""FreeSurfer's conventions: its folders and markers, its stats files, and the names of scans."""

from .folders import find_subjects, source_files
from .scan_folder import subject_state
from .session_columns import SESSION_COLUMNS, row_sessions, session_column
from .sessions import is_average, name_scans, session_key, session_months, split_visits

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
