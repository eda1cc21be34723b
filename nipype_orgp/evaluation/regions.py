"""Which features are related to the class: an interval for the pattern, and a family-wise p-value."""

from contextlib import suppress
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtrit

from ..cohort import Cohort
from ..errors import InputError
from ..model import Design
from ..model.covariates import least_squares
from ..model.pattern import Measurements, measurements_of
from ..model.pipeline import fit_and_score
from ..model.shares import correct_head_size, fit_offsets
from .baselines import sample_per_class
from .describe import Json
from .metrics import Array
from .parallel import run_tasks

REFITS, REFITS_IF_LARGE = 30, 10
PERMUTATIONS = 1_999
_CELLS = 2_000_000  # of shuffled labels held at once
_LONG = 5_000  # people, which is more than PERMUTATIONS
METHOD = (
    "The pattern's 95% intervals use the variance of each feature's correlation with the score over "
    "{refits} refits of the whole model, on random halves of the training set. Each feature was tested "
    "for a trend over the classes{given} against the largest feature's statistic in "
    f"{PERMUTATIONS:,} permutations{{within}}, which controls the family-wise error."
)


def region_metrics(training: Cohort, seed: int, nprocs: int | None) -> Json:
    """Return the `regions` section, for the model of everyone in `training` who has a stage."""
    people = training.take(training.stages >= 0)
    design = Design.of(people)
    measured = measurements_of(people, design)
    pattern, low, high = pattern_interval(design, measured, seed, nprocs)
    p = family_wise_p(measured.design.take(measured.sound), np.random.default_rng([seed, 3]))
    given = ", ".join(filter(None, (*people.covariates, people.site)))
    columns = {"pattern": pattern, "pattern_low": low, "pattern_high": high, "pattern_p": p}
    return {
        "n": len(people),
        "permutations": PERMUTATIONS,
        "refits": _refits(design),
        "method": METHOD.format(
            refits=_refits(design),
            given=f", given {given}," * bool(given),
            within=f" within {people.site}" * bool(people.site),
        ),
        "features": {
            name: {key: values[j] for key, values in columns.items()}
            for j, name in enumerate(people.features)
        },
    }


def pattern_interval(
    design: Design, measured: Measurements, seed: int, nprocs: int | None
) -> tuple[Array, Array, Array]:
    """Return the pattern and the ends of its 95% interval.

    The pattern is corr(x_j, f) / sd(f). The second factor is the same for all features and only says how far
    the fit was shrunk, so the interval is that of the correlation, in the units of this fit.
    """
    f = fit_and_score(design, design)
    pattern = measured.pattern(f)
    halves = run_tasks(
        partial(_refit, design, measured, seed), range(_refits(design)), "Refitting the pattern", nprocs
    )
    z = np.array([_fisher(one) for one in halves if one is not None])
    if len(z) < 3 or not pattern.any():
        return pattern, pattern * np.nan, pattern * np.nan
    half_width = stdtrit(len(z) - 1, 0.975) * z.std(axis=0, ddof=1)
    sd = f[measured.sound].std()
    low, high = (np.tanh(_fisher(pattern * sd) + side * half_width) / sd for side in (-1, 1))
    return pattern, np.minimum(low, pattern), np.maximum(high, pattern)


def family_wise_p(design: Design, rng: np.random.Generator, permutations: int = PERMUTATIONS) -> Array:
    """Test each feature's partial correlation with the stage, by the largest over features under permutation.

    What covariates and sites leave of the stage is shuffled, and cleared of them again (Smith's method, in
    Winkler et al., 2014). People change places only within a site, and with those who have the same blocks.
    """
    X = correct_head_size(design, fit_offsets(design))
    known = np.isfinite(X)
    sites = np.zeros(len(X)) if design.sites is None else design.sites
    lacks = ~known[:, np.unique(design.layout.blocks, return_index=True)[1]]
    _, strata, sizes = np.unique(np.c_[sites, lacks], axis=0, return_inverse=True, return_counts=True)
    order, starts = np.argsort(strata, kind="stable"), np.r_[0, sizes.cumsum()[:-1]]

    def centred(values: Array) -> Array:
        return values - np.repeat(np.add.reduceat(values, starts) / sizes[:, None], sizes, axis=0)

    terms = centred(design.covariates[order])

    def residuals(values: Array, terms: Array = terms) -> Array:
        return values - terms @ least_squares(terms, values) if terms.size else values

    raw = np.where(known, X, 0)[order]
    Y = centred(raw)
    for block in np.unique(design.layout.blocks):
        columns = np.flatnonzero(design.layout.blocks == block)
        Y[:, columns] = residuals(Y[:, columns], terms * known[order, columns[0], None])
    Y = _unit_length(Y, raw)
    stages = design.stages[order, None].astype(float)
    stage = _unit_length(residuals(centred(stages)), stages)
    observed, largest = np.abs(Y.T @ stage)[:, 0], []
    for batch in np.array_split(range(permutations), min(permutations, 1 + permutations * len(Y) // _CELLS)):
        parts = [_shuffled(part, len(batch), rng) for part in np.split(stage[:, 0], starts[1:])]
        left = residuals((np.hstack(parts) if parts[1:] else parts[0]).T)
        largest.append(np.abs(Y.T @ left).max(axis=0) / _length(left, stage))
    return (1 + (np.concatenate(largest) >= observed[:, None] - 1e-12).sum(axis=1)) / (1 + permutations)


def _shuffled(values: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` rows, each the values in a random order.

    Rotating a long shuffled row gives another that is all but independent of it, at a tenth of the cost.
    """
    if len(values) < _LONG:
        return rng.permuted(np.tile(values, (count, 1)), axis=1)
    rotations = sliding_window_view(np.tile(rng.permutation(values), 2), len(values))
    return rotations[rng.choice(len(values), count, replace=False)]


def _unit_length(residuals: Array, values: Array) -> Array:
    """Scale each column to length 1, or to 0 if it is only the rounding error of `values`."""
    return residuals / _length(residuals, values)


def _length(residuals: Array, values: Array) -> Array:
    length, whole = (np.sqrt(np.einsum("ij,ij->j", one, one)) for one in (residuals, values))
    return np.where(length > 1e-9 * whole, length, np.inf)


def _refits(design: Design) -> int:
    return REFITS_IF_LARGE if design.is_large else REFITS


def _refit(design: Design, measured: Measurements, seed: int, refit: int) -> Array | None:
    """Each feature's correlation with the score of a model of half of each class, if one can be fitted."""
    people = np.arange(len(design.X)) if design.people is None else design.people
    rows = sample_per_class(design.stages, people, 0.5, np.random.default_rng([seed, refit, 2]))
    half, own = design.take(rows), measured.take(rows)
    with suppress(InputError):
        f = fit_and_score(half, half)
        # A fit that is shrunk to nothing still has a direction.
        return own.pattern(f / max(f[own.sound].std(), 1e-300))
    return None


def _fisher(r: Array) -> Array:
    return np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
