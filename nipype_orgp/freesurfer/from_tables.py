"""A table of measurements, in any of its spellings, to a batch."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import limits
from ..errors import InputError, listing
from ..tables import Table, name_key
from ..tables.names import id_rank
from .batch import DESCRIPTORS, Batch, describe
from .regions import BY_FEATURE, ICV, MAY_BE_EMPTY
from .rows import TEXT_COLUMNS, corners, identify_rows
from .sessions import ScanName
from .spellings import SPARE_ICV, feature_named, measure_named

logger = logging.getLogger(__name__)

#: Marks a column that is taken as it stands, apart from the raw measurement that may have the same name.
AS_IS = "as is:"
_MISSING_CODES = (0, -1, -4)


def read_measurements(table: Table, as_is: Sequence[str] | None, ignore: Collection[str]) -> Batch:
    """Read the regions that a table has, and the columns `as_is`; None takes every numeric one."""
    table, names, notes = identify_rows(table)
    ignored = set(map(name_key, ignore))
    hemisphere = _lone_hemisphere(table)
    columns: list[tuple[str, str]] = []
    for column, written in zip(table.cells, table.header, strict=True):
        known = feature_named(written) or measure_named(written)
        known = known or (measure_named(f"{hemisphere}_{written}_thickness") if hemisphere else None)
        is_wanted = as_is is not None or known in BY_FEATURE or known in (ICV, SPARE_ICV)
        if known and is_wanted and (known == ICV or name_key(written) not in ignored):
            columns.append((known, column))
    if as_is is None:
        as_is = _numeric_columns(table, ignored)
    elif not any(table.find(name) for name in as_is):
        _require_regions(table, [known for known, _ in columns], needed=not as_is)
    columns += [(AS_IS + name, found) for name in as_is if (found := table.find(name))]

    values: dict[str, NDArray[np.float64]] = {}
    gaps: dict[ScanName, dict[str, str]] = {}
    for known, column in columns:
        numbers, faults = table.try_numbers(column)
        if len(faults) > len(table) / 2 and len(table) > 1:
            table.numbers(column)  # refuses: the column is at fault, not a subject
        for row, fault in faults.items():
            gaps.setdefault(names[row], {})[known] = f"its {column} {fault}"
        _drop_codes(numbers, known)
        values[known] = _either(values[known], numbers, known, table) if known in values else numbers
    frame = pd.DataFrame(values, index=pd.RangeIndex(len(table)))
    return Batch(str(table.path), describe(names, **notes), frame, gaps)


def _drop_codes(numbers: NDArray[np.float64], known: str) -> None:
    """FreeSurfer's tools write 0 for a measurement that is missing, and ADNI -1 or -4."""
    measure = measure_named(known.removeprefix(AS_IS)) if known.startswith(AS_IS) else known
    if measure:
        may_be_empty = measure in (*MAY_BE_EMPTY.measures, MAY_BE_EMPTY.feature)
        numbers[np.isin(numbers, _MISSING_CODES[may_be_empty:])] = np.nan


def _either(
    first: NDArray[np.float64], second: NDArray[np.float64], measure: str, table: Table
) -> NDArray[np.float64]:
    """Join two columns of one measurement, as when a table spans versions that name it differently."""
    clash = np.flatnonzero(np.abs(first - second) > 1e-4 * np.abs(first))
    if clash.size and measure != SPARE_ICV:
        row = clash[0]
        raise InputError(
            f"{table.path} has two columns for {measure} that disagree: {first[row]:g} and {second[row]:g} "
            f"for {table.ids[row]}. Delete one of them."
        )
    return np.where(np.isnan(first), second, first)


def _lone_hemisphere(table: Table) -> str:
    """With --parcid-only, the first cell alone says what the regions' columns hold."""
    keys = list(corners(table))
    return keys[0][:2] if len(keys) == 1 and keys[0].endswith("thickness") else ""


def _numeric_columns(table: Table, ignored: set[str]) -> list[str]:
    reserved = ignored | set(map(name_key, (*DESCRIPTORS, *TEXT_COLUMNS, table.id_column)))
    candidates = [
        column
        for column, written in zip(table.cells, table.header, strict=True)
        if written and name_key(written) not in reserved and id_rank(written) is None
        if column == written and not feature_named(written)
    ]
    limits.check_limit(len(candidates), limits.FEATURES, "columns", table.path, "Keep those that matter.")
    numeric = [column for column in candidates if table.is_numeric(column)]
    if others := [column for column in candidates if column not in numeric]:
        logger.info(
            "%s: these columns hold no numbers, and are not features: %s.", table.path, listing(others)
        )
    return numeric


def _require_regions(table: Table, found: list[str], *, needed: bool) -> None:
    """Refuse a table of areas, of intensities, or of nothing that we know."""
    keys = [*corners(table), *map(name_key, table.header)]
    other = next((key for key in corners(table) if key.startswith("measure") and key != "measurevolume"), "")
    if other:
        raise InputError(
            f"{table.path} holds {corners(table)[other]}, not volumes. Use asegstats2table --meas volume."
        )
    if not needed or set(found) - {SPARE_ICV}:
        return
    if any(key.endswith(("area", "surfavg")) for key in keys):
        raise InputError(
            f"{table.path} holds surface areas, not thicknesses. Use aparcstats2table --measure thickness."
        )
    raise InputError(
        f"{table.path} has no column that is a known FreeSurfer volume or Desikan-Killiany thickness; it has "
        f"{listing(table.cells, 5)}. To take its numeric columns as they stand, pass --features all."
    )
