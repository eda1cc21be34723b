"""The solver's entry points. It imports LAPACK, which prediction does without, so it loads on first use."""

from typing import TYPE_CHECKING

import numpy as np

from .likelihood import Array, Indices
from .posterior import FullPosterior, with_bias

if TYPE_CHECKING:
    from .solver import Solver


def fit_posterior(
    Z: Array,
    stages: Indices,
    n_classes: int,
    blocks: Indices | None = None,
) -> FullPosterior:
    """Fit standardised features Z (n, d) to `stages` in 0 .. n_classes - 1, each of which must occur.

    `blocks` (d,) numbers each feature's block from 0. A block has its own prior variance; the bias shares
    block 0's.
    """
    return solver_of(Z, blocks).fit(stages, n_classes)


def solver_of(Z: Array, blocks: Indices | None = None) -> "Solver":
    """Prepare Z for fits to many sets of labels."""
    from .solver import Solver

    return Solver(with_bias(Z), blocks)


def standardise_and_fit(
    features: Array,
    stages: Indices,
    n_classes: int,
    blocks: Indices | None = None,
    pairs: Indices | None = None,
) -> tuple[Array, Array, FullPosterior]:
    """Fit Z = (features - mean) * inv_scale as `fit_posterior` does, with one copy. Return all three.

    The inv_scale is one over the population SD, or 0 for a constant feature, which then never counts.
    With `pairs`, the posterior is over the features that `rotate` gives.
    """
    from .solver import Solver

    X = with_bias(features)
    mean = np.einsum("ij->j", X) / len(X)
    X -= mean
    inv_scale = inverse_sd(np.sqrt(np.einsum("ij,ij->j", X, X) / len(X)), mean)
    X *= inv_scale
    X[:, -1] = 1
    X = X if pairs is None else rotate(X, pairs)
    return mean[:-1], inv_scale[:-1], Solver(X, blocks).fit(stages, n_classes)


def varies(sd: Array, mean: Array) -> np.ndarray:
    """Whether each feature varies by more than rounding error."""
    return sd > 1e-10 * np.abs(mean)


def inverse_sd(sd: Array, mean: Array) -> Array:
    """Return 1 / sd, or 0 for a feature that does not vary."""
    return 1 / np.where(varies(sd, mean), sd, np.inf)


def rotate(Z: Array, pairs: Indices) -> Array:
    """Replace each pair of columns (2, k) by their sum and difference, over root 2. It undoes itself."""
    if not pairs.size:
        return Z
    rotated, (first, second) = Z.copy(), (Z[..., side] * 0.5**0.5 for side in pairs)
    rotated[..., pairs[0]], rotated[..., pairs[1]] = first + second, first - second
    return rotated
