"""Handing each source to the reader that claims it."""

import logging
import os
import pkgutil
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..errors import InputError, listing
from ..freesurfer.folders import require_subjects
from ..freesurfer.scan_folder import read_start
from ..paths import PathLike
from ..tables import read_table
from . import features_file, plain_table
from .columns import expect_columns
from .frame import frame_table
from .measurements import Measurements, Reader, Request

logger = logging.getLogger(__name__)

Source: TypeAlias = PathLike | pd.DataFrame

_SESSION = re.compile(r"(?<![a-z\d])ses-[a-z\d+]+", re.IGNORECASE)


@cache
def readers() -> list[Reader]:
    names = (module.name for module in pkgutil.iter_modules([os.path.dirname(__file__)]))
    modules: list[Any] = [import_module(f".{name}", __package__) for name in names]
    return sorted((module for module in modules if hasattr(module, "READS")), key=lambda module: module.RANK)


def read_sources(sources: Sequence[Source], request: Request) -> list[Measurements]:
    """Read the subjects' folders, and then each table."""
    if not len(sources):
        raise InputError("No source was given. Name a SUBJECTS_DIR, a subject's folder or a table.")
    paths = dict.fromkeys(_owner(one) for one in sources if not isinstance(one, pd.DataFrame))
    directories = dict.fromkeys(filter(os.path.isdir, paths))
    claimed = defaultdict(list)
    for folder in dict.fromkeys(folder for path in directories for folder in require_subjects(path)):
        claimed[_reader_of(folder)].append(folder)
    where = listing(directories, 3)
    parts = [replace(reader.read(folders, request), where=where) for reader, folders in claimed.items()]
    # One at a time, so that each table's text is freed as soon as it is read.
    tables = (expect_columns(read_table(path), request) for path in paths if path not in directories)
    frames = (frame_table(one) for one in sources if isinstance(one, pd.DataFrame))
    parts += [_reader_of(table).read(table, request) for kind in (tables, frames) for table in kind]
    if not any(len(part.scans) for part in parts):
        where = listing((part.where for part in parts), 3)
        raise InputError(f"{where} holds no scan, or only longitudinal templates. Name the scans themselves.")
    are_files = not directories and not any(isinstance(one, pd.DataFrame) for one in sources)
    return _with_sessions_of_files(parts) if are_files else parts


def read_frame(frame: pd.DataFrame, request: Request) -> Measurements:
    """Read a DataFrame alone. Unless it is some cohort's own table, its participant_ids stand as they are."""
    table = frame_table(frame)
    reader: Any = _reader_of(table)
    if reader is plain_table and table.find("participant_id"):
        reader = features_file
    return reader.read(table, request)


def _with_sessions_of_files(parts: list[Measurements]) -> list[Measurements]:
    """Give the rows of fs_ses-01.tsv, or of ses-01/fs.tsv, that session.

    Unless the names tell of several sessions, features.tsv keeps its own, and a table among others with no
    session in their names holds the same scans as they do.
    """
    names = [set(_SESSION.findall("/".join(Path(part.where).parts[-2:]))) for part in parts]
    sessions = [found.pop() if len(found) == 1 else "" for found in names]
    if len(set(sessions) - {""}) < 2 and ("" in sessions or any(part.final for part in parts)):
        return parts
    for number, (part, session) in enumerate(zip(parts, sessions, strict=True)):
        if session and not any(part.scans["session_id"]):
            logger.info("%s: its scans are taken for session %s, from its name.", part.where, session)
            parts[number] = part.renamed("session_id", {"": session})
    return parts


def _reader_of(source: object) -> Reader:
    return next(one for one in readers() if isinstance(source, one.READS) and one.claims(source))


def _owner(path: PathLike) -> PathLike:
    """A stats file stands for the subject whose folder it is in."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A source is a path, or a DataFrame with named columns; got {type(path).__name__}.")
    if os.fspath(path).lower().endswith((".nii", ".nii.gz", ".mgz", ".dcm")):
        raise InputError(
            f"{path} is an image. Measure it first, with `orgp segment`, and name the folder that makes."
        )
    is_stats = os.fspath(path).endswith(".stats") and read_start(path, 1) == b"#"
    return os.path.dirname(os.path.abspath(path)) if is_stats else path
