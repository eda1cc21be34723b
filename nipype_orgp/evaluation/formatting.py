"""Rounding that keeps a number on its own side of the value that readers compare it with."""

_MAX_DECIMALS = 6
#: The value of a metric that means no effect, where an interval is read against one.
_NULL_VALUES = {"auc": 0.5, "c_index": 0.5, "rho": 0.0, "hazard_ratio": 1.0}


def limit_decimals(limit: float, decimals: int, metric: str, difference: bool) -> int:
    """Return the decimals for one limit of an interval: more than usual if it would round to no effect.

    >>> [limit_decimals(limit, 2, "auc", difference=True) for limit in (-0.002, 0.17)]
    [3, 2]
    """
    null = 0.0 if difference else _NULL_VALUES.get(metric)
    return next((n for n in range(decimals, _MAX_DECIMALS + 1) if round(limit, n) != null), decimals)


def p_value(p: float | None) -> str:
    """'p = 0.012', never rounded to 0 or onto 0.05."""
    if p is None:
        return "p n/a"
    if p < 1e-4:
        return "p < 0.0001"
    text = f"{p:#.2g}"
    return f"p = {p:.3g}" if float(text) == 0.05 != p else f"p = {text}"
