"""The group of commands, which gives one message when a command cannot go on."""

import os
from typing import Any

import click

from ..errors import InputError


class Console(click.Group):
    """It lists the commands in the order given, and lets no traceback out."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        from .notes import shown_notes
        from .signals import stop_signals

        with shown_notes(), stop_signals() as received:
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
                    ctx.exit(128 + (received or [2])[0])  # 2 is SIGINT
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
