"""One page with a picture of every scan's segmentation."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..cohort import Cohort, read_scans
from ..errors import InputError
from ..freesurfer.folders import scan_name, subject_folders
from ..freesurfer.sessions import ScanName
from ..options import Selection
from ..paths import PathLike
from ..readers.stats_files import name_folders
from ..recon.preview import image_files

if TYPE_CHECKING:
    from ..recon import Status

logger = logging.getLogger(__name__)

CONTACT_SHEET = "segmentations.html"


def scan_folders(sources: Sequence[PathLike]) -> dict[ScanName, Path]:
    """Return the folder of each scan in those sources that are folders."""
    folders = [folder for source in sources if Path(source).is_dir() for folder in subject_folders(source)]
    return {name: Path(one) for name, one in zip(name_folders(folders), folders, strict=True) if name}


def scan_names(scans: Cohort) -> list[ScanName]:
    keys = scans.note("participant_id"), scans.note("session_id"), scans.note("stream").replace("", "cross")
    return list(map(ScanName, *keys))


def write_contact_sheet(
    page: Path,
    folders: Mapping[ScanName, Path],
    cache: Path,
    *,
    scans: Cohort | None = None,
    failed: Mapping[str, "Status"] | None = None,
) -> Path | None:
    """Draw the scans in `folders`, and those that `failed`, on `page`; unless none has its images.

    `scans` is what was read from the folders, if that has been done. Slices are kept in the folder `cache`.
    """
    failed = failed or {}
    rejected = filter(None, (status.rejected for status in failed.values()))
    if not any(map(image_files, (*folders.values(), *rejected))):
        return None
    from ..report.contact_sheet import Entry, contact_sheet

    scans = _read(list(folders.values())) if scans is None else scans
    flags = {} if scans is None else dict(zip(scan_names(scans), scans.note("flags"), strict=True))
    problems = {
        (one.participant_id, one.session_id): one.reason
        for one in (scans.excluded if scans is not None else ())
    }
    entries = [Entry(name, status.rejected, status.reason) for name, status in failed.items()]
    for name, folder in folders.items():
        problem = "" if name in flags else problems.get(name[:2], "")
        entries.append(Entry(scan_name(str(folder)), folder, problem, flags.get(name, "")))
    page.write_text(contact_sheet(entries, cache), encoding="utf-8")
    return page


def _read(folders: list[Path]) -> Cohort | None:
    try:
        return read_scans(folders, Selection(features=("available",))) if folders else None
    except InputError as error:  # the pictures are still of use
        logger.warning("The contact sheet has no flags. %s", error)
        return None
