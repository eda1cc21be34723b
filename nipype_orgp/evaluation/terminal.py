"""The results of an evaluation as plain-text tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Json = Mapping[str, Any]


def summary(metrics: Json) -> str:
    """Return the results tables for the contents of a metrics.json."""
    blocks = ["These data are simulated."] if metrics["simulated"] else []
    blocks += ["\n".join(_design(result)) for result in metrics["designs"].values()]
    if metrics["baselines"]:
        blocks.append("\n".join(_baselines(metrics)))
    return "\n\n".join([*blocks, "Brackets hold 95% intervals."])


def _design(result: Json) -> Iterator[str]:
    yield f"{result['title']} ({result['n']:,} people)"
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
    if len(result["counts"]) > 2:
        every = f"all {len(result['counts'])} classes"
        rows.append(
            [every, str(result["n"]), "", "", _with_interval(result["ordinal"], "balanced_accuracy"), ""]
        )
    yield from _aligned(rows)
    yield f"  Mean absolute class error: {_with_interval(result['ordinal'], 'mae')}"
    if clinical := result["clinical"]:
        yield f"  Spearman's rho with {clinical['column']}: {_with_interval(clinical, 'rho')}"
    for label, group in result["groups"].items():
        if test := group["tests"].get(group["reference"]):
            pair = f"{label} (n = {group['n']}) v {group['reference']}"
            yield f"  {pair}: Kolmogorov-Smirnov D = {test['ks']:.2f}, p = {test['p']:.2g}"
    if test := result["permutation"]:
        yield f"  Permutation test: p = {test['p']:.2g} ({test['n']:,} permutations)"


def _baselines(metrics: Json) -> Iterator[str]:
    yield f"Ordinal GP minus each baseline ({metrics['title']})"
    shown = {metrics["contrasts"][name]["title"]: name for name in ("all", "boundary")}
    for title, name in shown.items():
        rows = [[title, "balanced accuracy", "AUC"]]
        for baseline in metrics["baselines"].values():
            difference = baseline["difference"]["contrasts"][name]
            rows.append(
                [
                    f"  {baseline['title']}",
                    _with_interval(difference, "balanced_accuracy", "+"),
                    _with_interval(difference, "auc", "+"),
                ]
            )
        yield from _aligned(rows)


def _number(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}z.2f}"


def _with_interval(section: Json, name: str, sign: str = "") -> str:
    text = _number(section[name], sign)
    if ends := section[f"{name}_ci"]:
        text += f" [{_number(ends[0], sign)}, {_number(ends[1], sign)}]"
    return text


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        yield "  ".join(["", name.ljust(widths[0]), *padded]).rstrip()
