"""How far the prior variance may rise when the classes separate.

The Laplace evidence then keeps rising with v only because W vanishes, and the posterior widens until it
cannot place even the training subjects. So their log loss decides. "Spread" is their mean posterior variance
of f. The noise's is 1, and new subjects are placed best at a spread of 1 to 2.
"""

from .laplace import Point, State
from .likelihood import Array

#: The first and the last ceiling on a block's prior variance of f, which is v times its features.
FIRST_CEILING, _LAST_CEILING = 10.0, 1e7
#: Past this spread, a higher ceiling is not worth a try. The second is for classes that are far apart.
_WIDE, _WIDE_IF_FAR_APART = 2.5, 1.5
#: A higher ceiling stays only if it leaves less than this share of the log loss.
_MUST_HELP = 0.95


class Ceiling:
    """A bound on each v, raised fourfold at a time for as long as that helps to place the subjects."""

    def __init__(self, start: Point) -> None:
        self.v_max: Array = FIRST_CEILING / start.problem.widths
        #: Once it is, the search cannot end at a maximum of the evidence.
        self.is_final = False
        self._below: Point | None = None  # the best point under the previous ceiling

    def adjust(self, point: Point, step: Array, gain: float) -> Point | None:
        """Move the ceiling if that is due, and then return the point to go on from.

        Each verdict waits only until the evidence that `step` should `gain` could hardly change it.
        """
        if self.is_final:
            return None
        n, below = len(point.state.f), self._below
        if below and point.separated and (worse := _shortfall(point, below)) > 0:
            if gain < 0.05 + 0.15 * n * worse or worse > 0.2 * below.training_log_loss:
                self.v_max, self.is_final = self.v_max / 4, True
                return below
            return None
        now = point.v / self.v_max
        is_held = ((now > 0.9) & (now * (1 + step[len(point.b) :]) > 0.999)).any()
        if is_held and (gain < 0.05 + 0.0025 * n or (point.spread < 1 and not point.separated)):
            is_wide = point.spread > (_WIDE_IF_FAR_APART if point.far_apart else _WIDE)
            self.is_final = is_wide or self.v_max[0] * point.problem.widths[0] > _LAST_CEILING
            if not self.is_final:
                self.v_max, self._below = 4 * self.v_max, point
                return point
        return None


def _shortfall(point: Point, below: Point) -> float:
    """By how much the log loss at `point` is too high to justify its higher ceiling."""
    return point.training_log_loss - _MUST_HELP * below.training_log_loss


def only_widens(point: Point, ahead: State) -> bool:
    """Whether the step to `ahead` leaves far-apart classes a wide posterior, and no block to turn down."""
    dof, is_wide = point.traces.dof, point.spread * point.widening(ahead) > _WIDE_IF_FAR_APART
    return point.far_apart and is_wide and dof[point.by_v < 0].sum() < 0.1 * dof.sum()
