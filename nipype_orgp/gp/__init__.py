"""The ordinal Gaussian process on arrays (Chu & Ghahramani, 2005), for a linear kernel."""

from .likelihood import Array, Indices
from .posterior import Posterior, standardisation

__all__ = ["Array", "Indices", "Posterior", "fit_posterior", "standardisation"]


def fit_posterior(Z: Array, stages: Indices, n_classes: int, blocks: Indices | None = None) -> Posterior:
    """Fit standardised features Z (n, d) to `stages` in 0 .. n_classes - 1, each of which must occur.

    `blocks` (d,) numbers each feature's block from 0. A block has its own prior variance; the bias shares
    block 0's.
    """
    from .solver import solve  # brings in LAPACK, which prediction does without

    return solve(Z, stages, n_classes, blocks)
