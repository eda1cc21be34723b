"""A numeric axis for the charts that are drawn in HTML, where a position is a percentage."""

import math
from dataclasses import dataclass

from .formatting import number


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, *values: float, least: float = 1.0) -> "Axis":
        """Hold all the values with a margin, and span at least `least`."""
        middle = (min(values) + max(values)) / 2
        half = 0.55 * max(max(values) - min(values), least)
        return cls(middle - half, middle + half)

    def at(self, value: float) -> float:
        return round(100 * float(value - self.low) / (self.high - self.low), 2)

    def band(self, start: float, end: float) -> str:
        """The CSS that stretches an element from one value to another."""
        return f"left:{self.at(start)}%;width:{self.at(end) - self.at(start):.2f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The position and text of at most seven round values."""
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        digits = max(0, -math.floor(math.log10(step)))
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.at(step * k), number(step * k, digits)) for k in steps]
