"""`Scans`, the type that training and prediction share, and reading it from folders and tables."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import features as extraction, limits
from ..atlases import ICV, Feature, load_atlas
from ..errors import Exclusion, refuse_unusable
from ..features import FeatureValues
from ..freesurfer import session_key
from ..options import Selection
from ..readers import (
    DESCRIPTORS,
    KEYS,
    FeatureFrame,
    Measurements,
    Request,
    Source,
    read_frame,
    read_sources,
    with_ids,
)
from .scales import scale_of
from .values import column_or_blank

logger = logging.getLogger(__name__)

Sources = Source | Iterable[Source]
Rows = NDArray[np.intp]

#: The block of the features that are columns of the participants' sheet.
PREDICTORS = "predictors"


class Variable(NamedTuple):
    """A column that is joined to the scans. Until it has been read, `levels` and `missing` are both None."""

    #: Its column of `Scans.table`: "age", or for a feature "BLOCK:COLUMN".
    name: str
    role: Literal["covariate", "site", "feature"]
    #: A category's values.
    levels: tuple[str, ...] | None = None
    #: A number's codes for "missing", such as -4 and 999.
    missing: tuple[float, ...] | None = None

    @property
    def block(self) -> str:
        """The block of a feature, or "" for a covariate or a site."""
        return self.name.partition(":")[0] if self.role == "feature" else ""

    @property
    def column(self) -> str:
        """The variable's heading in the user's table."""
        return self.name.partition(":")[2] if self.role == "feature" else self.name

    @property
    def is_extra(self) -> bool:
        """Whether the variable is a feature from an extra table."""
        return self.block not in ("", PREDICTORS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scans:
    """Scans with their checked features, provenance and flags, and the variables that are joined to them."""

    #: A row per scan: participant_id, session_id if any, its features and descriptors, and the variables.
    table: pd.DataFrame
    #: The features. Those that are measured in the scan come first.
    feature_types: tuple[Feature, ...]
    #: How volumes are corrected for head size, as in `--head-size`.
    head_size: str
    #: The sources, as a message names them.
    where: str
    #: The scans that cannot be used, which have no row in `table`.
    excluded: list[Exclusion]
    #: The features that `--features available` did not find.
    absent: list[str] = field(default_factory=list)
    variables: tuple[Variable, ...] = ()
    #: Whether the stats files or the sheet say that anyone is simulated.
    simulated: bool = False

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

    def text_column(self, column: str) -> pd.Series:
        """Return a column of the table as text, with "" where the column or a value is absent."""
        return column_or_blank(self.table, column)

    def take(self, rows: np.ndarray) -> Self:
        """Return the scans at these positions, or under this mask."""
        return replace(self, table=self.table.iloc[np.asarray(rows)].reset_index(drop=True))

    def without(self, reasons: Mapping[int, str]) -> Self:
        """Return the scans with those at these positions excluded, each for its reason."""
        if not reasons:
            return self
        people = self.text_column("participant_id").tolist()
        sessions = self.text_column("session_id").tolist()
        more = [Exclusion(people[row], reasons[row], sessions[row]) for row in sorted(reasons)]
        kept = self.take(~np.isin(np.arange(len(self)), list(reasons)))
        return replace(kept, excluded=[*self.excluded, *more])

    def log_excluded(self) -> None:
        """Log each exclusion, for a caller that writes no file of them."""
        for one in self.excluded:
            logger.warning("%s is left out: %s", one.name, one.reason)

    def refuse_unusable(self, *, skip_invalid: bool) -> None:
        """Raise an error that lists the exclusions, unless they may be skipped and a scan is left."""
        refuse_unusable(self.excluded, usable=len(self), where=self.where, skip_invalid=skip_invalid)


def names_by_block(features: Iterable[Feature]) -> dict[str, list[str]]:
    """Group the features' names by their block."""
    blocks: dict[str, list[str]] = {}
    for feature in features:
        blocks.setdefault(feature.block, []).append(feature.name)
    return blocks


def names_in_role(variables: Iterable[Variable], role: str) -> tuple[str, ...]:
    """Return the names of the variables that have this role."""
    return tuple(one.name for one in variables if one.role == role)


def as_list(sources: Sources) -> list[Source]:
    """Return one source, or several, as a list."""
    if isinstance(sources, str | os.PathLike | pd.DataFrame | np.ndarray):
        return [sources]
    return list(sources)


def read_features(*sources: Source, **options: Any) -> pd.DataFrame:
    """Read FreeSurfer's results as a table of features.

    Parameters
    ----------
    *sources : path or DataFrame
        SUBJECTS_DIRs, subjects' folders or tables, which are merged by subject.
    **options
        `features`, `atlas`, `hemispheres`, `head_size`, `ignore` and `skip_invalid`, as for `orgp features`.
        `features` may also list single features by name.

    Returns
    -------
    DataFrame
        The features alone, indexed by participant_id and, if there are sessions, session_id. Of a
        longitudinal scan and its cross-sectional twin, it has the twin.

    Raises
    ------
    InputError
        If a scan cannot be used. With `skip_invalid` that is a logged warning.

    Examples
    --------
    >>> read_features("subjects", features="thickness,area", hemispheres="separate")  # doctest: +SKIP
    """
    selection = Selection(**options)
    scans = read_scans(sources, selection)
    scans.refuse_unusable(skip_invalid=selection.skip_invalid)
    scans.log_excluded()
    return FeatureFrame.of(scans.table, scans.features)


