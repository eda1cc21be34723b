"""ADNI's UCSF FreeSurfer tables: their suffixed names, their quality control and their repeated rows."""

import logging
import re

import numpy as np
import pandas as pd

from ..atlases import feature_named
from ..freesurfer.sessions import BASELINE, ScanName
from ..tables import Table, name_key
from .columns import read_columns
from .measurements import Measurements, Request

logger = logging.getLogger(__name__)

READS, RANK = Table, 30

_CODE = re.compile(r"ST\d+(?:TA|SA|SV|CV)(?:_UCSF.*)?", re.IGNORECASE)
_SUFFIX = re.compile(r"_UCSFFS([XL]).*", re.IGNORECASE)
_NOT_A_VISIT = ("", "nv", "f", "-4", "-1")
_QUALITY = {"pass": 0, "partial": 1, "": 2}  # anything else has failed
_FAILED = len(_QUALITY)


def claims(table: Table) -> bool:
    return any(map(_CODE.fullmatch, table.header))


def read(table: Table, request: Request) -> Measurements:
    """Read the best row of each visit."""
    table, stream = _one_stream(table)
    sessions = pd.Series("", index=table.cells.index, dtype=object)
    codes = [code for name in ("VISCODE", "VISCODE2") if any(code := _text(table, name).str.lower())]
    for code in codes:
        sessions = sessions.mask(~code.isin(["", "-4"]), code)
    rows = pd.DataFrame(
        {"id": table.ids.str.removesuffix(".0"), "session": sessions.mask(sessions.isin(BASELINE), "bl")}
    )
    rows["qc"] = _text(table, "OVERALLQC").replace(["-4", "-1"], "")
    rows["quality"] = rows["qc"].map(name_key).map(_QUALITY).fillna(_FAILED)
    # A comparison with NaN is false, so this finds the blanks as well as -1 and -4.
    gaps = [~(table.try_numbers(name)[0] >= 0) for name in table.cells if feature_named(name)]
    rows["gaps"] = sum(gaps)
    rows["empty"] = (rows["gaps"] == len(gaps)) & bool(gaps)
    rows["stray"] = sessions.isin(_NOT_A_VISIT) & bool(codes)
    rows["accelerated"] = _text(table, "IMAGETYPE").str.lower().str.startswith("accel")
    rows["older"] = -pd.to_numeric(_text(table, "IMAGEUID"), errors="coerce").fillna(0)

    # A row that is no scan, or of no visit, stays only to name someone who has nothing better.
    idle = rows["empty"] | rows["stray"]
    rows = rows[~idle | (idle.groupby(rows["id"]).transform("all") & ~rows["id"].duplicated())]
    merits = ["quality", "gaps", "accelerated", "older"]
    best = rows.sort_values(merits).groupby(["id", "session"])[merits].transform("first").loc[rows.index]
    rows = rows[(rows[merits] == best).all(axis=1)]
    if unused := len(table) - len(rows):
        logger.info(
            "%s: %d of %d rows are not used: they hold no scan, belong to no visit, or repeat a visit.",
            *(table.path, unused, len(table)),
        )
    faults = np.select(
        [rows["quality"] == _FAILED, rows["empty"], rows["stray"]],
        ["its OVERALLQC is " + rows["qc"], "its row holds no measurement", "its row belongs to no visit"],
        "",
    )
    flags = np.where(rows["quality"] == _QUALITY["partial"], "partial-qc", "")
    names = [ScanName(*scan, stream) for scan in zip(rows["id"], rows["session"], strict=True)]
    return read_columns(table.take(rows.index), names, request, fault=faults.tolist(), flags=flags.tolist())


def _text(table: Table, name: str) -> pd.Series:
    return table.text(name) if table.find(name) else pd.Series("", index=table.cells.index, dtype=object)


def _one_stream(table: Table) -> tuple[Table, str]:
    """Merged tables hold the cross-sectional (X) and longitudinal (L) results side by side."""
    streams = [found[1].upper() if (found := _SUFFIX.search(name)) else "" for name in table.header]
    if not any(streams):
        return table, "cross"
    chosen = "X" if "X" in streams else "L"
    plain = [_SUFFIX.sub("", name) for name in table.header]
    own = {name for name, stream in zip(plain, streams, strict=True) if stream == chosen} - {"RID", "VISCODE"}
    columns = zip(table.cells, plain, streams, strict=True)
    kept = {column: name for column, name, stream in columns if stream == (chosen if name in own else "")}
    return table.renamed(kept), "cross" if chosen == "X" else "long"
