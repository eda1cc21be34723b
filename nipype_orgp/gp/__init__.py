"""The ordinal Gaussian process on arrays (Chu & Ghahramani, 2005), for a linear kernel."""

from .fitting import fit_posterior, standardise_and_fit
from .likelihood import Array, Indices
from .posterior import Posterior

__all__ = ["Array", "Indices", "Posterior", "fit_posterior", "standardise_and_fit"]
