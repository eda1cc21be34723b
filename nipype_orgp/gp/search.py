"""Find the thresholds and prior variances that maximise the Laplace evidence."""

import math
import warnings

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from .ceiling import Ceiling, only_widens
from .laplace import Point, State
from .likelihood import Array
from .traces import Traces

# Labels with no signal drive v to 0. Here it costs no evidence that can be measured.
V_MIN = 1e-10
_MAX_STEPS = 200


def maximise_evidence(state: State, tolerance: float) -> State:
    """Take Newton steps in (w, b, v) until under `tolerance` is left to gain, with v under a `Ceiling`.

    Between classes that are far apart the evidence is no guide to the end, so there the result is the point
    on the way that placed the subjects best.
    """
    if state.v.max() <= V_MIN and _falls_from_zero(state):
        return state
    point, for_mode, last_gain = _near_mode(state), 0.01 * tolerance, 0.0
    ceiling = Ceiling(point)
    best: Point | None = None
    stalled: Point | None = None
    for count in range(_MAX_STEPS):
        if count > 25:  # a handful of separated subjects can leave the evidence flat, with ripples
            tolerance = min(2 * tolerance, max(tolerance, 0.01))
        if point.far_apart:
            best = min(best or point, point, key=lambda each: each.training_log_loss)
        step = _step(point, ceiling.v_max) * (point is not stalled)
        gain = float(step @ point.gradient + point.decrement) / 2
        if resumed := ceiling.adjust(point, step, gain):
            point, last_gain, stalled = resumed, last_gain * (resumed is point), None
            continue
        left = gain * _share_left(point, step, gain / last_gain if last_gain else 0.1, ceiling.is_final)
        is_last = left < max(tolerance, ceiling.is_final * len(state.f) / 20_000) or point is stalled
        ahead, length = _without_overshoot(point, step, 1.0, for_mode if is_last else _mode_tolerance(gain))
        is_worse = best and point.foreseen_log_loss(ahead) > 1.1 * best.training_log_loss
        if best and is_worse and (is_last or only_widens(point, ahead)):
            return best.state.settled(best.precision, for_mode)
        if is_last:
            return ahead
        trial, length = _line_search(point, step, gain, ahead, length)
        # With only a handful of subjects near the edges, the evidence is too flat and rippled
        # for Newton's steps.
        if length < 1 and trial.separated and trial.evidence - point.evidence < 0.1:
            stalled = trial
        if gain < 0.3:
            _calibrate(trial, point)
        point, last_gain = trial, gain
    warnings.warn("The evidence was still rising when the search ran out of steps.", stacklevel=2)
    return point.state


def _share_left(point: Point, step: Array, last_share: float, is_final: bool) -> float:
    """Foresee the share of its gain that a step will leave. That is usually what the last one left."""
    in_v, share = step[len(point.b) :], min(max(last_share, 1e-3), 1)
    if in_v.max() > 1:  # a v that is leaving 0 has further to go than its curvature says
        return 1
    is_in_b = is_final and not point.far_apart and np.abs(in_v).max() < 0.25
    return min(share, 0.02) if is_in_b else share


def _falls_from_zero(state: State) -> bool:
    """Whether the evidence falls as any v leaves 0. Half of all fits to shuffled labels end here."""
    X, lik = state.problem.X, state.lik
    slopes = state.problem.inputs.members @ ((lik.dl_df @ X) ** 2 - lik.W @ np.square(X))
    return bool(slopes.max() <= 0 and np.abs(state.problem.total(lik.r)).max() < 1e-5)


def _mode_tolerance(gain: float) -> float:
    """How near its mode w must come on the way, for a step that should gain so much."""
    return min(0.01 * gain, 0.05)


def _line_search(point: Point, step: Array, gain: float, state: State, length: float) -> tuple[Point, float]:
    """Return the point that a share of the step leads to, and that share. The first try is `state`."""
    for _ in range(10):
        trial = _near_mode(state, point.traces)
        if trial.evidence + trial.error_bound > point.evidence - point.error_bound:
            break
        state, length = _without_overshoot(point, step, 0.4 * length, _mode_tolerance(gain))
    return trial, length


def _without_overshoot(point: Point, step: Array, length: float, tolerance: float) -> tuple[State, float]:
    """Between separated classes, Newton's steps in b can go much too far. Shorten those, with no pass."""
    state, slope = _after(point, length * step, tolerance), float(step @ point.gradient)
    for _ in range(5 if point.separated else 0):
        shortfall = slope * length - (point.foreseen_evidence(state) - point.evidence)
        if shortfall < max(0.8 * slope * length, 0.05):  # a Newton step expects half
            break
        length *= max(slope * length / (2 * shortfall), 0.5)  # the top of the parabola
        state = _after(point, length * step, tolerance)
    return state, length


