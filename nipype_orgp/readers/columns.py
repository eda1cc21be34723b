"""What the readers of tables share: from columns, in any of their spellings, to measurements."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from .. import limits
from ..atlases import FRACTION, SPARE_ICV, Feature, cortical_atlases, feature_named, load_atlas
from ..errors import InputError, listing
from ..freesurfer.programs import OUTER_CSF
from ..freesurfer.session_columns import SESSION_COLUMNS
from ..freesurfer.sessions import ScanName
from ..tables import Table, name_key, row_labels
from .measurements import DESCRIPTORS, Array, Gaps, Measurements, Request, describe
from .provenance import HEADINGS, SIGNS, read_notes

logger = logging.getLogger(__name__)

#: Columns that may look like numbers, but whose spelling matters.
TEXT_COLUMNS = (*SESSION_COLUMNS, *DESCRIPTORS[1:], *chain(*HEADINGS.values()), "version")
#: FreeSurfer's tools write 0 for a measurement that is missing, and ADNI -1 or -4.
_MISSING_CODES = (0, -1, -4)


def expect_columns(table: Table, request: Request) -> Table:
    """Return `table`, having told it which columns `read_columns` will ask for."""
    known = [name for name in table.header if (one := feature_named(name)) and request.wants(one)]
    every = table.columns if len(table.columns) < 2 * limits.FEATURES else ()
    others = every if request.others is None else request.others
    table.expect(TEXT_COLUMNS, numbers=(*known, *others, *chain(*(signs for _, signs in SIGNS))))
    return table


def read_columns(
    table: Table,
    names: Sequence[ScanName],
    request: Request,
    *,
    atlas: str | None = None,
    **notes: Sequence[str],
) -> Measurements:
    """Read the measurements of a table whose rows are the scans `names`, and the other columns asked for.

    `atlas` is the one that the table says its cortex is in. `notes` go to `describe`.
    """
    expect_columns(table, request)
    named = zip(table.columns, (feature_named(written, atlas) for written in table.header), strict=True)
    found = {column: feature for column, feature in named if feature}
    wanted = {column: one for column, one in found.items() if request.wants(one)}
    if request.others is None:
        others = _numeric_columns(table, [*request.ignore, *(name for name in found if found[name].atlas)])
    else:
        others = {column: name for name in request.others if (column := table.find(name))}

    gaps: Gaps = {}

    def numbers(column: str, feature: Feature) -> Array:
        values, faults = table.try_numbers(column)
        if len(faults) > len(table) / 2 and len(table) > 1:
            table.numbers(column)  # refuses: the column is at fault, not a subject
        for row, fault in faults.items():
            gaps.setdefault(names[row], []).append(([feature], f"its {column} {fault}"))
        if known := found.get(column):
            may_be_empty = bool(known.atlas) and known.limits.possible[0] == 0
            values[np.isin(values, _MISSING_CODES[may_be_empty:])] = np.nan
        return values

    read = {column: numbers(column, feature) for column, feature in wanted.items()}
    # features.tsv's "_volume" is a fraction, and other tables' is in mm3.
    doubtful = [column for column, feature in wanted.items() if feature.unit == FRACTION]
    if 2 * sum((read[column] > 1).sum() for column in doubtful) > sum((read[c] > 0).sum() for c in doubtful):
        wanted |= {column: wanted[column].standard(unit="mm3") for column in doubtful}

    values: dict[Feature, Array] = {}
    columns: dict[Feature, Feature] = {}
    for column, feature in wanted.items():
        values[feature] = _either(values.get(feature), read[column], feature, table)
        if feature.atlas:
            is_standard = name_key(column) == name_key(feature.name)
            columns.setdefault(feature, feature if is_standard else feature._replace(name=column))
    for column, name in others.items():
        values[Feature(name)] = numbers(column, Feature(name))
    listed = [*columns.values(), *map(Feature, others.values())]

    scans = describe(names, **read_notes(table, notes))
    if (csf := feature_named("CSF")) in values:
        values[csf] = np.where(scans["program"].isin(OUTER_CSF), np.nan, values[csf])
    return Measurements(
        str(table.path),
        scans,
        values if atlas else in_own_atlas(values, request.atlas),
        gaps,
        listed,
        final=list(columns) if all(feature == own for feature, own in columns.items()) else (),
        unread=[column for column in table.columns if column not in wanted and column not in others],
        row_numbers=table.row_numbers,
    )


def atlas_named(text: str) -> str | None:
    """Return the atlas that a name such as 'DKT' or 'aparc.a2009s' stands for."""
    for atlas in cortical_atlases() if text else ():
        if name_key(text) in map(name_key, (atlas.name, atlas.title, *atlas.parcellations)):
            return atlas.name
    return None


def stated_atlas(table: Table, unstated: str | None = None) -> str | None:
    """Return the atlas that a table's `atlas` column names for every row. An empty cell means `unstated`."""
    atlases = {atlas_named(title) if title else unstated for title in set(table.optional_text("atlas"))}
    if len(atlases - {None}) > 1:
        raise InputError(f"{table.path} mixes two atlases, whose regions have different borders. Keep one.")
    return atlases.pop() if len(atlases) == 1 else None


