"""Stopping cleanly when a scheduler or a closed terminal ends a command."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def stop_signals() -> Iterator[list[int]]:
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
