"""Who is in a study and who is not. A list shows its first names, and the table of everyone the rest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from ..errors import Exclusion, listing
from .formatting import Result, count

MOST_REASONS = 50
MOST_NAMES = 8
ADAPTED_ON = "not tested: used to adapt the model to their site"
# A folder's name may hold spaces, though not beside a separator.
_FOLDERS = re.compile(r"(?<![\w./\\])(?:[A-Za-z]:|~)?[/\\]+(?:[^\s/\\]+(?: [^\s/\\:;,]+){0,3}[/\\])+")


def without_folders(text: str) -> str:
    """Cut each absolute path in a message to its last part, since a report gets passed on."""
    return _FOLDERS.sub("", text)


class Tally(NamedTuple):
    """The people who share a reason or a flag."""

    text: str
    n: int
    who: str
    #: Each one's own reason, by name; none for those who are only counted.
    reasons: dict[str, str]


def _tally(pairs: Iterable[tuple[str, str]]) -> list[Tally]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for text, name in pairs:
        groups[text][without_folders(name)] = text
    ranked = sorted(groups.items(), key=lambda item: -len(item[1]))
    if rest := ranked[MOST_REASONS:]:
        others = {name: text for text, names in rest for name in names}
        ranked[MOST_REASONS:] = [(count(len(rest), "other reason"), others)]
    return [Tally(text, len(names), listing(names, MOST_NAMES), names) for text, names in ranked]


def left_out(metrics: Result, excluded: Sequence[Exclusion]) -> list[Tally]:
    """Everyone who was unusable, was outside the study, had no label or could not be tested, by reason."""
    unlisted = "has a scan, but no label in the participants' sheet"
    tallies = [
        *_tally((without_folders(one.reason), one.name) for one in excluded),
        *_tally(
            (f"outside the study: {reason}", name)
            for reason, names in metrics["cohort"]["left_out"].items()
            for name in names
        ),
        *_tally((unlisted, name) for name in metrics["cohort"]["unlisted"]),
    ]
    if adapted := metrics["sites"]["adapted"]:
        who = listing((f"{count(n)} at {site}" for site, n in adapted.items()), MOST_NAMES)
        tallies.append(Tally(ADAPTED_ON, sum(adapted.values()), who, {}))
    return tallies


def flagged(scans: pd.DataFrame) -> list[Tally]:
    """The people with each flag."""
    marked = scans[scans["flags"] != ""]
    pairs = zip(marked["flags"], marked["participant_id"], strict=True)
    return _tally((flag, name) for flags, name in pairs for flag in flags.split(";"))
