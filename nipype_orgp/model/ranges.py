"""The training range of each column that no atlas has limits for, and what it says of new values."""

from typing import NamedTuple

import numpy as np

from ..gp import Array
from ..limits import FEWEST_PEOPLE

#: A value is in another unit if it is this many times beyond the range, or more for a wide range.
_ONE_VALUE = 10
#: So is a batch whose median is this many times off: for positive measures, and for any.
_POSITIVE_BATCH, _ANY_BATCH = 5, 50
_BATCH = 5
#: How many SDs beyond the training range a covariate may lie before classes are withheld.
_MARGIN = 1.5


class Range(NamedTuple):
    #: The means of the FEWEST_PEOPLE lowest and highest values, so that neither is one person's.
    low: float
    high: float
    sd: float
    #: The mean absolute value.
    size: float

    @classmethod
    def of(cls, values: Array) -> "Range":
        rising = np.sort(values[~np.isnan(values)])
        ends = rising[:FEWEST_PEOPLE].mean(), rising[-FEWEST_PEOPLE:].mean()
        return cls(*map(float, (*ends, rising.std(), np.abs(rising).mean())))

    def far_outside(self, values: Array) -> np.ndarray:
        return (values < self.low - _MARGIN * self.sd) | (values > self.high + _MARGIN * self.sd)

    def in_other_unit(self, values: Array, *, is_covariate: bool) -> np.ndarray:
        """Mark the values that are too small or too large to be in the training set's unit.

        A covariate can truly be many times smaller, as a child's age is.
        """
        smaller = _ANY_BATCH if is_covariate else 0
        wrong = np.zeros(len(values), dtype=bool)
        if self.low > 0:
            factor = max(_ONE_VALUE, self.high / self.low)
            wrong |= (values > factor * self.high) | (
                (values > 0) & (values < self.low / max(factor, smaller))
            )
            median = np.median(values) if len(values) >= _BATCH else self.size
            wrong |= median > max(2 * self.high, _POSITIVE_BATCH * self.size)
            wrong |= 0 < median < min(self.low / 2, self.size / max(_POSITIVE_BATCH, smaller))
        elif np.count_nonzero(values) >= _BATCH and self.size:
            wrong |= not 1 / _ANY_BATCH < np.median(np.abs(values[values != 0])) / self.size < self._most
        return wrong

    @property
    def _most(self) -> float:
        return max(_ANY_BATCH, _POSITIVE_BATCH * max(self.high, -self.low) / self.size)
