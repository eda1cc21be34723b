"""The package's notes and warnings, on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click


class _Notes(logging.Handler):
    """Prints each note once: several steps of one run read the same cohort, and say the same of it."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        note = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if note not in self.shown:
            self.shown.add(note)
            click.echo(note, err=True)


@contextmanager
def shown_notes() -> Iterator[None]:
    logger, handler = logging.getLogger("nipype_orgp"), _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
