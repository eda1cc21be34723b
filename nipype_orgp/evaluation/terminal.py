"""The results of an evaluation as plain-text tables."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from ..errors import listing
from .formatting import limit_decimals, p_value

Json = Mapping[str, Any]
_BRACKETS = "Brackets hold 95% intervals."


def summary(metrics: Json) -> str:
    """Return the results tables for the contents of a metrics.json."""
    blocks = ["These data are simulated."] if metrics["simulated"] else []
    blocks += ["\n".join(_design(result)) for result in metrics["designs"].values()]
    sections = {
        "baselines": lambda: _differences("Ordinal GP minus each baseline", metrics["baselines"], metrics),
        "added_value": lambda: _differences("All blocks minus fewer", metrics["added_value"], metrics),
        "subgroups": lambda: _subgroups(metrics),
        "conversion": lambda: _conversion(metrics["conversion"]),
        "trajectories": lambda: _trajectories(metrics["trajectories"]),
        "regions": lambda: _regions(metrics["regions"]["features"]),
    }
    blocks += ["\n".join(lines()) for key, lines in sections.items() if metrics.get(key)]
    return "\n\n".join([*blocks, _BRACKETS])


def comparison_summary(comparison: Json) -> str:
    """Return the table for what `compare_evaluations` returns."""
    shown: dict[str, tuple[str, ...]] = {
        f"{title}: {name}": ("contrasts", contrast, key)
        for contrast, title in comparison["titles"].items()
        for key, name in (("balanced_accuracy", "balanced accuracy"), ("auc", "AUC"))
    }
    if len(comparison["classes"]) > 2:
        shown["all classes: balanced accuracy"] = ("ordinal", "balanced_accuracy")
    shown["balanced log loss (lower is better)"] = ("ordinal", "balanced_log_loss")
    if "conversion" in comparison["difference"]:
        shown["time to conversion: concordance"] = ("conversion", "c_index")
    rows = [["", "A", "B", "A minus B"]]
    for title, (*path, key) in shown.items():
        a, b, difference = (
            reduce(getitem, path, comparison[side]) for side in ("first", "second", "difference")
        )
        rows.append(
            [title, _number(a[key]), _number(b[key]), _with_interval(difference, key, difference=True)]
        )
    lines = ["These data are simulated."] * comparison["simulated"]
    lines += [f"{letter}: {name}" for letter, name in zip("AB", comparison["names"], strict=True)]
    lines.append(f"Paired over {comparison['n']:,} people")
    if left_out := comparison["left_out"]:
        lines[-1] += f", without {len(left_out):,} who are in only one: {listing(left_out, 4)}"
    return "\n".join([*lines, *_aligned(rows), "", _BRACKETS])


def _design(result: Json) -> Iterator[str]:
    yield f"{result['title']} ({result['n']:,} {'person' if result['n'] == 1 else 'people'})"
    rows = [["", "n", "sens.", "spec.", "balanced accuracy", "AUC"]]
    for title, one in {one["title"]: one for one in result["contrasts"].values()}.items():
        rates = [_number(one["sensitivity"]), _number(one["specificity"])]
        rows.append(
            [
                title,
                str(one["n"]),
                *rates,
                _with_interval(one, "balanced_accuracy"),
                _with_interval(one, "auc"),
            ]
        )
    classes, tested = len(result["counts"]), sum(count > 0 for count in result["counts"].values())
    every = f"all {classes} classes" if tested == classes else f"{tested} of {classes} classes"
    if classes > 2:
        rows.append(
            [every, str(result["n"]), "", "", _with_interval(result["ordinal"], "balanced_accuracy"), ""]
        )
    yield from _aligned(rows)
    yield f"  Mean absolute class error: {_with_interval(result['ordinal'], 'mae')}"
    if clinical := result["clinical"]:
        rho = _with_interval(clinical, "rho")
        yield f"  Spearman's rho with {clinical['column']}: {rho} (n = {clinical['n']:,})"
    for label, group in result["groups"].items():
        if test := group["tests"].get(group["reference"]):
            pair = f"{label} (n = {group['n']}) v {group['reference']}"
            yield f"  {pair}: Kolmogorov-Smirnov D = {test['ks']:.2f}, {p_value(test['p'])}"
    if test := result["permutation"]:
        how = f"{test['n']:,} permutations" + (f" within {test['within']}" if test["within"] else "")
        yield f"  Permutation test: {p_value(test['p'])} (balanced accuracy of {every}; {how})"


def _differences(heading: str, others: Json, metrics: Json) -> Iterator[str]:
    yield f"{heading} ({metrics['title']})"
    shown = {metrics["contrasts"][name]["title"]: name for name in ("all", "boundary")}
    for title, name in shown.items():
        rows = [[title, "balanced accuracy", "AUC"]]
        for baseline in others.values():
            section = baseline["difference"]["contrasts"][name]
            cells = [_with_interval(section, key, difference=True) for key in ("balanced_accuracy", "auc")]
            rows.append([f"  {baseline['title']}", *cells])
        yield from _aligned(rows)


def _subgroups(metrics: Json) -> Iterator[str]:
    yield f"Subgroups ({metrics['contrasts']['all']['title']})"
    rows = [["", "n", "balanced accuracy", "AUC", "calibration bias"]]
    for column, levels in metrics["subgroups"].items():
        for level, one in levels.items():
            cells = [_with_interval(one["contrasts"]["all"], key) for key in ("balanced_accuracy", "auc")]
            bias = _with_interval(one["calibration"], "bias", difference=True)
            rows.append([f"{column}: {level}" + " *" * one["small"], str(one["n"]), *cells, bias])
    yield from _aligned(rows)
    if any(one["small"] for levels in metrics["subgroups"].values() for one in levels.values()):
        yield "  * Small: some class has fewer than 10 people."


def _conversion(result: Json) -> Iterator[str]:
    yield f"Time to conversion ({result['n']:,} at risk, {result['events']:,} converted; death is censoring)"
    if result["unknown"]:
        yield f"  {result['unknown']:,} more with MCI have no months_followed."
    if result["withheld"]:
        yield f"  Withheld. {result['withheld']}"
        return
    yield f"  Concordance: {_with_interval(result, 'c_index')}"
    for one in result["added_value"].values():
        gain = _with_interval(one["difference"], "c_index", difference=True)
        yield f"    all blocks v {one['title']}: {gain}"
    yield f"  Hazard ratio per SD of the score: {_with_interval(result, 'hazard_ratio')}"
    rows = [["months", "converted", "AUC", "observed risk", "mean predicted risk"]]
    for one in result["horizons"]:
        predicted = _number((one["calibration"] or {}).get("predicted"))
        cells = [_with_interval(one, key) for key in ("auc", "observed")]
        rows.append([f"{one['months']:g}", str(one["events"]), *cells, predicted])
    yield from _aligned(rows)
    for one in result["horizons"]:
        if why := one["withheld"] or one["risk_withheld"]:
            yield f"  n/a: {why}"


def _trajectories(result: Json) -> Iterator[str]:
    yield f"Repeated scans ({result['scans']:,} of {result['n']:,} people)"
    rows = [["", "n", "first score", "slope per year"]]
    for label, one in result["groups"].items():
        rows.append(
            [label, str(one["n"]), _number(one["start"]), _with_interval(one, "slope", difference=True)]
        )
    yield from _aligned(rows)
    if result["left_out"]:
        yield f"  {result['left_out']:,} more lack a time or a covariate, or are from another scanner."


def _regions(features: Json) -> Iterator[str]:
    related = [name for name, one in features.items() if one["pattern_p"] < 0.05]
    related.sort(key=lambda name: -abs(features[name]["pattern"]))
    yield f"Features related to the class (family-wise p < 0.05): {len(related):,} of {len(features):,}"
    if related:
        yield f"  {listing(related, 3)}"


def _number(value: float | None, signed: bool = False, decimals: int = 2) -> str:
    return "n/a" if value is None else f"{value:{'+' * signed}z.{decimals}f}"


def _with_interval(section: Json, name: str, difference: bool = False) -> str:
    text = _number(section[name], difference)
    if limits := section[f"{name}_ci"]:
        low, high = (_number(one, difference, limit_decimals(one, 2, name, difference)) for one in limits)
        text += f" [{low}, {high}]"
    return text


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        yield "  ".join(["", name.ljust(widths[0]), *padded]).rstrip()
