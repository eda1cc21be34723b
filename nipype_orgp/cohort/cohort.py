"""Scans with everything that is known about them: the one shape that training and prediction share."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..atlases import Feature
from ..errors import Exclusion, refuse_unusable
from ..tables import Table, as_table
from .values import match_class

logger = logging.getLogger(__name__)

#: The block of the sheet's own columns.
PREDICTORS = "predictors"
_NO_SHEET = as_table(pd.DataFrame(columns=["participant_id"]), "the sheet")


class Variable(NamedTuple):
    """A column that is joined to the scans. Until it has been read, `levels` and `missing` are both None."""

    #: Its column of `Cohort.table`: "age", or for a feature "BLOCK:COLUMN".
    name: str
    role: Literal["covariate", "site", "feature"]
    #: A category's values.
    levels: tuple[str, ...] | None = None
    #: A number's codes for "missing", such as -4 and 999.
    missing: tuple[float, ...] | None = None

    @property
    def block(self) -> str:
        return self.name.partition(":")[0] if self.role == "feature" else ""

    @property
    def column(self) -> str:
        """Its heading in the user's table."""
        return self.name.partition(":")[2] if self.role == "feature" else self.name


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort:
    """A row per scan. That of a study has one scan per labelled person, and the fields from `sheet` on."""

    #: participant_id, [session_id], the scan's features and descriptors, and then the variables.
    table: pd.DataFrame
    #: Those of the scan first.
    feature_types: tuple[Feature, ...]
    head_size: str
    #: The sources, for a message.
    where: str
    excluded: list[Exclusion]
    #: The features that `--features available` did not find.
    absent: list[str] = field(default_factory=list)
    variables: tuple[Variable, ...] = ()

    #: Each person's row of the participants' sheet.
    sheet: Table = _NO_SHEET
    label: str = ""
    labels: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, dtype=str))
    classes: tuple[str, ...] = ()
    #: The values of the label that each named class stands for.
    class_values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Index into `classes`, or -1 for someone who is scored but not trained on.
    stages: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    #: A number that rows share if they may be one person under several IDs. They are held out together.
    people: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    #: The sheet's people whom --where or --class leaves out, under the reason.
    left_out: Mapping[str, list[str]] = field(default_factory=dict)
    #: People with a scan whom the sheet does not list or label.
    unlisted: list[str] = field(default_factory=list)
    simulated: bool = False
    #: Every visit of those who were scanned more than once.
    repeated: "Cohort | None" = None

    @staticmethod
    def of(features: pd.DataFrame, sheet: pd.DataFrame, **options: Any) -> "Cohort":
        """Join two DataFrames as `load_cohort` joins files, with every numeric column as a feature."""
        from ..options import Study
        from .study_cohort import load_cohort

        options.setdefault("features", "all")
        return load_cohort(features, Study(participants=sheet, **options))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.feature_types]

    @property
    def blocks(self) -> dict[str, list[str]]:
        return names_by_block(self.feature_types)

    @property
    def covariates(self) -> tuple[str, ...]:
        return names_in_role(self.variables, "covariate")

    @property
    def site(self) -> str | None:
        return next(iter(names_in_role(self.variables, "site")), None)

    @property
    def repeats(self) -> int:
        """How many rows may be a further scan of someone in another row."""
        return len(self.people) - len(np.unique(self.people))

    def note(self, column: str) -> pd.Series:
        """Return a descriptor of the scans as text, with "" where it is not known."""
        return column_or_blank(self.table, column)

    def take(self, rows: ArrayLike) -> "Cohort":
        """Return the cohort of the scans at these positions, or under this mask."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        part = replace(self, table=self.table.iloc[rows].reset_index(drop=True))
        if not self.classes:
            return part
        picked = {name: getattr(self, name)[rows] for name in ("labels", "stages", "people")}
        return replace(part, sheet=self.sheet.take(rows), **picked)

    def stage_of(self, text: str) -> int:
        """Return the stage that a class's name, or one of the values that it stands for, spells."""
        names = {value: name for name, values in self.class_values.items() for value in values}
        names |= {name: name for name in self.classes}
        return self.classes.index(names[match_class(text, names)])

    def without(self, reasons: Mapping[int, str]) -> "Cohort":
        """Return the cohort with the scans at these positions excluded, each for its reason."""
        if not reasons:
            return self
        people, sessions = self.note("participant_id").tolist(), self.note("session_id").tolist()
        more = [Exclusion(people[row], reasons[row], sessions[row]) for row in sorted(reasons)]
        kept = self.take(~np.isin(np.arange(len(self)), list(reasons)))
        return replace(kept, excluded=[*self.excluded, *more])

    def note_excluded(self) -> None:
        """Log each exclusion, for a caller that writes no file of them."""
        for one in self.excluded:
            logger.warning("%s is left out: %s", one.name, one.reason)

    def refuse_unusable(self, *, skip_invalid: bool) -> None:
        refuse_unusable(self.excluded, usable=len(self), where=self.where, skip_invalid=skip_invalid)


def names_by_block(features: tuple[Feature, ...]) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {}
    for feature in features:
        blocks.setdefault(feature.block, []).append(feature.name)
    return blocks


def names_in_role(variables: tuple[Variable, ...], role: str) -> tuple[str, ...]:
    return tuple(one.name for one in variables if one.role == role)


def column_or_blank(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column that only some tables of scans have, as text, with "" where it or a value is absent."""
    return frame[column].fillna("").astype(str) if column in frame else pd.Series("", index=frame.index)
