"""A study's cohort: one scan per labelled person, with everything that the options join to it."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .. import limits
from ..errors import Exclusion, InputError, hint, listing, refuse_unusable
from ..freesurfer import DESCRIPTORS, SESSION_COLUMNS, Scans, read_scans
from ..options import Study
from ..output import PathLike
from ..tables import Table, as_table, read_table
from .attach import Join, own_columns
from .baseline import NO_SCAN, choose_scans
from .classes import find_classes, label_values
from .columns import block_columns, check_roles, refuse_leaks, refuse_many_categories
from .matching import find_rows

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort:
    """One row per labelled person, sorted by ID. `table`, `sheet`, `labels` and `stages` are row-aligned."""

    #: The scan's columns, then covariates, the site, and extra features named "block:column".
    table: pd.DataFrame
    sheet: Table
    labels: NDArray[np.str_]
    classes: tuple[str, ...]
    #: Index into `classes`, or -1 for someone who is scored but not trained on.
    stages: NDArray[np.intp]
    #: Feature names by block, "mri" first.
    blocks: dict[str, list[str]]
    covariates: tuple[str, ...]
    site: str | None
    label: str
    excluded: list[Exclusion]
    #: People with a scan whom the sheet does not list or label.
    unlisted: list[str]
    #: The paper's features that `--features available` did not find.
    absent: list[str]
    simulated: bool

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: ArrayLike) -> "Cohort":
        """The cohort of the people at these positions, or under this mask."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            sheet=self.sheet.take(rows),
            labels=self.labels[rows],
            stages=self.stages[rows],
        )

    @staticmethod
    def of(
        features: pd.DataFrame,
        sheet: pd.DataFrame,
        *,
        label: str = "group",
        order: Sequence[str] | None = None,
        covariates: Sequence[str] = (),
        site: str | None = None,
        extra: Mapping[str, pd.DataFrame] | None = None,
    ) -> "Cohort":
        """Join data frames as `load_cohort` joins files. IDs are in the index or in `participant_id`."""
        table = (
            features if "participant_id" in features else features.rename_axis("participant_id").reset_index()
        )
        table = table.astype({"participant_id": str}).reset_index(drop=True)
        study = Study(
            participants="the sheet",
            label=label,
            order=None if order is None else tuple(map(str, order)),
            covariates=tuple(covariates),
            site=site,
        )

        def scans(ignore: Sequence[str]) -> Scans:
            other = {"participant_id", "session_id", *DESCRIPTORS, *ignore}
            return Scans(table=table, features=[n for n in table if n not in other], excluded=[], absent=[])

        tables = {block: as_table(frame, f"the {block} table") for block, frame in (extra or {}).items()}
        return _assemble(scans, as_table(sheet, "the sheet"), tables, study, (), ())


def named_columns(study: Study) -> list[str]:
    """The columns that a study's options name, which are therefore never features."""
    return [name for name in (study.id, study.label, *study.covariates, study.site, "simulated") if name]


def load_cohort(
    sources: Sequence[PathLike],
    study: Study,
    *,
    ignore: Sequence[str] = (),
    earlier: Sequence[Exclusion] = (),
) -> Cohort:
    """Read `sources` and the study's tables, and join them.

    `ignore` has the columns that other options name. `earlier` has scans that a previous step left out of
    `sources`, so that their true reasons are reported. Every unusable person is listed in one error.
    """
    sheet = read_table(study.participants, id_column=study.id)
    extra = {block: read_extra(path, study.id) for block, path in study.extra.items()}
    return _assemble(
        lambda named: read_scans(sources, study.features, ignore=named), sheet, extra, study, ignore, earlier
    )


def read_extra(path: PathLike, id_column: str | None) -> Table:
    """Read an extra table, by the sheet's `id_column` if it has that too."""
    table = read_table(path, keep_text=(*SESSION_COLUMNS, *filter(None, [id_column])))
    column = table.find(id_column) if id_column else None
    return replace(table, named_id=column) if column else table