def in_own_atlas(values: dict[Feature, Array], presumed: str | None) -> dict[Feature, Array]:
    """Move to another atlas the scans whose regions, though named as the default's, are exactly its own.

    Failing that, the `presumed` atlas is theirs if it has all their regions.
    """
    default = load_atlas("dk")
    cortex = [feature for feature in values if feature.atlas == default.name]
    if not cortex:
        return values
    has = np.zeros((len(default.regions), len(values[cortex[0]])), dtype=bool)
    rows = {region: row for row, region in enumerate(default.regions)}
    for feature in cortex:
        has[rows[feature.region]] |= ~np.isnan(values[feature])
    for atlas in () if has.all() else cortical_atlases()[1:]:
        own = np.isin(list(rows), list(atlas.regions))
        moved = has[own].any(axis=0) & ~has[~own].any(axis=0)
        if (moved := moved & (has[own].all(axis=0) | (atlas.name == presumed))).any():
            for feature in (one for one in cortex if one.region in atlas.regions):
                twin = feature.standard(atlas=atlas.name)
                values[twin] = np.where(moved, values[feature], values.get(twin, np.nan))
                values[feature] = np.where(moved, np.nan, values[feature])
    return values


def disagree(first: Array, second: Array) -> np.ndarray:
    """Return the rows where two copies of a measurement differ by more than tables round."""
    return np.flatnonzero(np.abs(first - second) > 1e-4 * np.abs(first))


def _either(first: Array | None, second: Array, feature: Feature, table: Table) -> Array:
    """Join two columns of one measurement, as when a table spans versions that name it differently."""
    if first is None:
        return second
    if feature != SPARE_ICV and (clash := disagree(first, second)).size:
        row = clash[0]
        raise InputError(
            f"{table.path} has two columns for {feature.place or feature.name} that disagree: {first[row]:g} "
            f"and {second[row]:g} for {table.ids[row]}. Delete one of them."
        )
    return np.where(np.isnan(first), second, first)


def _numeric_columns(table: Table, taken: Iterable[str]) -> dict[str, str]:
    reserved = set(map(name_key, (*taken, *DESCRIPTORS, *TEXT_COLUMNS, table.id_column, *row_labels(table))))
    candidates = [
        column
        for column, written in zip(table.columns, table.header, strict=True)
        if column == written and name_key(written) not in reserved
    ]
    limits.check_limit(len(candidates), limits.FEATURES, "columns", table.path, "Keep those that matter.")
    numeric = [column for column in candidates if table.is_numeric(column)]
    if text := [column for column in candidates if column not in numeric]:
        logger.info("%s: these columns hold no numbers, and are not features: %s.", table.path, listing(text))
    return {column: column for column in numeric}
