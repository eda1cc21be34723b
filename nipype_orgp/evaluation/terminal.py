"""The results of an evaluation as plain-text tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .formatting import limit_decimals, p_value

Json = Mapping[str, Any]


def summary(metrics: Json) -> str:
    """Return the results tables for the contents of a metrics.json."""
    blocks = ["These data are simulated."] if metrics["simulated"] else []
    blocks += ["\n".join(_design(result)) for result in metrics["designs"].values()]
    if metrics["baselines"]:
        blocks.append("\n".join(_baselines(metrics)))
    return "\n\n".join([*blocks, "Brackets hold 95% intervals."])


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


def _baselines(metrics: Json) -> Iterator[str]:
    yield f"Ordinal GP minus each baseline ({metrics['title']})"
    shown = {metrics["contrasts"][name]["title"]: name for name in ("all", "boundary")}
    for title, name in shown.items():
        rows = [[title, "balanced accuracy", "AUC"]]
        for baseline in metrics["baselines"].values():
            section = baseline["difference"]["contrasts"][name]
            cells = [_with_interval(section, key, difference=True) for key in ("balanced_accuracy", "auc")]
            rows.append([f"  {baseline['title']}", *cells])
        yield from _aligned(rows)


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
