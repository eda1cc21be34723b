"""Participants' sheets and visit histories, and their join with scans."""

from .attach import attach, read_labels
from .study import Cohort, load_cohort, named_columns, read_extra
from .timeline import visit_years
from .values import categories, match_class, measurements, missing_codes, spelling_key
from .visits import label_visits

__all__ = [
    "Cohort",
    "attach",
    "categories",
    "label_visits",
    "load_cohort",
    "match_class",
    "measurements",
    "missing_codes",
    "named_columns",
    "read_extra",
    "read_labels",
    "spelling_key",
    "visit_years",
]
