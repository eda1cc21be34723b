"""One pass of the solver: the Laplace approximation at (w, b, v), with the evidence's derivatives.

Symbols, beside those of `spaces`: w holds the weights and b the thresholds. The mode minimises
Psi = sum l_i + w'w / 2v.
"""

from functools import cached_property

import numpy as np

from .likelihood import Array, Indices, derivatives, edges, log_probability
from .spaces import Inputs, Precision
from .traces import Traces, traces_of

# Where subjects weigh less than this in their own fit (W x'Sx), Newton's method can take W as constant.
_SMALL_HAT = 0.1
# Of classes that are far apart, this share of the subjects may be misplaced when left out.
_STRAYS = 0.04


class Problem:
    """What stays fixed during a fit."""

    def __init__(self, inputs: Inputs, stages: Indices, n_classes: int) -> None:
        n = len(stages)
        self.inputs, self.X, self.stages, self.widths = inputs, inputs.X, stages, inputs.widths
        self.edge = np.array((stages, stages + 1))  # each subject's lower and upper edge
        self._cell = (self.edge * n + np.arange(n)).ravel()
        self._by_edge = np.zeros((n_classes + 1, n))

    def scatter(self, values: Array) -> Array:
        """Lay (2, n) values by own edge out as (R - 1, n) by threshold. The next call overwrites it."""
        self._by_edge.ravel()[self._cell] = values.ravel()
        return self._by_edge[1:-1]

    def total(self, values: Array) -> Array:
        """Sum (2, n) values by own edge into one per threshold."""
        return np.asarray(np.bincount(self.edge.ravel(), values.ravel())[1:-1], dtype=np.float64)


class State:
    """Psi and its gradient `g` at (w, b, v), for O(n D). `z` is b - f at each subject's two edges."""

    def __init__(self, problem: Problem, w: Array, b: Array, v: Array, f: Array | None = None) -> None:
        self.problem, self.w, self.b, self.v = problem, w, b, v
        self.f = problem.X @ w if f is None else f
        self.z = edges(b).take(problem.edge) - self.f
        log_p = log_probability(self.z)
        self.lik = derivatives(self.z, log_p)
        self.prior = v[problem.inputs.block]
        pull = w / self.prior
        self.psi = float(w @ pull / 2 - log_p.sum())
        self.g = self.lik.dl_df @ problem.X + pull

    def settled(self, nearby: Precision, tolerance: float) -> "State":
        """Move w towards the mode by conjugate gradients, with an earlier precision as preconditioner."""
        state, direction, last_g, last_decrement = self, 0 * self.w, self.g, np.inf
        for _ in range(30):
            descent = -nearby.solve(state.g)
            if (decrement := -float(descent @ state.g)) <= tolerance:
                break
            direction = descent + max(float(descent @ (last_g - state.g)) / last_decrement, 0) * direction
            df, last_g, last_decrement = self.problem.X @ direction, state.g, decrement
            length = -(direction @ state.g) / (df @ (state.lik.W * df) + direction @ (direction / self.prior))
            for _ in range(30):
                trial = State(
                    self.problem, state.w + length * direction, self.b, self.v, state.f + length * df
                )
                if trial.psi <= state.psi:
                    break
                length /= 2
            else:
                break
            state = trial
        return state


