"""The part of a program's log that says why it stopped."""

import re
from pathlib import Path

_ERROR = re.compile(r"(ERROR[:!]|error:)")
_END_BYTES = 128 * 1024


def log_end(*logs: Path) -> str:
    """Return the last lines of the first of `logs` that has any, indented to follow a reason."""
    for log in logs:
        if lines := last_lines(log):
            return f" The end of {log}:{lines}"
    return ""


def last_lines(log: Path, count: int = 10) -> str:
    """Return a log's last lines, after its last error if that came earlier."""
    lines = read_end(log)
    shown, earlier = lines[-count:], lines[:-count]
    if not any(map(_ERROR.match, shown)) and (errors := list(filter(_ERROR.match, earlier))):
        shown = [errors[-1], "...", *shown]
    return "".join(f"\n      | {line[:300]}" for line in shown)


def read_end(log: Path) -> list[str]:
    if not log.is_file():
        return []
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _END_BYTES))
        return list(filter(None, map(str.strip, stream.read().decode(errors="replace").splitlines())))
