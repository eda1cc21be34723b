"""How every command talks to the user: notes on standard error, and one message when it cannot go on."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..errors import InputError


class Console(click.Group):
    """The group of commands. It lists them in the order given, and lets no traceback out."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        with _shown_notes(), _stop_signals() as received:
            try:
                return super().invoke(ctx)
            except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
                raise
            except (Exception, KeyboardInterrupt) as error:
                if os.environ.get("ORGP_DEBUG"):
                    raise
                # A library may turn the interruption into an error of its own.
                if received or isinstance(error, KeyboardInterrupt):
                    click.echo("Interrupted. Nothing half-written was kept.", err=True)
                    ctx.exit(128 + (received or [signal.SIGINT])[0])
                raise click.ClickException(_message(error)) from error


def _message(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Ask for more, or use fewer workers with --nprocs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return (
        f"{type(error).__name__}: {error}\n"
        "This was not expected. Set ORGP_DEBUG=1 and run the command again for a traceback to report."
    )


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
def _shown_notes() -> Iterator[None]:
    logger, handler = logging.getLogger("nipype_orgp"), _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Make a scheduler's SIGTERM and a closed terminal unwind as Ctrl-C does. Yield the signals received."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def stop_again(lost: Any) -> None:
        # Python drops an exception raised inside a finaliser or a C callback, and would go on working.
        if lost.exc_type is KeyboardInterrupt and received:
            threading.Timer(0.05, os.kill, (os.getpid(), received[0])).start()
        else:
            usual_hook(lost)

    usual_hook, sys.unraisablehook = sys.unraisablehook, stop_again
    can_handle = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, stop)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if can_handle and signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield received
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in before.items():
            signal.signal(number, handler)
