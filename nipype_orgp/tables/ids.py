"""Matching the IDs of one source to those of another, where that takes no guess."""

import re
from collections.abc import Callable, Iterable, Sequence

from ..errors import InputError, listing

_WORDS = re.compile(r"\d+|[^\W\d_]+")
_ADNI = re.compile(r"(?:adni[_-]?)?(\d{3})[_-]?s[_-]?(\d{4,5})")


def _bare(name: str) -> str:
    """sub-A_01 -> a_01, and a spreadsheet's 7.0 -> 7"""
    name = name.casefold().removeprefix("sub-").removeprefix("sub_")
    return name[:-2] if name.endswith(".0") and name[:-2].isdigit() else name


def _squashed(name: str) -> str:
    """A_01 -> a01, as a BIDS label must have it."""
    return "".join(_WORDS.findall(_bare(name)))


def _words(name: str) -> str:
    """sub-A_01 -> a 1. The gaps stay, so that 1-11 is not 11-1."""
    bare = _bare(name)
    words = (adni[1], "s", adni[2]) if (adni := _ADNI.fullmatch(bare)) else _WORDS.findall(bare)
    return " ".join(word.lstrip("0") or "0" for word in words)


def _roster_id(name: str) -> str:
    """002_S_0295 -> 295, ADNI's RID."""
    return adni[2].lstrip("0") if (adni := _ADNI.fullmatch(_bare(name))) else ""


# From the closest likeness to the loosest: how a wanted ID is spelled, and how a known one is.
_LIKENESSES: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
    (_bare, _bare),
    (_squashed, _bare),
    (_bare, _squashed),
    (_words, _words),
    (_roster_id, _words),
    (_words, _roster_id),
)


def match_ids(
    wanted: Iterable[str], known: Iterable[str], *, wanted_from: object, known_from: object
) -> dict[str, str]:
    """Map each wanted ID to the known one that names the same person. IDs with no match are left out.

    An exact match wins. After it come those that differ by `sub-`, case, punctuation, leading zeros or
    ADNI's spellings. A known ID goes to one wanted ID only, and a tie either way is an error.
    """
    candidates = dict.fromkeys(known)
    names = list(dict.fromkeys(wanted))
    matches = {name: name for name in names if name in candidates}
    for spell_wanted, spell_known in _LIKENESSES:
        if len(matches) in (len(names), len(candidates)):
            break
        taken = set(matches.values())
        index = _group(candidates, spell_known)
        for key, alike in _group((name for name in names if name not in matches), spell_wanted).items():
            found = index.get(key, [])
            if taken.issuperset(found):
                continue
            if len(alike) > 1 or len(found) > 1:
                raise InputError(
                    f"It is ambiguous which of {listing(alike)} in {wanted_from} is which of "
                    f"{listing(found)} in {known_from}. Spell these IDs the same way in both."
                )
            matches[alike[0]] = found[0]
    return {name: matches[name] for name in names if name in matches}


def id_key(name: str) -> str:
    """Reduce an ID to what its spellings share.

    >>> id_key("sub-P_007") == id_key("p7")
    True
    """
    return _words(name)


def is_counter(ids: Sequence[str]) -> bool:
    """Say whether these are the numbers from 0 or 1 on, in any order."""
    cells = {cell.removesuffix(".0") for cell in ids}
    return any(cells == set(map(str, range(start, start + len(ids)))) for start in (0, 1))


def contradicting_row(one: Sequence[str], other: Sequence[str]) -> int | None:
    """Return the first row in which two columns that list much the same people name two different ones.

    A longer name that starts with the other, as OAS1_0002_MR1 does with OAS1_0002, is the same person's.
    """
    pairs = {pair: row for row, pair in reversed(list(enumerate(zip(one, other, strict=True)))) if all(pair)}
    if all(a == b for a, b in pairs):
        return None
    words = {name: (_roster_id(name) or _words(name)).split() for name in {*one, *other}}
    length = min(sorted(len(words[pair[side]]) for pair in pairs)[len(pairs) // 2] for side in (0, 1))
    sides = [{tuple(words[name][:length]) for name in column if name} for column in (one, other)]
    # Two lists of numbers overlap by chance, but not in most of both.
    is_numbers = all(len(key) == 1 and key[0].isdigit() for key in sides[0] | sides[1])
    if 2 * len(sides[0] & sides[1]) <= (max if is_numbers else min)(map(len, sides)):
        return None
    return min((row for (a, b), row in pairs.items() if words[a][:length] != words[b][:length]), default=None)


def spellings(wanted: Iterable[str], known: Iterable[str], *, wanted_from: object, known_from: object) -> str:
    """Show a few IDs from each side of a join that failed."""
    return (
        f"IDs in {wanted_from} look like {listing(dict.fromkeys(wanted), 3)}; "
        f"those in {known_from} look like {listing(dict.fromkeys(known), 3)}."
    )


def _group(names: Iterable[str], spell: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        if key := spell(name):
            groups.setdefault(key, []).append(name)
    return groups
