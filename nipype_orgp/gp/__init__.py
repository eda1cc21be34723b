"""The ordinal Gaussian process on arrays (Chu & Ghahramani, 2005), for a linear kernel."""

from .likelihood import Array, Indices
from .order_check import better_order
from .posterior import Posterior
from .training import fit_posterior, standardise_and_fit

__all__ = ["Array", "Indices", "Posterior", "better_order", "fit_posterior", "standardise_and_fit"]
