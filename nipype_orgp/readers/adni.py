"""ADNI's UCSF FreeSurfer tables: their releases, their quality control and their repeated rows."""

import logging
import re

import numpy as np
import pandas as pd

from ..atlases import Feature, feature_named
from ..freesurfer.sessions import BASELINE, ScanName
from ..tables import Table, name_key
from .columns import read_columns
from .measurements import Measurements, Request
from .provenance import field_strengths, versions

logger = logging.getLogger(__name__)

READS, RANK = Table, 30

_CODE = re.compile(r"ST\d+(?:TA|SA|SV|CV)(?:_UCSF.*)?", re.IGNORECASE)
_SUFFIX = re.compile(r"_UCSFFS([XL]).*", re.IGNORECASE)
_TABLE_NAME = re.compile(r"UCSFFS([XL]\d*)", re.IGNORECASE)
#: By the end of a table's name, the release and the field strength of its scans. X7 states both itself.
_TABLES = {
    "X": ("4.3", "1.5T"),
    "L": ("4.4", "1.5T"),
    "X51": ("5.1", "3T"),
    "L51": ("5.1", "3T"),
    "X6": ("6.0", "3T"),
    "X7": ("7", ""),
}
#: What a spreadsheet adds to a RID: 4,001 and 4001.0.
_NUMBER_FORMAT = re.compile(r"[,.\s](?=\d{3}$)|\.0$")
_NOT_A_VISIT = ("", "nv", "f", "-4", "-1")
_QUALITY = {"pass": 0, "partial": 1, "": 2}  # anything else has failed
#: The regions that a Fail in each column makes unusable. A lobe's rating is taken to cover all of the lobe.
_RATED = {
    "TEMPQC": ".*temporal.*|bankssts|entorhinal|fusiform|parahippocampal",
    "FRONTQC": ".*frontal.*|pars.*|precentral|paracentral|.*anteriorcingulate",
    "PARQC": ".*parietal|postcentral|paracentral|precuneus|supramarginal|(isthmus|posterior)cingulate",
    "OCCQC": "lateraloccipital|lingual|cuneus|pericalcarine",
    "INSULAQC": "insula",
    "BGQC": "Caudate|Putamen|Pallidum|Accumbens-area",
    "CWMQC": "Cerebral-White-Matter",
    "VENTQC": ".*-Vent.*",
    **dict.fromkeys(("HIPPOQC", "LHIPQC", "RHIPQC"), "Hippocampus"),
}
_SPARED_SIDE = {"LHIPQC": "right", "RHIPQC": "left"}


def claims(table: Table) -> bool:
    return any(map(_CODE.fullmatch, table.header))


def read(table: Table, request: Request) -> Measurements:
    """Read the best row of each visit."""
    table, titles = _one_stream(table)
    table.expect((*_RATED, "OVERALLQC", "IMAGETYPE", "IMAGEUID"), numbers=filter(feature_named, table.header))
    rows = _best_rows(_rate_rows(table, titles))
    if unused := len(table) - len(rows):
        logger.info(
            "%s: %d of %d rows are not used: they hold no scan, belong to no visit, or repeat a visit.",
            *(table.path, unused, len(table)),
        )
    faults = np.select(
        [rows["failed"], rows["empty"], rows["stray"]],
        ["its OVERALLQC is " + rows["qc"], "its row holds no measurement", "its row belongs to no visit"],
        "",
    )
    stream = "long" if titles and titles[0].startswith("L") else "cross"
    names = [ScanName(*scan, stream) for scan in zip(rows["id"], rows["session"], strict=True)]
    table = table.take(rows.index)
    measured = read_columns(
        table,
        names,
        request,
        atlas="dk",
        fault=faults.tolist(),
        flags=np.where(rows["quality"] == _QUALITY["partial"], "partial-qc", "").tolist(),
        freesurfer_version=rows["version"].tolist(),
        field_strength=rows["strength"].tolist(),
    )
    for column, failed in _failed_regions(table).items():
        features = [one for one in measured.values if _is_rated(one, column)]
        for feature in features:
            measured.values[feature][failed] = np.nan
        for row in np.flatnonzero(failed):
            measured.gaps.setdefault(names[row], []).append((features, f"its {column} is Fail"))
    return measured


