"""`--by`: the same held-out predictions, measured within each subgroup."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cohort import Cohort, categories, measurements
from ..cohort.values import covariate_categories
from ..errors import InputError
from ..freesurfer import session_key
from ..limits import check_limit
from ..options import Evaluation
from ..readers import DESCRIPTORS
from ..tables import as_table, name_key
from .describe import Json
from .heldout import Scores
from .metrics import Array
from .result import TINY_CLASS, GroundTruth, compute_metrics

MISSING = "missing"
_MAX_SUBGROUPS = 200
#: A column of numbers with more values than this is a measure, and is cut into thirds.
_MAX_CODES = 10
_PLACES = ("site", "cent", "scanner")


def subgroups_of(cohort: Cohort, evaluation: Evaluation) -> dict[str, pd.Categorical]:
    """Return each person's subgroup under each column of `--by`, and for each block that some lack."""
    found = {name: _subgroups(cohort, name, evaluation) for name in evaluation.by}
    for block, names in cohort.blocks.items():
        if names[0] in cohort.table and (lacks := cohort.table[names[0]].isna()).any():
            found[f"has {block}"] = pd.Categorical.from_codes(lacks.astype(int), ["yes", "no"])
    return found


def subgroup_metrics(
    by: Mapping[str, pd.Categorical],
    truth: GroundTruth,
    scores: Scores,
    refits: Sequence[Scores],
    groups: Array | None,
    seed: int,
) -> Json:
    """Return the `subgroups` section. A subgroup with nobody of the trained classes held out is not in it."""
    return {
        column: {
            name: metrics_of(members, truth, scores, refits, groups, seed)
            for name in values.categories
            if (members := np.asarray(values == name))[scores.people].any()
        }
        for column, values in by.items()
    }


def metrics_of(
    members: Array,
    truth: GroundTruth,
    scores: Scores,
    refits: Sequence[Scores],
    groups: Array | None,
    seed: int,
) -> Json:
    """Return the ordinal GP's metrics among the people of the cohort that this mask marks."""
    own, *reruns = (one.of(members) for one in (scores, *refits))
    found = compute_metrics(replace(truth, clinical=None), own, reruns, groups, np.random.default_rng(seed))
    return {
        "small": min(found["counts"].values()) < TINY_CLASS,
        **{key: found[key] for key in ("n", "counts", "ordinal", "contrasts", "calibration")},
    }


def _subgroups(cohort: Cohort, name: str, evaluation: Evaluation) -> pd.Categorical:
    table = cohort.sheet
    if not table.find(name) and name.casefold() in set(DESCRIPTORS).intersection(cohort.table):
        table = as_table(cohort.table[["participant_id", name.casefold()]], cohort.where)
    column = table.column(name)
    if table is cohort.sheet and column in (cohort.label, table.id_column):
        raise InputError(
            f"--by: {column!r} is the label or the ID of {table.path}, so no subgroup would have two classes "
            "to tell apart. Name a column such as sex or site."
        )
    is_place = column in (cohort.site, evaluation.group and table.find(evaluation.group))
    is_place |= any(word in name_key(column) for word in _PLACES)
    if (
        table.is_numeric(column)
        and not is_place
        and (values := measurements(table, column)).nunique() > _MAX_CODES
    ):
        return _thirds(values)
    text = categories(table, column)
    if set(sexes := covariate_categories(table, column)) <= {"F", "M", ""}:
        text = sexes
    names = sorted(set(text) - {"", MISSING}, key=session_key)
    check_limit(len(names), _MAX_SUBGROUPS, "values", f"--by: {column!r} of {table.path}", "Merge some.")
    return pd.Categorical(text.replace("", MISSING), [*names, MISSING])


def _thirds(values: pd.Series) -> pd.Categorical:
    number = pd.qcut(values, 3, labels=False, duplicates="drop")
    ends = values.groupby(number).agg(["min", "max"])
    names = {k: f"{low:g} to {high:g}" for k, (low, high) in ends.iterrows()}
    return pd.Categorical(number.map(names).astype(object).fillna(MISSING), [*names.values(), MISSING])
