"""Who is at risk of converting, and for how long they were followed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, listing
from ..options import FOLLOW_UP
from .cohort import Cohort
from .values import measurements, spelling_key

#: No study of ageing is longer. Larger numbers are days.
_MAX_MONTHS = 720


class FollowUp(NamedTuple):
    """A value for each person of a cohort."""

    #: Until conversion, or else the last visit. NaN for someone who is not at risk.
    months: NDArray[np.float64]
    converted: NDArray[np.bool_]
    #: How many people have MCI, but no time.
    unknown: int = 0

    @property
    def at_risk(self) -> NDArray[np.bool_]:
        return np.isfinite(self.months)

    def take(self, rows: np.ndarray) -> "FollowUp":
        return FollowUp(self.months[rows], self.converted[rows])


def read_follow_up(cohort: Cohort) -> FollowUp | None:
    """Read `months_followed` and `months_to_conversion`, if the sheet has both.

    Where a class is MCI, the people of the other classes are not at risk, whatever their rows say.
    """
    columns = [name for name in map(cohort.sheet.find, FOLLOW_UP) if name]
    if len(columns) < len(FOLLOW_UP):
        return None
    followed, conversion = (measurements(cohort.sheet, name).to_numpy(dtype=float) for name in columns)
    converted = np.isfinite(conversion)
    months = np.where(converted, conversion, followed)
    if (wrong := (months < 0) | (months > _MAX_MONTHS)).any():
        raise InputError(
            f"In {cohort.sheet.path}, {' or '.join(columns)} is not between 0 and {_MAX_MONTHS} for "
            f"{listing(cohort.table['participant_id'][wrong])}. Give months since the labelled visit."
        )
    # A sheet may write 0 for "did not convert", or for "had converted already", and it cannot be told which.
    if (at_once := conversion == 0).any():
        raise InputError(
            f"In {cohort.sheet.path}, {columns[1]} is 0 for "
            f"{listing(cohort.table['participant_id'][at_once])}. "
            "Leave it empty for those who did not convert, and both columns for those who had already."
        )
    has_mci = [name for name in np.unique(cohort.labels) if "mci" in spelling_key(name)]
    if set(has_mci) & set(cohort.classes):
        months = np.where((cohort.stages >= 0) & ~np.isin(cohort.labels, has_mci), np.nan, months)
    unknown = int((np.isin(cohort.labels, [*has_mci, "censored"]) & np.isnan(months)).sum())
    return FollowUp(months, converted & np.isfinite(months), unknown)
