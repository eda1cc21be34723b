"""A simulated two-cohort study on disk."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..manifest import checksum
from ..output import staged
from ..paths import PathLike
from .anatomy import TYPICAL_ICV
from .people import COHORTS, simulate_groups
from .stats_files import write_subject
from .visits import attended, simulate_visits

_MANIFEST = ".simulated.json"
_README = """\
Everything in this folder was simulated by nipype-orgp. No file describes a real person,
and a model trained on these files says nothing about any.

subjects/         FreeSurfer stats files, a folder per simulated person
visits.csv        their visits, laid out as in ADNI
participants.tsv  their groups, as `orgp labels` finds them in visits.csv
csf.tsv           simulated spinal fluid markers, to try --extra
"""


class SimulatedStudy(NamedTuple):
    """Where a simulated study's files are."""

    subjects: Path
    visits: Path
    participants: Path
    csf: Path


def simulate_study(folder: PathLike, *, seed: int = 0, scale: float = 1.0) -> SimulatedStudy:
    """Write a simulated study with `scale` times the paper's group sizes into `folder`.

    An earlier simulated study there is replaced. Any other file is left alone, and if one is in the way,
    or one of ours has been edited, nothing is written.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    members = np.array(
        [
            (group, cohort)
            for cohort, sizes in COHORTS.items()
            for group, size in sizes.items()
            for _ in range(max(1, round(size * scale)))
        ]
    )
    groups, cohorts = rng.permutation(members).T
    features, people = simulate_groups(groups, cohorts, rng)
    visits = simulate_visits(people, rng)
    icv = TYPICAL_ICV * np.exp(rng.normal(np.where(people["sex"] == "M", 0.06, -0.06), 0.07))
    sheet = people.drop(columns=["severity", "mmse"])
    sheet["mmse_12m"] = sheet["mmse_12m"].astype("Int64").where(attended(people, visits, 12))

    with staged(folder, overwrite=True) as scratch:
        for (name, values), size in zip(features.to_dict("index").items(), icv, strict=True):
            write_subject(scratch / "subjects" / name, values, icv=size, seed=int(rng.integers(2**32)))
        visits.to_csv(scratch / "visits.csv", index=False)
        sheet.to_csv(scratch / "participants.tsv", sep="\t", na_rep="n/a")
        _simulate_csf(people, rng).to_csv(scratch / "csf.tsv", sep="\t")
        (scratch / "README.txt").write_text(_README, encoding="utf-8")
        written = {
            path.relative_to(scratch).as_posix(): _digest(path)
            for path in scratch.rglob("*.*")
            if path.is_file()
        }
        leftovers = _claim(folder, written)
        (scratch / _MANIFEST).write_text(json.dumps({"simulated": written}, sort_keys=True), encoding="utf-8")
    for path in leftovers:
        path.unlink()
        with suppress(OSError):  # a folder that still holds something stays
            path.parent.rmdir()
            path.parent.parent.rmdir()
    return SimulatedStudy(
        *(folder / name for name in ("subjects", "visits.csv", "participants.tsv", "csf.tsv"))
    )


def _simulate_csf(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Markers in pg/ml. They follow the group rather than the brain, so they add to what a scan shows."""
    stage = people.groupby("group")["severity"].transform("mean")
    amyloid, tau, phosphorylated = rng.standard_normal((3, len(people)))
    markers = {
        "abeta42": 1150 * np.exp(-0.50 * stage + 0.38 * amyloid),
        "tau": 230 * np.exp(0.40 * stage + 0.35 * tau),
        "ptau": 21 * np.exp(0.48 * stage + 0.35 * tau + 0.12 * phosphorylated),
    }
    return pd.DataFrame(markers).round(1).assign(simulated="true")


def _digest(path: Path) -> str:
    return checksum(path)[:16]


def _claim(folder: Path, written: dict[str, str]) -> list[Path]:
    """Refuse to replace what we did not write; return our earlier files that this study no longer has."""
    earlier: dict[str, str] = {}
    foreign = []
    if (folder / _MANIFEST).exists():
        try:
            earlier = dict(json.loads((folder / _MANIFEST).read_bytes())["simulated"])
        except (ValueError, KeyError, TypeError):
            foreign.append(_MANIFEST)
    present = {path.relative_to(folder).as_posix(): path for path in (folder / "subjects").glob("*/stats/*")}
    present |= {name: folder / name for name in written if "/" not in name and (folder / name).exists()}
    ours = {
        name
        for name, path in present.items()
        if path.is_file() and _digest(path) in (earlier.get(name), written.get(name))
    }
    foreign += sorted((present.keys() & written.keys()) - ours)
    subjects = {"/".join(name.split("/")[:2]) for name in (*ours, *written)}
    folders = (f"subjects/{path.name}" for path in (folder / "subjects").glob("[!.]*"))
    foreign += sorted(set(folders) - subjects)
    if foreign:
        raise InputError(
            f"The simulated study would overwrite or mix with files in {folder} that it did not write, "
            f"or that were edited since: {listing(foreign, 4)}. Nothing was changed. Choose another folder."
        )
    return [present[name] for name in ours - written.keys()]
