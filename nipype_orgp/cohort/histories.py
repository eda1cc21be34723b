"""From a table with a row per visit to a participants' sheet with the paper's groups."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import Exclusion, InputError, listing
from ..freesurfer import split_visits
from ..options import PAPER_CLASSES, TIME_UNITS
from ..tables import Table, id_key, id_rank, is_counter, name_key
from .baseline_covariates import baseline_columns, horizon_columns
from .diagnoses import BASELINE_COLUMNS, NAMES, diagnosis_columns, has_other_cause, read_diagnoses
from .groups import AD, OTHER, assign_groups
from .timeline import AT_SCREENING, visit_months
from .values import each, spelling_key

logger = logging.getLogger(__name__)

#: How far, in months, a visit timed by its date may fall from the scheduled visit that it stands for.
WINDOW = 1.5
#: How many months before baseline a diagnosis can still stand in for a blank one at baseline.
_LONGEST_SCREENING = 6


def label_visits(
    table: Table,
    *,
    horizon: float = 12,
    time: str | None = None,
    time_unit: str | None = None,
    diagnosis: Sequence[str] = (),
    codes: Mapping[str, str] | None = None,
    clinical: Sequence[str] = (),
    window: float | None = None,
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Return a participants' sheet for the visits in `table`, and the people whose rows cannot be read.

    Parameters
    ----------
    table : Table
        A row per visit, with an ID, a time and a diagnosis.
    horizon : float
        The months within which a conversion counts as MCI-c.
    time, time_unit, diagnosis : optional
        The column of times, its unit, and the columns of diagnoses, where they are not found unaided.
    codes : mapping, optional
        What the study's own diagnoses mean, as in {"0": "CN"}.
    clinical : sequence of str
        The columns that, like MMSE, are carried over from the horizon's visit.
    window : float, optional
        The months by which a visit may miss baseline, the horizon or a whole year.

    Returns
    -------
    sheet : DataFrame
        A row per person, with their `group`.
    excluded : list of Exclusion

    Examples
    --------
    >>> from nipype_orgp.tables import as_table
    >>> visits = pd.DataFrame({"id": ["a", "a"], "months": [0, 12], "DX": ["MCI", "AD"]})
    >>> label_visits(as_table(visits, "visits"))[0]["group"].tolist()
    ['MCI-c']
    """
    if time_unit not in (None, *TIME_UNITS):
        raise InputError(f"--time-unit {time_unit} is not one of {listing(TIME_UNITS)}.")
    if not (0 < horizon < math.inf) or not (window is None or 0 <= window < math.inf):
        raise InputError("--horizon must be a positive number of months, and --window cannot be negative.")
    table.expect(table.columns)  # every one goes into the sheet
    columns = diagnosis_columns(table, diagnosis)
    person, ids, misspelled = _people(table)
    level, problems = read_diagnoses(table, columns, codes or {})
    if level.isna().all() and problems.empty:
        raise InputError(
            f"{table.path} has no diagnosis in {listing(columns)}. Name the right column with --diagnosis."
        )
    level = level.mask((level == AD) & has_other_cause(table), OTHER)
    month, scheduled, is_visit, clocks = visit_months(table, person, time, time_unit)
    _require_people(table, person)
    logger.info(
        "IDs from %r, times from %s, diagnoses from %s.",
        *(table.id_column, listing(clocks), listing(map(repr, columns))),
    )
    slack = pd.Series(np.where(scheduled, 0.0, WINDOW) if window is None else window, index=month.index)
    visits = pd.DataFrame(
        {"person": person, "level": level, "month": month, "due": _due(month, horizon, slack)}
    )
    visits = visits[is_visit]

    history, clashes = _history(visits, _stated_baselines(table, visits, ids, codes or {}))
    problems = problems[problems.index.isin(visits.index)]
    reasons = {
        who: f"{_when(at)}{what}"
        for who, at, what in zip(person[problems.index], month[problems.index], problems, strict=True)
    }
    reasons = clashes | reasons | misspelled
    excluded = sorted(Exclusion(ids[who], reason) for who, reason in reasons.items())

    at_baseline = visits[visits["due"].between(-_LONGEST_SCREENING, 0)]
    parts = [
        assign_groups(history, horizon),
        baseline_columns(table, at_baseline, ids, skip=[*columns, *filter(None, [time])]),
        horizon_columns(table, visits[visits["due"] == horizon], ids, horizon, clinical),
    ]
    sheet = pd.concat([ids.rename("participant_id"), *(part.reindex(ids.index) for part in parts)], axis=1)
    sheet = sheet.loc[:, ~sheet.columns.duplicated(keep="last")].drop(index=list(reasons))
    sheet = sheet.sort_values("participant_id").reset_index(drop=True)
    if len(sheet) and sheet["group"].isna().all():
        raise InputError(
            f"Nobody in {table.path} has a diagnosis at baseline (bl, or month 0). Check that "
            f"{listing(columns)} holds the diagnoses, and name the column of times with --time."
        )
    _log_counts(sheet, horizon, len(person), (~is_visit).sum(), visits, ids)
    return sheet, excluded


