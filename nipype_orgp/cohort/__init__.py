"""Participants' sheets and visit histories, and their join with scans."""

from .attach import attach, read_labels
from .study import Cohort, load_cohort, named_columns
from .timeline import visit_years
from .values import categories, match_class, measurements
from .visits import label_visits

__all__ = [
    "Cohort",
    "attach",
    "categories",
    "label_visits",
    "load_cohort",
    "match_class",
    "measurements",
    "named_columns",
    "read_labels",
    "visit_years",
]
