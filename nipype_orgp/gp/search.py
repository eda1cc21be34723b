"""Find the thresholds and prior variances that maximise the Laplace evidence."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from .laplace import Point, Problem
from .likelihood import Array

# Labels with no signal drive v to 0. Here it costs no evidence that can be measured.
V_MIN = 1e-10
# Upper bounds on a block's prior variance of f, v times its features, in units of the noise's.
_UPPER_BOUNDS = 10.0 * 4.0 ** np.arange(11)
_NEWTON_PASSES = 30
# Twice the evidence that the last Newton step may gain. Probabilities are then within a few 1e-6.
_TOLERANCE = 5e-8


class Optimum(NamedTuple):
    w: Array
    S: Array
    b: Array
    v: Array
    log_evidence: float


def maximise_evidence(problem: Problem, w: Array, b: Array, v: float) -> Optimum:
    """Optimise from (w, b, v). Newton's method takes a few passes unless the classes nearly separate."""
    first = Point(problem, w, b, np.full(len(problem.widths), max(v, V_MIN)))
    return _newton(first) or _bounded_search(first)


def _newton(point: Point) -> Optimum | None:
    """Move w, b and v together, one step a pass. Return None where the curvature cannot be trusted."""
    problem, k = point.problem, len(point.b)
    tolerance = _TOLERANCE * min(1, len(problem.X) / 500)  # a wide posterior moves further for one gain
    last: Point | None = None
    secants: list[tuple[Array, Array]] = []
    for _ in range(_NEWTON_PASSES):
        if point.decrement > 0.1 * point.information:  # f is too far from its mode to estimate the evidence
            point = point.towards_mode()
            continue
        if point.v @ problem.widths > _UPPER_BOUNDS[0] and point.separated:
            return None
        if last is not None:
            if point.evidence + point.error_bound < last.evidence - last.error_bound - _TOLERANCE:
                return None
            moved = np.concatenate((point.b - last.b, np.log(point.v / last.v)))
            local = np.abs(moved[k:]).max() < 0.3
            secants = [*secants[-1:], (moved, last.gradient - point.gradient)] if local else []
        step = _step(point, secants)
        b, v = point.b + step[:k], np.maximum(point.v * (1 + step[k:]), V_MIN)
        if not (b[1:] > b[:-1]).all():
            return None
        w, improvement = point.mode_at(b, v), float(step @ point.gradient)
        if abs(improvement) + point.decrement < tolerance:
            return Optimum(w, point.S, b, v, point.evidence + improvement / 2)
        last, point = point, Point(problem, w, b, v)
    return None


def _step(point: Point, secants: list[tuple[Array, Array]]) -> Array:
    """Return the Newton step: the change in each b, then the relative change in each v."""
    k, g = len(point.b), point.gradient
    K = point.curvature.copy()
    for share in (0.3, 1.0, 10.0, 1e3):
        if not dposv(K, g)[2]:
            break
        # The evidence is not concave in v here; the observed information alone always is.
        K[k:, k:] = share * point.observed + 1e-200 * np.eye(len(point.v))
    for s, y in secants:  # damped BFGS updates supply what holding W constant leaves out
        Ks = K @ s
        expected, found = s @ Ks, s @ y
        if expected > 0:
            if found < 0.2 * expected:
                y = y + (0.2 * expected - found) / (expected - found) * (Ks - y)
            K += y[:, None] * (y / (s @ y)) - Ks[:, None] * (Ks / expected)

    step = dposv(K, g)[1]
    low, high = V_MIN / point.v - 1, np.maximum(9, 1e-4 / point.v)
    free = np.ones(len(g), dtype=bool)
    while (outside := (step[k:] < low) | (step[k:] > high)).any():
        free[k:] &= ~outside
        step[k:] = np.clip(step[k:], low, high)
        step[free] = dposv(K[free][:, free], (g - K @ (step * ~free))[free])[1]
    return step


def _bounded_search(point: Point) -> Optimum:
    """Maximise under ever higher bounds on v, until one is not reached or the fit starts to decay.

    When the classes separate, the Laplace evidence keeps rising with v only because W vanishes, and the
    posterior widens until it cannot place even the training subjects. The search stops before that.
    """
    # Start from below, or a peak between here and the first bound could be missed.
    shrink = max(1.0, float(point.v @ point.problem.widths)) ** -0.5
    point = Point(point.problem, point.w * shrink, point.b * shrink, point.v * shrink**2)
    for attempt, bound in enumerate(_UPPER_BOUNDS):
        v_max = bound / point.problem.widths
        higher = _line_search(point, v_max)
        if attempt and higher.separated and higher.training_log_loss > point.training_log_loss:
            break
        point = higher
        if (point.v < 0.999 * v_max).all():
            break
    return Optimum(point.mode, point.S, point.b, point.v, point.evidence)


def _line_search(point: Point, v_max: Array) -> Point:
    """Maximise by L-BFGS-B with v at most `v_max`, settling w at every step.

    It moves the first threshold, the log gaps between the others, and log(v + offset), which unlike log v
    keeps a slope at v = 0.
    """
    from scipy.optimize import minimize  # slow to import, and most fits never come here

    k, offset = len(point.b), 1e-3 / point.problem.widths
    best: Point | None = None

    def objective(theta: Array) -> tuple[float, Array]:
        nonlocal best
        slopes = np.r_[1, np.exp(theta[1:])]
        b, v = np.cumsum(np.r_[theta[0], slopes[1:k]]), np.maximum(slopes[k:] - offset, V_MIN)
        trial = Point(point.problem, (best or point).mode_at(b, v), b, v)
        for _ in range(100):
            if trial.decrement < 1e-14 * (1 + trial.psi):
                break
            trial = trial.towards_mode()
        if best is None or trial.evidence > best.evidence:
            best = trial
        by_b = np.cumsum(trial.gradient[k - 1 :: -1])[::-1]
        return -trial.evidence, -slopes * np.r_[by_b, trial.gradient[k:] / v]

    b_max = 20 * np.sqrt(1 + v_max @ point.problem.widths)
    result = minimize(
        objective,
        np.r_[point.b[0], np.log(np.diff(point.b)), np.log(point.v + offset)],
        jac=True,
        method="L-BFGS-B",
        bounds=[
            (-b_max, b_max),
            *[(-16, np.log(b_max))] * (k - 1),
            *zip(np.log(offset), np.log(v_max + offset), strict=True),
        ],
        options={"ftol": 1e-13, "gtol": 1e-7, "maxcor": 30, "maxiter": 1000},
    )
    if result.status == 1:
        warnings.warn("The evidence was still rising when the search ran out of steps.", stacklevel=2)
    assert best is not None
    return best