def _near_mode(state: State, earlier: Traces | None = None) -> Point:
    """Make a pass, and more while w is too far from its mode to estimate the evidence."""
    point = Point(state, earlier)
    for _ in range(_MAX_STEPS):
        if point.decrement < 0.02 * state.lik.W.sum():
            break
        point = Point(state := state.settled(point.precision, 1e-3 * point.decrement), point.traces)
    return point


def _after(point: Point, step: Array, tolerance: float) -> State:
    """Take a step. Thresholds spread with the root of v, so a long step in v stretches them less."""
    b, k, dof = point.b, len(point.b), point.traces.dof
    by_b, by_v = (step[k - 1] - step[0]) / (b[-1] - b[0] + 1e-100), step[k:] @ dof / (dof.sum() + 1e-100)
    stretch = sorted((0, by_b, by_v / 2))[1]
    b = b * (1 + math.tanh(stretch) - stretch) + step[:k]
    return point.moved(b, np.maximum(point.v * (1 + step[k:]), V_MIN), tolerance)


def _calibrate(point: Point, last: Point) -> None:
    """Where short steps show the curvature to be well off, keep a correction to it by BFGS updates."""
    s = np.concatenate((point.b - last.b, np.log(point.v / last.v)))
    if np.abs(s[len(point.b) :]).max() > 0.3:
        return
    point.correction = last.correction
    y, Ks = last.gradient - point.gradient, (point.curvature + point.correction) @ s
    expected, found = s @ Ks, s @ y
    if expected and abs(found - expected) > 0.1 * expected:
        if found < 0.2 * abs(expected):  # Powell's damping
            y = y + (0.2 * abs(expected) - found) / (abs(expected) - found) * (np.sign(expected) * Ks - y)
        point.correction = last.correction + y[:, None] * (y / (s @ y)) - Ks[:, None] * (Ks / expected)


def _step(point: Point, v_max: Array) -> Array:
    """Return the Newton step within the bounds: the change in each b, then the relative change in each v."""
    k, g, K, v = len(point.b), point.gradient, point.curvature + point.correction, point.v
    # Between separated classes the evidence hardly curves as all thresholds shift together.
    K[:k, :k] += abs(g[:k].sum()) / (1.5 * k * k)
    # W follows v, so the quadratic model holds only so far, unless a block's variance of f stays small.
    small = 0.5 / (v * point.problem.widths)
    low, high = np.maximum(-0.8 - small, V_MIN / v - 1), np.minimum(3 + small, v_max / v - 1)
    _, step, failed = dposv(K, g)
    if failed or ((step[k:] < low) | (step[k:] > high)).any():
        step = _bounded_step(K, g, low, high)
    closing = ((step[: k - 1] - step[1:k]) / (point.b[1:] - point.b[:-1])).max(initial=0)
    return step / max(1, closing / 0.7)


def _bounded_step(K: Array, g: Array, low: Array, high: Array) -> Array:
    """Go towards the maximum of g's - s'Ks / 2, holding each v (the last of s) at any bound it meets."""
    k = len(g) - len(low)
    step, free = np.zeros(len(g)), np.ones(len(g), dtype=bool)
    free[k:] = np.where(g[k:] > 0, high > 1e-9, low < -1e-9)
    K = _definite(np.where(free & free[:, None], K, np.eye(len(g))))
    while True:
        change = np.zeros(len(g))
        change[free] = dposv(K[free][:, free], (g - K @ step)[free])[1]
        room = np.where(change[k:] > 0, high, low) - step[k:]
        reach = np.abs(change[k:]) / (np.abs(room) + 1e-100)
        step += change / max(reach.max(), 1)
        if reach.max() <= 1:
            return step
        free[k + reach.argmax()] = False


def _definite(K: Array) -> Array:
    """Where the evidence is not concave, take a quarter of its curvature's size, for a long step."""
    if not dpotrf(K)[1]:
        return K
    scale = np.sqrt(np.abs(K.diagonal()) + 1e-100)
    values, vectors = np.linalg.eigh(K / scale / scale[:, None])
    vectors *= scale[:, None]
    return vectors * np.maximum(np.maximum(values, -0.25 * values), 1e-3) @ vectors.T
