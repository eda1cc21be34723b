"""One module for each kind of source, found by `sources.readers`. See `measurements.Reader`."""

from .frame import FeatureFrame
from .measurements import DESCRIPTORS, KEYS, Measurements, Request
from .sources import Source, read_frame, read_sources

__all__ = [
    "DESCRIPTORS",
    "KEYS",
    "FeatureFrame",
    "Measurements",
    "Request",
    "Source",
    "read_frame",
    "read_sources",
]
