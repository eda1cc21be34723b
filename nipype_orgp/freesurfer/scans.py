"""Sources in, a checked table of features out."""

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import limits
from ..errors import Exclusion, InputError, hint, listing, refuse_unusable
from ..options import FEATURE_SETS
from ..output import PathLike
from ..tables import read_table
from .attached import features_alone
from .batch import KEYS, Batch
from .checks import Array
from .choosing import choose_features
from .deriving import Measurements
from .flags import flag_scans
from .folders import read_start, require_subjects
from .from_folders import read_folders
from .from_tables import read_measurements
from .merging import merge
from .regions import BY_FEATURE, ICV
from .rows import TEXT_COLUMNS, is_export
from .sessions import session_key

logger = logging.getLogger(__name__)

Features = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Scans:
    """What some sources hold."""

    #: A row per usable scan, sorted: participant_id, [session_id], the features, the descriptors.
    table: pd.DataFrame
    features: list[str]
    excluded: list[Exclusion]
    #: The paper's features that `available` did not find.
    absent: list[str]
    #: The sources, for a message.
    where: str = ""

    def refuse_unusable(self, *, skip_invalid: bool) -> None:
        refuse_unusable(self.excluded, usable=len(self.table), where=self.where, skip_invalid=skip_invalid)


def read_scans(
    sources: PathLike | Iterable[PathLike], features: Features = "paper", *, ignore: Collection[str] = ()
) -> Scans:
    """Read folders and tables, merged by scan. A bad scan is excluded; only a bad source is an error.

    `features` is one of FEATURE_SETS or a list of names. None takes all of a features.tsv, and the
    paper's from anything else. Columns in `ignore` are never features.
    """
    if isinstance(features, str) and features not in FEATURE_SETS:
        raise InputError(
            f"There is no feature set {features!r}.{hint(features, FEATURE_SETS)} "
            f"Choose from {listing(FEATURE_SETS)}."
        )
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    batches, wanted = _read_sources(paths, features, ignore)
    batch, rows_of = merge(batches)
    limits.check_limit(len(batch.about), limits.SUBJECTS, "scans", batch.where, "Read them in parts.")
    # Impossible values, such as an ICV of 0, go through the arithmetic and are then named.
    with np.errstate(all="ignore"):
        measured = Measurements(batch)
        values, absent = choose_features(measured, wanted, rows_of)
        faults = measured.faults(values)
        flags = flag_scans(values, batch.values, measured.icv, batch.about["flags"].tolist())
    keys = list(zip(*(batch.about[key].tolist() for key in KEYS), strict=True))
    sessions = {session: session_key(session) for session in set(batch.about["session_id"].tolist())}
    order = sorted(range(len(keys)), key=lambda row: (keys[row][0], sessions[keys[row][1]], keys[row][1:]))
    excluded = [
        Exclusion(keys[row][0], "longitudinal run: " * (keys[row][2] == "long") + faults[row], keys[row][1])
        for row in order
        if row in faults
    ]
    table = _assemble(measured, values, flags, [row for row in order if row not in faults])
    return Scans(table, list(values), excluded, absent, batch.where)


def read_features(
    *sources: PathLike, features: Features = "paper", skip_invalid: bool = False
) -> pd.DataFrame:
    """Return the features alone, indexed by participant_id and, if there are sessions, session_id.

    A source is a SUBJECTS_DIR, one subject's folder or a table. A scan that cannot be used is an
    InputError, or with `skip_invalid` a logged warning. Of a longitudinal scan and its cross-sectional
    twin, the twin is returned.
    """
    scans = read_scans(sources, features)
    scans.refuse_unusable(skip_invalid=skip_invalid)
    for one in scans.excluded:
        logger.warning("%s is left out: %s", one.name, one.reason)
    return features_alone(scans.table, scans.features)


def _read_sources(
    paths: list[PathLike], features: Features, ignore: Collection[str]
) -> tuple[list[Batch], str | Sequence[str]]:
    if not paths:
        raise InputError("No source was given. Name a SUBJECTS_DIR, a subject's folder or a table.")
    paths = [_owner(path) for path in paths]
    directories = [path for path in paths if os.path.isdir(path)]
    tables = [
        read_table(path, keep_text=TEXT_COLUMNS) for path in dict.fromkeys(paths) if not os.path.isdir(path)
    ]
    if features is None:
        features = "all" if not directories and all(map(is_export, tables)) else "paper"
    named = [] if isinstance(features, str) else list(features)
    as_is = None if features == "all" else [name for name in named if name not in BY_FEATURE]
    batches = []
    if directories:
        folders = dict.fromkeys(folder for path in directories for folder in require_subjects(path))
        kinds = {BY_FEATURE[name].kind for name in named if name in BY_FEATURE}
        if not named and features != "volumes":
            kinds = {"thickness"}
        batches.append(read_folders(list(folders), listing(directories, 3), kinds))
    while tables:  # so that each one's text is freed as soon as it is read
        batches.append(read_measurements(tables.pop(0), as_is, ignore))
    if not any(len(batch.about) for batch in batches):
        raise InputError(f"{listing(paths, 3)} holds only longitudinal templates. Name the scans themselves.")
    return batches, features


def _owner(path: PathLike) -> PathLike:
    """A stats file stands for the subject whose folder it is in."""
    is_stats = os.path.basename(path).endswith(("aseg.stats", "aparc.stats")) and read_start(path, 1) == b"#"
    return os.path.dirname(os.path.abspath(path)) if is_stats else path


def _assemble(
    measured: Measurements, values: dict[str, Array], flags: list[str], rows: list[int]
) -> pd.DataFrame:
    about = measured.batch.about.iloc[rows].reset_index(drop=True)
    has_cortex = any(name in BY_FEATURE and BY_FEATURE[name].kind == "thickness" for name in values)
    dkt = measured.is_dkt[rows] & has_cortex
    if dkt.any() and not dkt.all():
        ids = about["participant_id"]
        raise InputError(
            f"{measured.batch.where} mixes two atlases, whose regions have different borders: "
            f"{listing(ids[dkt], 3)} in DKT (FastSurfer's), and {listing(ids[~dkt], 3)} in Desikan-Killiany. "
            "Use one kind, or pass --features volumes."
        )
    columns = {
        "participant_id": about["participant_id"],
        "session_id": about["session_id"] if any(about["session_id"]) else None,
        **{name: column[rows] for name, column in values.items()},
        ICV: measured.icv[rows],
        "freesurfer_version": about["freesurfer_version"],
        "atlas": pd.Series("DKT", about.index, dtype=object) if dkt.any() else None,
        "stream": about["stream"] if (about["stream"] == "long").any() else None,
        "scan_date": about["scan_date"] if any(about["scan_date"]) else None,
        "flags": pd.Series([flags[row] for row in rows], dtype=object),
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})
