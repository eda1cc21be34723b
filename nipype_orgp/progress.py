"""A progress bar for long work, shown on a terminal only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """Pass `items` through, with a bar on standard error that goes away when they end."""
    if total < 2 or not sys.stderr.isatty():
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, description, total=total, console=Console(stderr=True), transient=True)
