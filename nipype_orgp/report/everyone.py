"""The table of everyone, packed by column for templates/everyone.js, which draws one page of it at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..cohort import Cohort
from .formatting import Result
from .sample import ADAPTED_ON, Tally


def held_out_rows(metrics: Result, predictions: pd.DataFrame) -> pd.DataFrame:
    """A row per person, by ID: the first repeat of the main design, or of the training cohort's folds."""
    designs = predictions["design"].isin([metrics["design"], "cross_validation"])
    return predictions[designs & (predictions["repeat"] == 1)].set_index("participant_id")


def everyone(
    cohort: Cohort,
    metrics: Result,
    predictions: pd.DataFrame,
    left_out: Sequence[Tally],
    flags: Sequence[Tally],
    pages: Mapping[str, str],
) -> dict[str, Any]:
    """Return the table's data. `pages` has the file names of the people who have one."""
    ids = cohort.table["participant_id"]
    table = held_out_rows(metrics, predictions).reindex(ids)
    table["label"] = cohort.labels
    table["flags"] = table["flags"].fillna(cohort.note("flags").set_axis(ids)).str.replace(";", ", ")
    table["design"] = table["design"].map({"independent": "test", "cross_validation": "training"})
    reasons: dict[str, list[str]] = {}
    for tally in left_out:
        for name, reason in tally.reasons.items():
            reasons.setdefault(name, []).append(reason)
    for name in table.index[table["orchid"].isna()]:
        adapted = metrics["sites"]["adapted"] and metrics["design"] != "independent"
        reasons.setdefault(
            name, [ADAPTED_ON if adapted else "not tested: trained on, or used to adapt a site"]
        )
    table = table.reindex(sorted({*table.index, *reasons}))
    table["reason"] = pd.Series({name: "; ".join(texts) for name, texts in reasons.items()}, dtype=object)

    titles = {"label": "Group", "design": "Cohort", "predicted": "Predicted class", "flags": "Flags"}
    columns: list[dict[str, Any]] = []
    for key, title in (titles | {"reason": "Left out because"}).items():
        values = table[key].fillna("")
        order = metrics["classes"] if key in ("label", "predicted") else []
        levels = list(dict.fromkeys(["", *order, *sorted(set(values))]))
        if values.ne("").any() and (key != "design" or metrics["design"] == "independent"):
            columns.append({"title": title, "levels": levels, "values": pd.Index(levels).get_indexer(values)})
        if key == "design":
            scores = table["orchid"].round(3).astype(object).where(table["orchid"].notna(), None)
            columns.append({"title": "Held-out score", "levels": None, "values": scores})
    return {
        "ids": table.index.tolist(),
        "columns": [one | {"values": one["values"].tolist()} for one in columns],
        # A page is named after its ID unless it is listed here; "" is none.
        "pages": {name: file for name in table.index if (file := pages.get(name, "")) != f"{name}.html"}
        if pages
        else None,
        "lists": [table.index.get_indexer(pd.Index(one.reasons)).tolist() for one in (*left_out, *flags)],
    }
