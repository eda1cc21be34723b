"""A BIDS dataset's T1 scans and sheets, the segmentation that stands for each scan, and the results."""

from .dataset import Scan, find_scans, in_sessions, read_filters
from .derivatives import check_output, describe
from .phenotypes import dataset_sheet
from .plan import Planned, plan

__all__ = [
    "Planned",
    "Scan",
    "check_output",
    "dataset_sheet",
    "describe",
    "find_scans",
    "in_sessions",
    "plan",
    "read_filters",
]