class Point:
    """The approximation at a state. Its w need not be the mode: a Newton step towards it is allowed for.

    `gradient` is that of the log evidence by (b, log v), and is exact at the mode. `curvature` is close to
    minus its derivative by b and by the relative change in v.
    """

    def __init__(self, state: State, earlier: Traces | None = None) -> None:
        problem, lik = state.problem, state.lik
        self.state, self.problem, self.b, self.v = state, problem, state.b, state.v
        X, members, k = problem.X, problem.inputs.members, len(state.b)
        # If the data add little to the prior, a small fit's last gains would be lost in single precision.
        self.precision = H = problem.inputs.precision(
            lik.W, state.v, rough=problem.inputs.is_large or lik.W.sum() * state.v.max() > 0.01
        )
        self.traces = traces_of(H, lik.W, earlier)
        leverage, dof, overlap = self.traces.leverage, self.traces.dof, self.traces.overlap

        self.C = C = problem.scatter(lik.d2l_dfdb) @ X  # d2Psi / db dw
        h_dW = lik.dW_db * (0.5 * leverage)
        s = (h_dW[0] + h_dW[1]) @ X  # d(-log det H / 2) / dw
        solved = H.solve(np.concatenate((s[None], -state.g[None], -C)))
        Ss, newton, dw_db = solved[0], solved[1], solved[2:]
        self.mode = mode = state.w + newton
        self.decrement = -float(state.g @ newton)
        drift = float(s @ newton)
        self.evidence = self.decrement / 2 - state.psi - H.half_log_det + drift
        rounding = 1e-7 * state.psi + 10 * len(H.L) * float(np.finfo(H.L.dtype).eps)
        self.error_bound = self.decrement / 2 + abs(drift) + rounding

        pull = members * (mode / state.prior)
        dw_dv = H.solve(pull)
        size = pull @ mode + 1e-300
        by_v = (size - dof) / 2 + pull @ Ss
        self.gradient = np.concatenate((problem.total(lik.r - h_dW) - C @ (newton + Ss), by_v))

        self.curvature = K = np.empty((k + len(dof), k + len(dof)))
        self.correction: Array | float = 0.0  # to the curvature; the search may set it
        K[:k, :k] = dw_db @ C.T
        shared = np.bincount(problem.stages, lik.r[0] * lik.r[1])  # d2l / db_lower db_upper, by class
        flat, stride = K.ravel(), len(K) + 1
        flat[: k * stride : stride] -= C[:, -1] + shared[:-1] + shared[1:]
        flat[1 : (k - 1) * stride : stride] += shared[1:-1]
        flat[stride - 1 : (k - 1) * stride : stride] += shared[1:-1]
        # With this scale, which is 1 at the optimum, a step solves dof / size = 1 by Newton's method in v.
        # That ratio is close to linear in v, even where the optimum is v = 0.
        scale = np.sqrt(np.maximum(1 - 2 * by_v / size, 1e-6))
        observed = pull @ (members * mode - dw_dv).T
        K[k:, :k] = dw_dv @ C.T * scale[:, None]
        K[:k, k:] = K[k:, :k].T
        K[k:, k:] = observed * scale * scale[:, None] - overlap / 2

        hat = lik.W * leverage
        if hat @ hat > _SMALL_HAT * hat.sum() or self.separated:
            extra = self._through_W(np.concatenate((dw_db, dw_dv, newton[None])), Ss)
            K += extra[:-1, :-1]
            self.gradient -= extra[-1, :-1]

    def _through_W(self, dw: Array, Ss: Array) -> Array:
        """Return the curvature that comes from W's changing, as w moves along each row of `dw`.

        The rows go with each b, each log v, and the step to the mode. One part is approximate: x_i'S x_j
        between two subjects would cost O(n^2 D), so its square is taken to be of rank one.
        """
        problem, z, k = self.problem, self.state.z, len(self.b)
        r, _, c, W, dW_db = self.state.lik
        h, dof, overlap = self.traces.leverage, self.traces.dof, self.traces.overlap
        X, v_rows = problem.X, slice(k, -1)
        dz = np.eye(len(dw), k + 2, 1).take(problem.edge, axis=1)
        dz[k:] = 0
        dz -= (dw @ X.T)[:, None]
        shift = X @ Ss
        dr, dc, dW = (np.einsum("pjn,jn->pn", dz, each) for each in (r, c, dW_db))

        # The second derivatives of h W / 2 + shift dl/df. `half` is added to its transpose.
        own = h * (c - z * dW_db / 2) - shift * (z * c + r)
        half = (dz * own).reshape(len(dz), -1) @ dz.reshape(len(dz), -1).T / 2
        half += (dc * (h / 2)) @ dc.T - dr @ (dW * (h / 2) + dc * shift).T
        # The log determinant's own curvature. A leverage h splits into W h^2, and a rest that the other
        # subjects and each block's prior share out.
        rest = np.maximum(h - W * h * h, 0)
        total = W @ rest + 1e-300
        share, moved = (dof - overlap.sum(axis=1)) / total, dW @ rest
        half -= ((dW * h * h) @ dW.T + moved * moved[:, None] * (max(1 - share.sum(), 0) / total)) / 4
        half[v_rows] += share[:, None] * moved / 2
        pull = problem.inputs.members * (Ss / self.state.prior)
        half[v_rows, :-1] -= pull @ dw[:-1].T
        half[v_rows, v_rows] += np.diag(pull @ self.mode)
        return half + half.T

    @cached_property
    def separated(self) -> bool:
        """Whether every subject lies inside their own class."""
        return bool(self.state.z[0].max() < 0 < self.state.z[1].min())

    @cached_property
    def far_apart(self) -> bool:
        """Whether nearly all would still do so if they were left out of the fit."""
        if not self.separated:
            return False
        z = self.state.z - self.state.lik.dl_df * self.traces.held_out
        return bool(np.mean((z[0] > 0) | (z[1] < 0)) <= _STRAYS)

    @property
    def spread(self) -> float:
        """The subjects' mean posterior variance of f."""
        return float(self.traces.leverage.mean())

    @property
    def by_v(self) -> Array:
        """The gradient by log v."""
        return self.gradient[len(self.b) :]

    @cached_property
    def training_log_loss(self) -> float:
        """How badly the posterior, with its variance, predicts the subjects that it was fitted to."""
        return self.foreseen_log_loss(self.state)

    def foreseen_log_loss(self, state: State) -> float:
        """Estimate `training_log_loss` at another state, with no pass."""
        variance = self.traces.leverage * self.widening(state)
        return -float(log_probability(state.z / np.sqrt(1 + variance)).mean())

    def widening(self, state: State) -> float:
        """Estimate the factor by which the leverages grow. Between separated classes, S follows v."""
        return float(np.average(state.v / self.v, weights=self.traces.dof))

    def foreseen_evidence(self, state: State) -> float:
        """Estimate the evidence at another state near its mode, for O(n) and with no pass.

        Its W differs from this one by a common factor c, and by a rest. For c, and for v, the log determinant
        is that of as many equal eigenvalues as give the same dof and overlap. The rest goes by the leverages.
        """
        h, dof, overlap = self.traces.leverage, self.traces.dof, self.traces.overlap
        hat, other = h * self.state.lik.W, h * state.lik.W
        c = (other.sum() + 1e-300) / (hat.sum() + 1e-300)
        total = dof.sum()
        share = min(overlap.sum() / total, 0.999)  # an estimated overlap can be too large
        scale = c * np.exp(dof @ np.log(state.v / self.v) / total)
        rest = np.log1p(np.maximum(other / c - hat, -0.99)).sum()
        return float(
            -state.psi
            - self.precision.half_log_det
            - (total / share * np.log1p((scale - 1) * share) + rest) / 2
        )

    def moved(self, b: Array, v: Array, tolerance: float) -> State:
        """Return the state at other thresholds and variances, with w near its mode."""
        H = self.precision if np.abs(np.log(v / self.v)).max() < 1.5 else self.precision.with_prior(v)
        pull = self.mode * (1 / self.v - 1 / v)[self.problem.inputs.block]
        w = self.mode + H.solve(pull - (b - self.b) @ self.C)
        return State(self.problem, w, b, v).settled(H, tolerance)
