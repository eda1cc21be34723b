"""The table of a personal page: each feature's measurement, distance from controls and contribution."""

from math import erf, isfinite
from typing import NamedTuple

import numpy as np

from ..atlases import FRACTION, MEASURES, Feature
from .formatting import chance, number

DIGITS = 3


class Term(NamedTuple):
    """A line of the sum that gives the score; `shown` is `exact` as printed."""

    title: str
    exact: float
    shown: float
    measured: str = ""
    #: From controls, in their SDs, and then in words.
    distance: float = np.nan
    comparison: str = ""


def round_together(values: np.ndarray, total: float, digits: int = DIGITS) -> np.ndarray:
    """Round each value up or down so that they still add up to their rounded total (largest remainders)."""
    scaled = values * 10**digits
    units = np.floor(scaled)
    short = round(round(total, digits) * 10**digits - units.sum())
    units[np.argsort(units - scaled, kind="stable")[:short]] += 1
    return units / 10**digits


def measurement(feature: Feature, value: float, icv: float) -> str:
    """Print a value as it was measured: a fraction of the ICV goes back to mm3 if the ICV is known."""
    if not isfinite(value):
        return "not measured"
    if not feature.is_standard:  # its unit is the user's
        return f"{value:.4g}"
    if feature.unit == FRACTION and not isfinite(icv):
        return f"{100 * value:.3g}% of ICV"
    unit = MEASURES[feature.measure].unit
    size = number(value * icv if feature.unit == FRACTION else value, 2 if unit == "mm" else 0)
    return f"{size} {unit.replace('2', '²').replace('3', '³')}"


def comparison(feature: Feature, distance: float) -> str:
    """Put a distance from controls, in SDs, into words: the share of them that a normal law puts beyond it.

    >>> comparison(Feature.of("aseg", "Hippocampus", "", "volume"), -1.88)
    'smaller than 97%'
    """
    if not isfinite(distance):
        return ""
    words = MEASURES[feature.measure].comparatives if feature.atlas else ("lower", "higher")
    share = (1 + erf(abs(distance) / 2**0.5)) / 2
    return f"{words[distance > 0]} than {chance(share).replace('>', 'over ')}"
