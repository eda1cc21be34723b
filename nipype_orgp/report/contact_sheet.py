"""One page with every scan's segmentation, the most doubtful first."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ..features import FLAGS
from ..progress import track
from ..recon.preview import load_preview
from .pages import render
from .segmentation import LEGEND, draw_labels


class Entry(NamedTuple):
    """A scan on the contact sheet."""

    name: str
    folder: Path | None
    #: Why it was left out, if it was.
    problem: str = ""
    flags: str = ""


class _Row(NamedTuple):
    name: str
    problem: str
    flags: list[str]
    mismatch: float = -1
    picture: bytes | None = None


def contact_sheet(entries: Sequence[Entry], cache: Path | None = None) -> str:
    """Return a page of these scans, the most doubtful first.

    Those left out come first, then the flagged, then the rest by how badly the labels fit the intensities.
    """

    def row(entry: Entry) -> _Row:
        flags, problem = (
            list(filter(None, entry.flags.split(";"))),
            entry.problem.partition(" The end of ")[0],
        )
        if not (preview := entry.folder and load_preview(entry.folder, cache)):
            return _Row(entry.name, problem, flags)
        return _Row(
            entry.name, problem or preview.problem, flags, preview.mismatch, draw_labels(preview, 1.5)
        )

    with ThreadPoolExecutor(4) as pool:
        rows = list(track(pool.map(row, entries), "Drawing segmentations", len(entries)))
    rows.sort(key=lambda one: (not one.problem, -len(one.flags), -one.mismatch))
    return render("segmentations.html", scans=rows, legend=LEGEND, meanings=FLAGS)
