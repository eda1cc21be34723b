"""The metrics as summary.html may show them: with nothing that is about one participant, or a very few."""

import re
from typing import Any

from ..limits import FEWEST_PEOPLE
from .formatting import Result


def _large(groups: Result) -> dict[str, Any]:
    return {name: one for name, one in groups.items() if one["n"] >= FEWEST_PEOPLE}


def has_tiny_class(result: Result) -> bool:
    """Whether a class's row of the confusion matrix would give its few people's results away."""
    return any(0 < n < FEWEST_PEOPLE for n in result["counts"].values())


def _design(result: Result) -> dict[str, Any]:
    scores = _large(result["scores"])
    groups = {
        name: one | {"tests": {other: test for other, test in one["tests"].items() if other in scores}}
        for name, one in _large(result["groups"]).items()
    }
    subgroups = {column: kept for column, levels in result["subgroups"].items() if (kept := _large(levels))}
    bins = [one for one in result["calibration"]["bins"] if one["n"] >= FEWEST_PEOPLE]
    repeated, conversion, sites = result["trajectories"], result["conversion"], result["sites"]
    apart = all(sites[key] is None or sites[key]["n"] >= FEWEST_PEOPLE for key in sites if "only" in key)
    followed = conversion and conversion["n"] >= 3 * FEWEST_PEOPLE  # each third is a group
    return {
        **result,
        "scores": scores,
        "groups": groups,
        "subgroups": subgroups,
        "calibration": result["calibration"] | {"bins": bins},
        "sites": sites if apart else sites | {"unadapted_only": None},
        "conversion": conversion if followed else None,
        "trajectories": repeated | {"groups": kept}
        if repeated and (kept := _large(repeated["groups"]))
        else None,
    }


def without_individuals(metrics: Result) -> dict[str, Any]:
    """Drop the results of groups of fewer than FEWEST_PEOPLE, and the errors that notes quote."""
    designs = {name: _design(one) for name, one in metrics["designs"].items()}
    notes = [re.sub(r"(?s)(?<=: not run\.).*", "", note) for note in metrics["notes"]]
    return {**metrics, **designs[metrics["design"]], "designs": designs, "notes": notes}
