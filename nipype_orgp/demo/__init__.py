"""Simulated people and studies, for the demo, the docs and the tests. None of it is real data."""

from .people import simulate_people
from .stats_files import write_subject
from .study import SimulatedStudy, simulate_study

__all__ = ["SimulatedStudy", "simulate_people", "simulate_study", "write_subject"]
