"""ComBat harmonisation (Johnson, Li & Rabinovic, 2007) that can score a subject whose label is unknown."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..errors import InputError, hint, listing
from ..gp import Array, Indices, varies
from ..limits import FEWEST_PEOPLE
from .covariates import MIN_CONTROLS, Controls, least_squares
from .design import Design


class Prior(NamedTuple):
    """Moments of sites' shifts and squared scales, in residual SDs."""

    shift_mean: float
    shift_variance: float
    scale_mean: float
    scale_variance: float


@dataclass(frozen=True)
class Harmoniser:
    """Maps x at site s to (x - centre - shift[s]) / scale[s] + centre, for each of the scan's m features."""

    names: tuple[str, ...]
    centre: Array  # (m,)
    shift: Array  # (sites, m)
    scale: Array  # (sites, m)
    prior: Prior

    @classmethod
    def without_sites(cls, centre: Array) -> Self:
        none = np.empty((0, len(centre)))
        return cls((), centre, none, none, Prior(0.0, 0.0, 1.0, 0.0))

    def transform(self, X: Array, design: Design) -> Array:
        """Return the harmonised features X. A site that is not known is left as it is."""
        assert design.sites is not None
        own = [self.names.index(name) if name in self.names else -1 for name in design.site_names]
        rows = np.array(own, dtype=np.intp)[design.sites]
        shift, scale = np.vstack((self.shift, 0 * self.centre)), np.vstack((self.scale, 0 * self.centre + 1))
        return (X - self.centre - shift[rows]) / scale[rows] + self.centre

    def adapted(self, X: Array, design: Design, controls: Controls) -> Self:
        """Learn each site of `design`, whose people should look like `controls`, and put it last."""
        assert design.sites is not None
        new = {design.site_names[code]: design.sites == code for code in np.unique(design.sites)}
        if few := [f"{name} has {rows.sum()}" for name, rows in new.items() if rows.sum() < MIN_CONTROLS]:
            raise InputError(too_few_controls(few))
        kept = [name not in new for name in self.names]
        shifts, scales = [self.shift[kept]], [self.scale[kept]]
        varies = controls.sd > 0
        for rows in new.values():
            expected = controls.expected(design.covariates[rows])
            residuals = (X[rows] - expected)[:, varies] / controls.sd[varies]
            shift, scale = np.zeros(len(varies)), np.ones(len(varies))
            shift[varies], scale[varies] = _shrink(residuals, _widened(self.prior, residuals))
            # The transform scales about the centre, and controls do not lie there.
            shifts.append(shift * controls.sd + (1 - scale) * (expected.mean(axis=0) - self.centre))
            scales.append(scale)
        names = (*(name for name in self.names if name not in new), *new)
        return replace(self, names=names, shift=np.vstack(shifts), scale=np.vstack(scales))


def unseen_site(site: str, known: tuple[str, ...]) -> str:
    return (
        f"the model has not seen the site {site} (it knows {listing(known, 4)}).{hint(site, known)} "
        f"Learn it from at least {MIN_CONTROLS} of its controls with `orgp adapt`."
    )


def too_few_controls(sites: list[str]) -> str:
    return (
        f"A new site or scanner needs at least {MIN_CONTROLS} controls, and {listing(sites)}. "
        "Patients cannot stand in: "
        "their disease would be taken for the scanner's. Add controls, "
        "or name another class with --reference."
    )