def _rate_rows(table: Table, titles: list[str]) -> pd.DataFrame:
    sessions = pd.Series("", index=range(len(table)), dtype=object)
    codes = [code for name in ("VISCODE", "VISCODE2") if any(code := table.optional_text(name).str.lower())]
    for code in codes:
        sessions = sessions.mask(~code.isin(["", "-4"]), code.str.normalize("NFKC").str.rstrip("."))
    ids = (
        table.ids.str.replace(_NUMBER_FORMAT, "", regex=True)
        if table.find("RID") == table.id_column
        else table.ids
    )
    rows = pd.DataFrame({"id": ids, "session": sessions.mask(sessions.isin(BASELINE), "bl")})
    rows["version"], rows["strength"] = _releases(table, titles)
    rows["qc"] = table.optional_text("OVERALLQC").replace(["-4", "-1"], "")
    rows["quality"] = rows["qc"].map(name_key).map(_QUALITY).fillna(len(_QUALITY))
    rows["failed"] = rows["quality"] == len(_QUALITY)
    rows["failed_regions"] = sum(_failed_regions(table).values())
    # A comparison with NaN is false, so this finds the blanks as well as -1 and -4.
    gaps = [~(table.try_numbers(name)[0] >= 0) for name in table.columns if feature_named(name)]
    rows["gaps"] = sum(gaps)
    rows["empty"] = (rows["gaps"] == len(gaps)) & bool(gaps)
    rows["stray"] = sessions.isin(_NOT_A_VISIT) & bool(codes)
    rows["accelerated"] = table.optional_text("IMAGETYPE").str.lower().str.startswith("accel")
    rows["older"] = -pd.to_numeric(table.optional_text("IMAGEUID"), errors="coerce").fillna(0)
    return rows


def _best_rows(rows: pd.DataFrame) -> pd.DataFrame:
    # A row that is no scan, or of no visit, stays only to name someone who has nothing better.
    idle = rows["empty"] | rows["stray"]
    rows = rows[~idle | (idle.groupby(rows["id"]).transform("all") & ~rows["id"].duplicated())]
    # A person keeps to the field strength of most of their visits; in a tie, to the table's commonest.
    visits = rows["session"].mask(rows["failed"]).groupby([rows["id"], rows["strength"]]).transform("nunique")
    rows = rows.assign(
        fewer_visits=-visits,
        rarer=-rows.groupby("strength")["id"].transform("size"),
        lower=-pd.factorize(rows["strength"], sort=True)[0],
    )
    merits = ["failed", "failed_regions", "fewer_visits", "rarer", "lower"]
    merits += ["quality", "gaps", "accelerated", "older"]
    best = rows.sort_values(merits).groupby(["id", "session"])[merits].transform("first").loc[rows.index]
    return rows[(rows[merits] == best).all(axis=1)]


def _releases(table: Table, titles: list[str]) -> tuple[list[str], list[str]]:
    """Each row's release and field strength: as its cells say, or else as the table's title does."""
    known = [_TABLES[title] for title in titles if title in _TABLES]
    implied = [known[0] if len(known) == 1 else ("", "")] * len(table)
    if len(known) == 2 and (cortex := table.find("ST19SV")):
        # TADPOLE stacks two tables, and only 4.x measured the cortex under this code.
        implied = [min(known) if has else max(known) for has in table.try_numbers(cortex)[0] > 0]
    return (
        [stated or one[0] for stated, one in zip(versions(table), implied, strict=True)],
        [stated or one[1] for stated, one in zip(field_strengths(table), implied, strict=True)],
    )


def _failed_regions(table: Table) -> dict[str, np.ndarray]:
    return {
        name: (table.text(name).map(name_key) == "fail").to_numpy() for name in _RATED if table.find(name)
    }


def _is_rated(feature: Feature, column: str) -> bool:
    covered = re.fullmatch(_RATED[column], feature.region)
    return bool(covered) and feature.hemisphere != _SPARED_SIDE.get(column)


def _one_stream(table: Table) -> tuple[Table, list[str]]:
    """Return the table under plain headings, and the keys of _TABLES that its columns or its file name.

    Merged tables hold the cross-sectional (X) and longitudinal (L) results side by side.
    """
    streams = [found[1].upper() if (found := _SUFFIX.search(name)) else "" for name in table.header]
    if not any(streams):
        return table, _titles(table.path.name)
    chosen = "X" if "X" in streams else "L"
    plain = [_SUFFIX.sub("", name) for name in table.header]
    own = {name for name, stream in zip(plain, streams, strict=True) if stream == chosen} - {"RID", "VISCODE"}
    columns = zip(table.columns, plain, streams, strict=True)
    kept = {column: name for column, name, stream in columns if stream == (chosen if name in own else "")}
    return table.renamed(kept), _titles(table.header[streams.index(chosen)])


def _titles(name: str) -> list[str]:
    return _TABLE_NAME.findall(name.upper())
