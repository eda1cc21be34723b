"""The activation pattern (Haufe et al., 2014): how each measurement goes with the score."""

from typing import NamedTuple

import numpy as np

from ..cohort import Cohort
from ..features import has_flag
from ..gp import Array, inverse_sd
from .design import Design
from .missing import known_parts
from .pipeline import fit_adjustment, slopes_on
from .shares import has_icv, in_own_units, over_icv


class Measurements(NamedTuple):
    """What a pattern is of. A spared region's share rises as the rest shrinks, so it is never the shares."""

    design: Design
    #: The scans that count.
    sound: np.ndarray
    #: What the shares became: "icv" for volumes over the ICV, "mm3", or "" if there are none.
    unit: str

    def take(self, rows: np.ndarray) -> "Measurements":
        return Measurements(self.design.take(rows), self.sound[rows], self.unit)

    def pattern(self, f: Array) -> Array:
        """Return cov(z_j, f) / var(f), where z is standardised after allowing for sites and covariates."""
        X, f = fit_adjustment(self.design)[-1][self.sound], f[self.sound]
        pattern = np.zeros(X.shape[1])
        # A block that some lack has its correlations among the others.
        for rows, columns in known_parts(X, self.design.layout.blocks):
            if len(own := X[rows][:, columns]) and f.std():
                inv_scale = inverse_sd(own.std(axis=0), own.mean(axis=0))
                pattern[columns] = slopes_on(f[rows], own) * inv_scale * (f[rows].std() / f.std())
        return pattern


def measurements_of(cohort: Cohort, design: Design) -> Measurements:
    everyone = np.ones(len(cohort), dtype=bool)
    if not design.layout.shares:
        return Measurements(design, everyone, "")
    sound = ~has_flag(cohort.note("flags").tolist(), "small-icv", "impossible-icv")
    sound &= np.isfinite(design.icv) | np.isnan(design.icv).all()
    if has_icv(design) and sound.mean() > 0.25:
        return Measurements(over_icv(design, sound), sound, "icv")
    return Measurements(in_own_units(design), everyone, "mm3")
