"""One page with a picture of every scan's segmentation."""

import logging
from collections.abc import Mapping
from pathlib import Path

from ..recon import Status

logger = logging.getLogger(__name__)

CONTACT_SHEET = "segmentations.html"


def write_contact_sheet(
    page: Path,
    folders: Mapping[str, Path],
    failed: Mapping[str, Status],
    cache: Path,
    flags: Mapping[str, str] | None = None,
) -> Path | None:
    from ..report.segmentation import Entry, contact_sheet

    entries = [Entry(name, one.rejected, one.reason) for name, one in failed.items()]
    entries += [
        Entry(name, folder, "", (flags or {}).get(name, ""))
        for name, folder in folders.items()
        if name not in failed
    ]
    if html := contact_sheet(entries, cache):
        page.write_text(html, encoding="utf-8")
        return page
    return None
