"""Text to dates. The order of day and month is settled by the whole column, and never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

_CLOCK = re.compile(r"[T ]+\d{1,2}:\d\d.*")
_BETWEEN = re.compile(r"[\s/.,-]+")
_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d%b%Y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class DateError(ValueError):
    """A cell that is no date, or could be two. Its arguments are the cell and the reason."""


def parse_dates(cells: Iterable[str]) -> dict[str, datetime]:
    """Return the date of each distinct cell that is not empty."""
    dates: dict[str, datetime] = {}
    day_first: dict[str, datetime | None] = {}
    month_first: dict[str, datetime | None] = {}
    for cell in filter(None, dict.fromkeys(cells)):
        text = _CLOCK.sub("", cell)
        if date := _plain(text):
            dates[cell] = date
            continue
        day_first[cell] = _first_fit(text, _DAY_FIRST)
        # Nobody writes the month first between full stops.
        month_first[cell] = None if "." in text else _first_fit(text, _MONTH_FIRST)
        if not (day_first[cell] or month_first[cell]):
            raise DateError(cell, "is not a date")
    orders = [order for order in (day_first, month_first) if all(order.values())]
    if not orders:
        cell = next(cell for cell, date in day_first.items() if not date)
        raise DateError(cell, "has the month first, and other rows have the day first")
    if orders[0] != orders[-1]:
        cell = next(cell for cell in day_first if day_first[cell] != month_first[cell])
        raise DateError(cell, "could have the day or the month first")
    return dates | {cell: date for cell, date in orders[0].items() if date}


def _plain(text: str) -> datetime | None:
    """Read the spellings that have one meaning."""
    if re.fullmatch(r"\d{5}(?:\.\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(days=int(float(text)))
    if re.fullmatch(r"(?:19|20)\d{6}", text):
        return _first_fit(text, ("%Y%m%d",))
    return _first_fit(text, _PLAIN)


def _first_fit(text: str, formats: Iterable[str]) -> datetime | None:
    words = _BETWEEN.sub(" ", text)
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(words, spelling)
    return None