def _people(table: Table) -> tuple[pd.Series, pd.Series, dict[int, str]]:
    """Number each row's person, give each number its ID, and find those who may be one person."""
    rid, ptid = table.find("RID"), table.find("PTID")
    if rid and ptid and table.id_column in (rid, ptid) and (table.text(rid) != "").all():
        # RID is ADNI's key. PTID contains it, and is also what scans' folders are named after.
        keys, names = each(table.text(rid), spelling_key), table.text(ptid)
    elif table.id_column == rid:
        keys = names = each(table.ids, spelling_key)
    else:
        split = split_visits(table.ids)
        names = each(table.ids, lambda name: split.get(name, (name,))[0])
        keys = each(names, str.casefold)
    numbers, distinct = pd.factorize(keys)
    person = pd.Series(numbers, index=keys.index)
    named = names.where(names != "").groupby(person).first()
    ids = named.where(named.notna(), np.asarray(distinct)).astype(str)
    alike = ids[ids.map(id_key).duplicated(keep=False)]
    misspelled = {
        who: f"may be one person with {listing(spellings.drop(who))}; spell the IDs alike, or apart"
        for _, spellings in alike.groupby(alike.map(id_key))
        for who in spellings.index
    }
    return person, ids, misspelled


def _require_people(table: Table, person: pd.Series) -> None:
    """A column that was only guessed to hold the IDs must give someone a second visit."""
    column = table.id_column
    if table.named_id is not None or not person.is_unique or len(person) < 3:
        return
    if id_rank(column) is None or (name_key(column) == "id" and is_counter(table.ids.tolist())):
        raise InputError(
            f"No value of column {column!r} of {table.path} is in two rows, so it may number the visits and "
            "not the people. Name the people's column with --id. "
            f"Its columns are {listing(table.columns, 12)}."
        )


def _due(month: pd.Series, horizon: float, window: pd.Series) -> pd.Series:
    """The month of the baseline, horizon or yearly visit within `window` of each visit, or else its own."""
    yearly = 12 * (month / 12).round()
    nearest = yearly.where((month - yearly).abs() < (month - horizon).abs(), horizon)
    return nearest.where((month - nearest).abs() <= window, month)


def _stated_baselines(
    table: Table, visits: pd.DataFrame, ids: pd.Series, codes: Mapping[str, str]
) -> pd.DataFrame:
    """ADNIMERGE's DX_bl, as a diagnosis just before screening: it counts only if the visits have none."""
    column = table.find(*BASELINE_COLUMNS)
    if column is None:
        return visits.iloc[:0]
    stated = visits.assign(level=read_diagnoses(table, [column], codes)[0], month=2 * AT_SCREENING, due=0.0)
    made = visits[visits["month"] == 0]
    differ = made["person"][(made["level"] - stated["level"][made.index]).abs() > 0].unique()
    if len(differ):
        logger.warning(
            "%s disagrees with the baseline visit's diagnosis, which was used, for %s.",
            column,
            listing(ids[differ]),
        )
    return stated.dropna(subset="level").drop_duplicates(["person", "level"])


def _history(visits: pd.DataFrame, stated: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, str]]:
    """The diagnoses from each person's baseline on, and the people who have two at one time."""
    made = pd.concat([visits.dropna(subset="level"), stated], ignore_index=True)
    opening = made[made["due"].between(-_LONGEST_SCREENING, 0)]
    nearest = opening.sort_values("month", key=abs, kind="stable").groupby("person")["month"].first()
    start = made["person"].map(nearest)
    history = made[start.notna() & ~(made["month"] < start)].drop_duplicates(["person", "month", "level"])
    twice = history[history["month"].notna() & history.duplicated(["person", "month"], keep=False)]
    clashes = {
        who: f"{_when(month)}its rows disagree: {' and '.join(NAMES[level] for level in sorted(levels))}"
        for (who, month), levels in twice.groupby(["person", "month"])["level"]
    }
    return history, clashes


def _when(month: float) -> str:
    return "" if math.isnan(month) else "at baseline, " if month <= 0 else f"at month {month:.3g}, "


def _log_counts(
    sheet: pd.DataFrame, horizon: float, rows: int, not_visits: int, visits: pd.DataFrame, ids: pd.Series
) -> None:
    counts = sheet["group"].value_counts().to_dict()
    late = sorted((name for name in counts if name[-1].isdigit()), key=lambda name: int(name[len("MCI-c") :]))
    lines = [f"{len(sheet):,} people from {rows:,} rows, with a horizon of {horizon:g} months:"]
    lines += [
        f"  {name:<9} {counts.get(name, 0):>6,}" for name in (*PAPER_CLASSES, *late, "unstable", "censored")
    ]
    if "other" in counts:
        lines.append(f"  {'other':<9} {counts['other']:>6,}  (impaired by something other than MCI or AD)")
    logger.info("\n".join(lines))
    blank = visits["level"].isna()
    untimed = visits["person"][~blank & visits["month"].isna()]
    unused = {
        "with no diagnosis": blank.sum(),
        "that are not visits (nv, f)": not_visits,
        f"with no usable time ({listing(ids[untimed.unique()], 4)})": len(untimed),
    }
    if any(unused.values()):
        logger.info(
            "Unused rows: %s.", "; ".join(f"{count:,} {why}" for why, count in unused.items() if count)
        )
    if len(unknown := sheet["participant_id"][sheet["group"].isna()]):
        logger.warning(
            "No group, for want of a diagnosis at baseline: %s (%s).", len(unknown), listing(unknown)
        )
