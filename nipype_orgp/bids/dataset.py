"""Finding the T1 scans of a BIDS dataset, by their names alone."""

import fnmatch
import json
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Exclusion, InputError, hint, listing
from ..freesurfer import session_key
from ..freesurfer.scan_folder import list_folder

logger = logging.getLogger(__name__)

# Contrast agents and phase images are not what the programs segment.
_UNFIT = re.compile(r"_(ce-(?!none_)|part-(phase|real|imag))", re.IGNORECASE)
# Images that differ only in these make one T1.
_ONE_T1 = ("sub", "ses", "echo", "part")
#: What PyBIDS, and so a filter file, calls each entity of a T1's name.
_ENTITIES = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "reconstruction": "rec",
    **{name: name for name in ("task", "run", "echo", "part", "chunk", "suffix", "datatype", "extension")},
}

#: By entity, the values that an image may have. None stands for its absence, and "*" for any value.
Filters = Mapping[str, Sequence[str | None]]


class Scan(NamedTuple):
    """One person's visit."""

    participant_id: str
    session_id: str
    #: The images of each kind of T1, by the entities that tell the kinds apart, such as "acq-mprage".
    kinds: dict[str, tuple[Path, ...]]
    #: Whether the dataset has no T1 of this person from another visit.
    only_visit: bool = True

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.participant_id, self.session_id)))

    def excluded(self, reason: str) -> Exclusion:
        return Exclusion(self.participant_id, reason, self.session_id)


def find_scans(
    dataset: Path,
    labels: Sequence[str] = (),
    prefer: Sequence[str] = (),
    filters: Filters | None = None,
    *,
    average_runs: bool = True,
) -> list[Scan]:
    """Return each visit with a T1 of the people in `labels`, or of all. Someone with none gets an empty scan.

    Only images that pass `filters` count. Of a visit's images, each entity in `prefer` in turn keeps those
    that have it, if any does. Without `average_runs`, each run is a kind of its own.
    """
    people = {folder.name: folder for folder in sorted(dataset.glob("sub-*")) if folder.is_dir()}
    if not people:
        raise InputError(f"{dataset} has no sub-* folder. Name the top folder of a BIDS dataset.")
    chosen = sorted({f"sub-{label.removeprefix('sub-')}" for label in labels})
    if unknown := [name for name in chosen if name not in people]:
        raise InputError(
            f"{dataset} has no {listing(unknown)}.{hint(unknown[0], people)} It has {listing(people, 4)}."
        )
    if odd := [entity for entity in prefer if entity != "plain" and "-" not in entity]:
        raise InputError(f"--t1w-prefer takes entities such as acq-mprage, run-1 or plain, not {odd[0]!r}.")
    joined = (*_ONE_T1, "run") if average_runs else _ONE_T1
    scans = []
    for person in chosen or people:
        sessions = sorted(fnmatch.filter(list_folder(f"{people[person]}"), "ses-*"), key=session_key)
        visits = {one: images for one in ("", *sessions) if (images := _t1s(people[person] / one / "anat"))}
        found = [
            Scan(person, session, _kinds(passed, prefer, joined), len(visits) == 1)
            for session, images in visits.items()
            if (passed := [image for image in images if _passes(image, filters or {})])
        ]
        scans += found or [Scan(person, "", {})]
    return scans


def in_sessions(scans: Sequence[Scan], labels: Sequence[str]) -> list[Scan]:
    """Return the scans of the sessions in `labels`, or all if it is empty."""
    if not labels:
        return list(scans)
    chosen = {f"ses-{label.removeprefix('ses-')}" for label in labels}
    known = sorted({scan.session_id for scan in scans} - {""}, key=session_key)
    kept = [scan for scan in scans if scan.session_id in chosen]
    if unknown := sorted(chosen.difference(known)):
        message = f"None of these people has a T1 in {listing(unknown)}.{hint(unknown[0], known)}"
        if not kept:
            raise InputError(f"{message} Their sessions: {listing(known) or 'none'}.")
        logger.warning("%s", message)
    if others := sorted({scan.participant_id for scan in scans} - {scan.participant_id for scan in kept}):
        logger.warning("Passed over, with no T1 in %s: %s.", listing(sorted(chosen)), listing(others))
    return kept


def read_filters(file: Path) -> dict[str, list[str | None]]:
    """Read the T1's part of a filter file in fMRIPrep's form: {"t1w": {"acquisition": "mprage"}}."""
    try:
        queries = {kind.lower(): query for kind, query in json.loads(file.read_bytes()).items()}
        wanted: dict[str, Any] = dict(queries["t1w"]) if "t1w" in queries else {}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f'{file} is not a BIDS filter file ({error}). Write it as {{"t1w": {{"acquisition": "mprage"}}}}.'
        ) from error
    if "t1w" not in queries:
        logger.warning('%s has no "t1w" entry, so it filters nothing.', file)
    filters = {}
    for name, value in wanted.items():
        if name not in (*_ENTITIES, *_ENTITIES.values()):
            raise InputError(
                f"{file} filters on {name!r}, which is no entity of a T1.{hint(name, _ENTITIES)}"
            )
        values = value if isinstance(value, list) else [value]
        filters[_ENTITIES.get(name, name)] = [None if one is None else str(one) for one in values]
    return filters


def _t1s(anat: Path) -> list[Path]:
    names = sorted(fnmatch.filter(list_folder(f"{anat}"), "sub-*_T1w.nii*"))
    return [anat / name for name in names if name.endswith((".nii", ".nii.gz")) and not _UNFIT.search(name)]


def _entities(image: Path) -> dict[str, str]:
    return dict(word.partition("-")[::2] for word in image.name.split("_")[:-1] if "-" in word)


def _is_same(entity: str, value: str | None, wanted: str | None) -> bool:
    if value is None or wanted is None:
        return value is wanted
    if entity in ("run", "echo", "chunk"):  # these are numbers: run-01 is run 1
        return wanted == "*" or value.lstrip("0") == wanted.lstrip("0")
    return wanted.lstrip(".") in ("*", value)


def _passes(image: Path, filters: Filters) -> bool:
    own = {**_entities(image), "suffix": "T1w", "datatype": "anat", "extension": image.name.partition(".")[2]}
    return all(any(_is_same(key, own.get(key), one) for one in values) for key, values in filters.items())


def _kinds(images: list[Path], prefer: Sequence[str], joined: Sequence[str]) -> dict[str, tuple[Path, ...]]:
    def kind(image: Path, joined: Sequence[str]) -> str:
        own = [f"{key}-{value}" for key, value in _entities(image).items() if key not in joined]
        return "_".join(own) or "plain"

    def has(image: Path, entity: str) -> bool:
        key, _, value = entity.partition("-")
        return kind(image, (*_ONE_T1, "run")) == entity or _passes(image, {key: [value]})

    for entity in prefer:
        images = [image for image in images if has(image, entity)] or images
    kinds = defaultdict(list)
    for image in images:
        kinds[kind(image, joined)].append(image)
    return {name: tuple(members) for name, members in kinds.items()}