def read_scans(sources: Sources, selection: Selection | None = None) -> Scans:
    """Read folders and tables, merged by scan. A bad scan is excluded; only a bad source is an error."""
    selection = selection or Selection()
    parts = read_sources(as_list(sources), extraction.request_for(selection))
    values = extraction.merge(parts)
    features, absent = extraction.choose_features(values, parts, selection)
    scans = _check_scans(values, features, selection.head_size, _sorted_rows(values.measured))
    return replace(scans, absent=absent)


def read_for_model(
    sources: Sources, features: Sequence[Feature], head_size: str, variables: Sequence[Variable] = ()
) -> Scans:
    """Read the features that a model was trained on.

    A lone DataFrame keeps the order of its rows, and those of its columns that are `variables`.
    """
    request = Request(
        measures=tuple(dict.fromkeys(one.measure for one in features if one.atlas)),
        atlas=extraction.cortical_atlas_of(features),
        others=tuple(one.name for one in features if not one.atlas),
    )
    if isinstance(sources, pd.DataFrame):
        values = FeatureValues(read_frame(sources, request))
        order = list(range(len(values.icv)))
        own_columns = _variables_in_frame(sources, values.measured, variables)
    else:
        values = extraction.merge(read_sources(as_list(sources), request))
        order, own_columns = _sorted_rows(values.measured), None
    extraction.check_atlas(values, features, "Use a model trained on the same atlas, or on volumes.")
    extraction.require_features(values, features, "The model needs every feature that it was trained on.")
    scans = _check_scans(values, features, head_size, order, own_columns)
    extraction.require_icv(scans.feature_types, head_size, scans.where)
    return scans


def _variables_in_frame(
    frame: pd.DataFrame, measured: Measurements, variables: Sequence[Variable]
) -> pd.DataFrame | None:
    """Return the frame's columns that are `variables`, for those of its rows that the reader kept."""
    wanted = {name.casefold() for one in variables for name in (one.name, one.column)}.difference(DESCRIPTORS)
    if not wanted or measured.row_numbers is None:
        return None
    frame = with_ids(frame)
    columns = [name for name in frame if name.casefold() in wanted]
    return frame[columns].iloc[measured.row_numbers - 1] if columns else None


def _sorted_rows(measured: Measurements) -> list[int]:
    """Return the scans' positions, sorted by person, then by the session's time, then by stream."""
    people, sessions, streams = (measured.scans[key].tolist() for key in KEYS)
    time = {session: session_key(session) for session in set(sessions)}
    return sorted(
        range(len(people)), key=lambda row: (people[row], time[sessions[row]], sessions[row], streams[row])
    )


def _check_scans(
    values: FeatureValues,
    features: Sequence[Feature],
    head_size: str,
    order: list[int],
    own_columns: pd.DataFrame | None = None,
) -> Scans:
    """Flag the odd scans and exclude the faulty ones. The rest are returned in `order`."""
    described, where = values.measured.scans, values.measured.where
    limits.check_limit(len(described), limits.SUBJECTS, "scans", where, "Read them in parts.")
    features = extraction.choose_units(values, features, head_size)
    flags, faults = extraction.check_values(values, features, head_size)
    for feature in features:
        if not feature.atlas and (scale := scale_of(feature.name)):
            for row in np.flatnonzero(scale.rules_out(values[feature])).tolist():
                faults.setdefault(
                    row, f"its {feature.name} cannot be {values[feature][row]:g}. {scale.advice}"
                )

    faulty, excluded = [row for row in order if row in faults], []
    for row, (person, session, stream) in zip(faulty, described[KEYS].to_numpy()[faulty], strict=True):
        reason = f"longitudinal run: {faults[row]}" if stream == "long" else faults[row]
        excluded.append(Exclusion(person, reason, session))

    rows = np.array([row for row in order if row not in faults], dtype=np.intp)
    described = described.assign(flags=flags).iloc[rows].reset_index(drop=True).astype(object)
    keys = ["participant_id", "session_id"] if any(described["session_id"]) else ["participant_id"]
    columns = dict(described[keys].items())
    columns |= {feature.name: values[feature][rows] for feature in features}
    columns[ICV.name] = values.icv[rows]
    columns |= _descriptors(described, features)
    if own_columns is not None:
        columns |= dict(own_columns.iloc[rows].reset_index(drop=True).items())
    return Scans(
        table=pd.DataFrame(columns),
        feature_types=tuple(features),
        head_size=head_size,
        where=where,
        excluded=excluded,
        simulated=values.measured.simulated,
    )


def _descriptors(described: pd.DataFrame, features: list[Feature]) -> dict[str, pd.Series]:
    """Return the scans' descriptors of text, less the optional ones that everyone has the default of."""
    atlas = extraction.cortical_atlas_of(features) or "dk"
    # The blocks need stating only where the columns alone would be read back as one block.
    is_by_family = extraction.in_blocks(features, by_family=False) != features
    described = described.assign(
        atlas="" if atlas == "dk" else load_atlas(atlas).title,
        blocks=extraction.BY_FAMILY if is_by_family else "",
    )
    shown = {}
    for name, cells in described.filter(DESCRIPTORS).astype(object).items():
        default = "cross" if name == "stream" else ""
        if name in ("freesurfer_version", "flags") or (cells != default).any():
            shown[name] = cells
    return shown