def _assemble(
    read: Callable[[Sequence[str]], Scans],
    sheet: Table,
    extra: Mapping[str, Table],
    study: Study,
    ignore: Sequence[str],
    earlier: Sequence[Exclusion],
) -> Cohort:
    # Reading the scans is the slow part, so mistakes in the options are caught before it.
    label = sheet.column(study.label)
    covariates = tuple(_resolve(sheet, name) for name in study.covariates)
    site = _resolve(sheet, study.site) if study.site else None
    check_roles(sheet, label, covariates, site)
    where = f"{sheet.path}, column {label!r},"
    labels = label_values(sheet, label, study.order).to_numpy(dtype=str)
    classes = find_classes(pd.Series(labels), study.order, where)
    roles = [*covariates, *([site] if site else [])]
    named = list(dict.fromkeys([*named_columns(study), label, *roles, *ignore]))
    block_names = {block: block_columns(block, table, label, named) for block, table in extra.items()}

    scans = read(named)
    blocks = {"mri": list(scans.features)}
    blocks |= {block: [f"{block}:{name}" for name in names] for block, names in block_names.items()}
    features = [name for names in blocks.values() for name in names]
    limits.check_limit(len(features), limits.FEATURES, "features", "The study", "Pass fewer extra columns.")
    used = list(dict.fromkeys(column for name in named if (column := sheet.find(name)) and name != study.id))
    pairs, excluded, unlisted = choose_scans(
        scans.table, [*earlier, *scans.excluded], sheet, labels != "", used
    )

    rows = pairs["row"].to_numpy(dtype=np.intp)
    join = Join(scans.table.iloc[pairs["scan"]], pairs)
    join.assume_visits(pairs["named"])
    in_sheet = [name for name in roles if sheet.find(name)]
    join.add_sheet(sheet, rows, [n for n in covariates if n in in_sheet], site if site in in_sheet else None)
    if of_scans := [name for name in roles if name not in in_sheet]:
        own, every = own_columns(join.scans, of_scans), np.arange(len(rows))
        join.add_sheet(
            own, every, [n for n in covariates if n in of_scans], site if site in of_scans else None
        )
    for block, names in block_names.items():
        join.add_block(
            block, extra[block], find_rows(join.visits, extra[block], names, any_visit=False), names
        )
    table, kept, incomplete = join.finish()
    excluded = sorted(excluded + incomplete)
    _refuse(excluded, len(table), unlisted, sheet, study.skip_invalid)

    sheet, labels = sheet.take(rows[kept]), labels[rows[kept]]
    stages = pd.Index(classes).get_indexer(labels)
    if empty := [name for stage, name in enumerate(classes) if stage not in stages]:
        raise InputError(
            f"Nobody usable is left in the class {listing(empty)} of {sheet.path}. Mend their scans, "
            "or list the other classes with --order."
        )
    refuse_many_categories(table, covariates, sheet.path)
    refuse_leaks(table, [*features, *covariates], stages, label)
    marker = sheet.find("simulated")
    cohort = Cohort(
        table=table,
        sheet=sheet,
        labels=labels,
        classes=classes,
        stages=stages,
        blocks=blocks,
        covariates=covariates,
        site=site,
        label=label,
        excluded=excluded,
        unlisted=unlisted,
        absent=list(scans.absent),
        simulated=bool(marker and sheet.text(marker).str.fullmatch(r"(?i)true|yes|1(\.0*)?").any()),
    )
    _log_counts(cohort)
    return cohort


def _resolve(sheet: Table, name: str) -> str:
    """A covariate's or site's real name: a column of the sheet, or else a descriptor of the scans."""
    if not sheet.find(name) and name.casefold() in ("icv", "freesurfer_version"):
        return name.casefold()
    return sheet.column(name)


def _refuse(
    excluded: list[Exclusion], usable: int, unlisted: list[str], sheet: Table, skip_invalid: bool
) -> None:
    try:
        refuse_unusable(excluded, usable=usable, where=str(sheet.path), skip_invalid=skip_invalid)
    except InputError as error:
        if not unlisted or all(one.reason != NO_SCAN for one in excluded):
            raise
        raise InputError(
            f"{error}\nThey may be spelled otherwise. These scans have no label: {listing(unlisted)}."
        ) from None


def _log_counts(cohort: Cohort) -> None:
    counts = Counter(cohort.labels.tolist())
    logger.info("Classes: %s.", " < ".join(f"{name} ({counts.pop(name):,})" for name in cohort.classes))
    if counts:
        others = listing((f"{name} ({count:,})" for name, count in sorted(counts.items())), limits.CLASSES)
        logger.info("Scored but not trained on: %s.", others)
    for name in counts:
        if not name.startswith("MCI-c") and (nearest := hint(name, cohort.classes)):
            logger.warning("The label %r is not a class, so it is not trained on.%s", name, nearest)
    if cohort.unlisted:
        logger.info(
            "Left out, with a scan but no label: %s (%s).",
            f"{len(cohort.unlisted):,}",
            listing(cohort.unlisted, 4),
        )
    if cohort.excluded:
        logger.warning("Left out as unusable: %s.", f"{len(cohort.excluded):,}")
