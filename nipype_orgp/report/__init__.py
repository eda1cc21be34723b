"""The study report, its statistical figures, and a page for each person."""

from .person import write_personal_pages

__all__ = ["write_personal_pages"]
