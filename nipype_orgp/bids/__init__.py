"""A BIDS dataset's T1 scans, the reconstruction that stands for each, and the folder of results."""

from .dataset import Scan, find_scans
from .derivatives import check_output, describe
from .plan import Planned, Reconstruction, plan

__all__ = ["Planned", "Reconstruction", "Scan", "check_output", "describe", "find_scans", "plan"]