def fit_harmoniser(X: Array, design: Design) -> Harmoniser:
    """Regress each of the scans' features X on site, class and covariates, and shrink the sites' effects."""
    assert design.sites is not None
    codes, site = np.unique(design.sites, return_inverse=True)
    names = tuple(design.site_names[code] for code in codes)
    later_classes = design.stages[:, None] == np.arange(1, design.stages.max() + 1)
    terms = np.hstack((later_classes, design.covariates))
    members = [np.flatnonzero(site == index) for index in range(len(names))]

    def site_means(values: Array) -> Array:
        return np.array([values[rows].mean(axis=0) for rows in members])

    within = terms - site_means(terms)[site]
    _refuse_confounding(terms, within, site, names)
    centre = X.mean(axis=0)
    residuals = X - centre
    residuals -= (terms - terms.mean(axis=0)) @ least_squares(within, residuals)
    sd = np.sqrt(np.mean((residuals - site_means(residuals)[site]) ** 2, axis=0))
    varying = varies(sd, centre)
    by_site = [residuals[rows][:, varying] / sd[varying] for rows in members]
    if not varying.any() or max(map(len, members)) < 2:
        raise InputError("No feature varies within a site. Does the site column name each person instead?")

    means = np.array([one.mean(axis=0) for one in by_site])
    variances = np.array([one.var(axis=0, ddof=1) for one in by_site if len(one) > 1])
    pooled = Prior(0.0, float(np.mean(means**2)), 1.0, float(variances.var()))
    shift, scale = np.zeros((len(names), len(centre))), np.ones((len(names), len(centre)))
    for index, one in enumerate(by_site):
        if len(one) < FEWEST_PEOPLE:  # its shift would be their scans
            continue
        # ComBat takes a site's prior from its own features, which is mostly noise for a handful of people.
        prior = _own(one) if len(one) >= MIN_CONTROLS and one.shape[1] > 1 else pooled
        shift[index, varying], scale[index, varying] = _shrink(one, prior)
    return Harmoniser(names, centre, shift * sd, scale, pooled)


def _refuse_confounding(terms: Array, within: Array, site: Indices, names: tuple[str, ...]) -> None:
    """Stop if some mix of class and covariates varies between sites but within none."""
    centred = terms - terms.mean(axis=0)
    basis, strength, _ = np.linalg.svd(
        centred / np.maximum(np.abs(centred).max(axis=0), 1e-9), full_matrices=False
    )
    basis = basis[:, strength > 1e-6]
    _, kept, mixes = np.linalg.svd(within @ least_squares(centred, basis), full_matrices=False)
    if kept.size and kept[-1] < 1e-6:
        level = basis @ mixes[-1]
        apart = np.abs(level - np.median(level)) > 1e-6 * np.abs(level).max()
        raise InputError(
            f"The site {listing(names[index] for index in np.unique(site[apart]))} cannot be told apart from "
            "a class or a covariate, so harmonising would remove that effect too. Sites must share a class, "
            "and a covariate must vary within a site. Merge sites, drop the covariate, or leave out --site."
        )


def _own(residuals: Array) -> Prior:
    means, variances = residuals.mean(axis=0), residuals.var(axis=0, ddof=1)
    return Prior(means.mean(), means.var(ddof=1), variances.mean(), variances.var(ddof=1))


def _widened(prior: Prior, residuals: Array) -> Prior:
    """Widen the stored prior to what a new site shows beyond sampling noise: few sites may have shaped it."""
    n, means, variances = len(residuals), residuals.mean(axis=0), residuals.var(axis=0, ddof=1)
    return prior._replace(
        shift_variance=max(prior.shift_variance, np.mean(means**2 - variances / n)),
        scale_variance=max(prior.scale_variance, np.mean((variances - 1) ** 2 - 2 * variances**2 / (n + 1))),
    )


def _shrink(residuals: Array, prior: Prior) -> tuple[Array, Array]:
    """Return one site's posterior shift g and scale d, under a normal and an inverse-gamma prior.

    g = (n t2 mean + d^2 g0) / (n t2 + d^2)        d^2 = (b + sum (r - g)^2 / 2) / (n / 2 + a - 1)
    """
    n, mean = len(residuals), residuals.mean(axis=0)
    spread = n * residuals.var(axis=0)
    a = 2 + prior.scale_mean**2 / max(prior.scale_variance, 1e-12)
    b = max(prior.scale_mean, 1e-12) * (a - 1)
    shift = mean
    for _ in range(200):
        previous = shift
        variance = (b + (spread + n * (mean - shift) ** 2) / 2) / (n / 2 + a - 1)
        shift = mean + (prior.shift_mean - mean) * variance / (n * prior.shift_variance + variance)
        if np.abs(shift - previous).max() < 1e-9:
            break
    return shift, np.sqrt(variance)
