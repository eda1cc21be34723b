"""One person's scans over time: which of them form the trajectory, and its yearly slope."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from ..freesurfer import session_key
from ..gp import Z_95
from ..model.slopes import fit_slopes
from .axis import Axis


class Visit(NamedTuple):
    """A scored scan; `row` is its position in the table."""

    row: int
    session: str
    years: float
    longitudinal: bool
    score: float
    sd: float
    predicted: str
    flags: list[str]

    @property
    def low(self) -> float:
        return self.score - Z_95 * self.sd

    @property
    def high(self) -> float:
        return self.score + Z_95 * self.sd


def _in_order(visits: Sequence[Visit]) -> list[Visit]:
    timed = all(isfinite(visit.years) for visit in visits)
    return sorted(visits, key=lambda visit: (visit.years if timed else 0, session_key(visit.session)))


def latest(visits: Sequence[Visit]) -> Visit:
    """The scan that a page describes: the last cross-sectional one, the kind that models are trained on."""
    return _in_order([visit for visit in visits if not visit.longitudinal] or visits)[-1]


@dataclass(frozen=True)
class Trajectory:
    """Two or more scans of one FreeSurfer stream. The streams differ by an offset, so they never mix."""

    visits: list[Visit]
    #: Each visit that is drawn, at its time in years, or at its rank if the times are unknown.
    points: list[tuple[float, Visit]]
    slope: float | None = None
    intercept: float = 0.0
    slope_interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, scans: Sequence[Visit]) -> "Trajectory | None":
        if len(scans) < 2:
            return None
        t, y, is_long = np.array([(one.years, one.score, one.longitudinal) for one in scans]).T
        slopes = fit_slopes(t, y, is_long > 0, np.zeros(len(scans), dtype=np.intp))
        if len(rows := np.flatnonzero(np.isfinite(slopes[:, 0]))):
            slope, low, high = slopes[rows[0]].tolist()
            return cls(
                _in_order([one for one in scans if one.longitudinal == is_long[rows[0]]]),
                sorted((scans[row].years, scans[row]) for row in rows.tolist()),
                slope,
                y[rows].mean() - slope * t[rows].mean(),
                (low, high) if isfinite(low) else None,
            )
        streams = ([scan for scan in scans if scan.longitudinal is kind] for kind in (True, False))
        visits = _in_order(next((stream for stream in streams if len(stream) > 1), []))
        return cls(visits, list(enumerate(visits, 1))) if visits else None

    @property
    def flagged(self) -> dict[str, list[str]]:
        """The sessions that have each flag."""
        flags = dict.fromkeys(flag for visit in self.visits for flag in visit.flags)
        return {flag: [visit.session for visit in self.visits if flag in visit.flags] for flag in flags}

    @property
    def x(self) -> Axis:
        return Axis.around(self.points[0][0], self.points[-1][0], least=0.1)

    @property
    def y(self) -> Axis:
        return Axis.around(*(end for _, visit in self.points for end in (visit.low, visit.high)), least=2)
