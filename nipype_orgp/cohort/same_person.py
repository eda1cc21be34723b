"""Rows of a cohort that are, or may be, one person under two IDs. Such rows are held out together."""

import logging
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from ..errors import listing
from ..freesurfer.sessions import COHORT_ID
from ..tables import Table, id_key
from ..tables.names import person_columns

logger = logging.getLogger(__name__)

Codes = NDArray[np.intp]
Matrix = NDArray[np.float64]

#: A larger set of rows is a site or a family of IDs, not one person.
_MOST_SCANS = 15
#: Fewer features than this do not tell people apart, and more add little.
_FEWEST_FEATURES, _MOST_FEATURES = 10, 60
_FEWEST_SCANS = 20
#: How many scans on either side, in the order of their main component, each one is compared with.
_REACH = 1_000
_END_PARTS = (re.compile(r"(?<=\d)[A-Za-z]$|[_. -]+[^_. -]+$"), re.compile(r"^[^_. -]+[_. -]+"))


def find_people(names: Sequence[str], X: Matrix, sheet: Table) -> Codes:
    """Return a number for each row, from 0 in order of appearance, that one person's rows share.

    `names`, the MRI features `X` and `sheet` are row-aligned. Linking two people by mistake only puts them in
    one fold, so a likeness is enough.
    """
    people = np.arange(len(names))
    Z = _normal_scores(X)
    keys = pd.Series([id_key(found[0] if (found := COHORT_ID.search(name)) else name) for name in names])
    evidence = [
        (logging.WARNING, "have identical measurements", identical_scans(X)),
        *((logging.WARNING, f"have one {column}", codes) for column, codes in listed_together(sheet)),
        (logging.WARNING, "have IDs that spell one person's", _numbered(keys)),
        *((logging.INFO, "have like measurements and IDs", _same_stem(names, end, Z)) for end in _END_PARTS),
        (logging.INFO, "are as alike as two scans of one person", _alike(Z)),
    ]
    for level, reason, codes in evidence:
        first = _first_rows(codes)
        if len(new := np.flatnonzero(people != people[first])):
            pairs = listing((f"{names[first[row]]} and {names[row]}" for row in new.tolist()), 3)
            logger.log(level, "Kept in one fold, as they %s: %s.", reason, pairs)
            people = _linked(len(names), np.r_[new, np.arange(len(names))], np.r_[first[new], people])
    return pd.factorize(people)[0]


def identical_scans(X: Matrix) -> Codes:
    """Number the rows so that copies share a number, unless the features are so coarse that chance could."""
    frame, n = pd.DataFrame(X[:, :_MOST_FEATURES]), len(X)
    codes = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    distinct = frame[~pd.Series(codes).duplicated()]
    if len(distinct) == n:
        return codes
    ties = [(column.value_counts(normalize=True) ** 2).sum() for _, column in distinct.items()]
    return codes if np.prod(ties) * n * n / 2 < 0.01 else np.arange(n)


def listed_together(sheet: Table) -> Iterator[tuple[str, Codes]]:
    """Yield the sheet's further columns of people, such as a PTID beside the ID of each scan."""
    for column in (sheet.columns[position] for position in person_columns(sheet.header)):
        if column != sheet.id_column:
            codes = _numbered(sheet.text(column).str.casefold())
            if np.bincount(codes).max() <= min(_MOST_SCANS, codes.max()):  # unlike `patient`, yes or no
                yield column, codes


def _same_stem(names: Sequence[str], end: re.Pattern[str], Z: Matrix) -> Codes:
    """Link P01a and P01b, if such rows are much more alike than others. Two people of a site are not."""
    codes = _numbered(pd.Series([end.sub("", name) for name in names]))
    first = _first_rows(codes)
    later = np.flatnonzero(first != np.arange(len(codes)))
    if not len(later) or np.bincount(codes).max() > min(_MOST_SCANS, codes.max()):
        return np.arange(len(codes))
    within, between = np.median(np.mean((Z[later] - Z[first[later]]) ** 2, axis=1)), 2 * Z.var(axis=0).mean()
    return codes if within < 0.4 * between else np.arange(len(codes))


def _alike(Z: Matrix) -> Codes:
    """Link scans that lie much nearer to each other than to their other neighbours."""
    n, p = Z.shape
    if p < _FEWEST_FEATURES or n < _FEWEST_SCANS:
        return np.arange(n)
    # What is a person's own lies in the minor components, so whiten as far as the sample allows.
    variances, axes = np.linalg.eigh(Z.T @ Z / n)
    shrinkage = np.clip(p / n, 0.3, 1)
    W = Z @ axes / np.sqrt((1 - shrinkage) * np.maximum(variances, 0) + shrinkage)
    order = np.argsort(W[:, -1], kind="stable")
    W = W[order].astype(np.float32)
    squares = (W**2).sum(axis=1)
    # Distances between strangers vary by about 1 / sqrt(p) of themselves, and by more without whitening.
    bound = ((1 - 2.1 / np.sqrt(p)) * np.interp(shrinkage, [0.3, 1], [1, 0.83])) ** 2
    neighbour = min(_MOST_SCANS + 1, n // 3)
    rows, others = [], []
    for start in range(0, n, _REACH // 2):
        block, near = (
            slice(start, start + _REACH // 2),
            slice(max(0, start - _REACH), start + 3 * _REACH // 2),
        )
        D = -2 * W[block] @ W[near].T
        D += squares[block, None]
        D += squares[near]
        usual = np.partition(D, neighbour, axis=1)[:, neighbour]
        row, other = np.divmod(np.flatnonzero(bound * usual[:, None] > D), D.shape[1])
        rows.append(order[start + row])
        others.append(order[near.start + other])
    row, other = np.concatenate(rows), np.concatenate(others)
    mutual = np.isin(row * n + other, other * n + row)
    codes = _linked(n, row[mutual], other[mutual])
    return np.where(np.bincount(codes)[codes] <= _MOST_SCANS, codes, np.arange(n))


def _normal_scores(X: Matrix) -> Matrix:
    """Some of the columns, each made standard normal by its ranks so that no outlier sets the scale."""
    some = X[:, np.linspace(0, X.shape[1] - 1, min(X.shape[1], _MOST_FEATURES)).round().astype(int)]
    scores = np.empty(some.shape, order="F")
    for column, values in enumerate(some.T):
        _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
        scores[:, column] = ndtri((ties.cumsum() - ties / 2) / len(X))[which]
    return scores


def _numbered(keys: pd.Series) -> Codes:
    """A number per key. Each empty key is its own."""
    return pd.factorize(keys.astype(object).where(keys != "", pd.Series(range(len(keys)), dtype=object)))[0]


def _first_rows(codes: Codes) -> Codes:
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    return first[which]


def _linked(n: int, rows: Codes, others: Codes) -> Codes:
    """For each of `n` rows, the first row that a chain of these links leads to."""
    first = np.arange(n)
    while (first[rows] != first[others]).any():
        lower = np.minimum(first[rows], first[others])
        np.minimum.at(first, rows, lower)
        np.minimum.at(first, others, lower)
    return first
