"""Finding the T1 scans of a BIDS dataset, by their names alone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import Exclusion, InputError, hint, listing
from ..freesurfer import session_key

# Contrast agents and phase images are not what recon-all segments.
_UNFIT = re.compile(r"_(ce-|part-(phase|real|imag))")
# Images that differ only in these are repeats of one acquisition, which recon-all averages.
_REPEATS = ("sub-", "ses-", "run-", "echo-", "part-")


class Scan(NamedTuple):
    """One person's visit."""

    participant_id: str
    session_id: str
    #: The runs of each kind of T1, by the entities that tell the kinds apart, such as "acq-mprage".
    kinds: dict[str, tuple[Path, ...]]

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.participant_id, self.session_id)))

    def excluded(self, reason: str) -> Exclusion:
        return Exclusion(self.participant_id, reason, self.session_id)


def find_scans(dataset: Path, labels: Sequence[str] = (), prefer: Sequence[str] = ()) -> list[Scan]:
    """Return each visit with a T1 of the people in `labels`, or of all. Someone with none gets an empty scan.

    Where a visit has several kinds of T1, each entity in `prefer` in turn narrows them.
    """
    people = {folder.name: folder for folder in sorted(dataset.glob("sub-*")) if folder.is_dir()}
    if not people:
        raise InputError(f"{dataset} has no sub-* folder. Name the top folder of a BIDS dataset.")
    chosen = sorted({f"sub-{label.removeprefix('sub-')}" for label in labels})
    if unknown := [name for name in chosen if name not in people]:
        raise InputError(
            f"{dataset} has no {listing(unknown)}.{hint(unknown[0], people)} It has {listing(people, 4)}."
        )
    scans = []
    for person in chosen or people:
        sessions = sorted((folder.name for folder in people[person].glob("ses-*")), key=session_key)
        visits = [Scan(person, one, _kinds(people[person] / one / "anat", prefer)) for one in ("", *sessions)]
        scans += [visit for visit in visits if visit.kinds] or visits[:1]
    return scans


def _kinds(anat: Path, prefer: Sequence[str]) -> dict[str, tuple[Path, ...]]:
    runs: dict[str, list[Path]] = defaultdict(list)
    for image in sorted(anat.glob("sub-*_T1w.nii*")):
        if image.name.endswith((".nii", ".nii.gz")) and not _UNFIT.search(image.name):
            entities = image.name.split("_")[:-1]
            runs["_".join(one for one in entities if "-" in one and not one.startswith(_REPEATS))].append(
                image
            )
    kinds = list(runs)
    for entity in prefer:
        kinds = [kind for kind in kinds if entity in (kind or "plain").split("_")] or kinds
    return {kind or "plain": tuple(runs[kind]) for kind in kinds}
