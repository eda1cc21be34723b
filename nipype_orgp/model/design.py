"""A cohort as the arrays that fitting and scoring work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..atlases import Feature
from ..cohort import PREDICTORS, Cohort, Variable
from ..features import needs_icv, share_groups
from ..gp import Array, Indices

#: A large sample has this many people in every class, and this many in all for each feature.
_LARGE_CLASS, _LARGE_PER_FEATURE = 2_000, 200


@dataclass(frozen=True, eq=False)
class Layout:
    """What the features' types imply for the columns of X, worked out once for all the fits of a study."""

    features: tuple[Feature, ...]
    head_size: str = "icv"

    @cached_property
    def scan(self) -> slice:
        """The columns that come from the scanner."""
        return slice(sum(feature.of_scan for feature in self.features))

    @cached_property
    def shares(self) -> list[tuple[Indices, Array]]:
        """For each family that is taken as shares: its columns, and how many sides each stands for."""
        groups = share_groups(self.features, self.head_size)
        return [
            (np.array(one), np.array([len(self.features[j].sides) for j in one], float)) for one in groups
        ]

    @cached_property
    def areas(self) -> list[int]:
        """The columns that are still to be divided by the ICV. Volumes come as fractions of it."""
        divided = needs_icv(self.features, self.head_size) if self.head_size else []
        return [self.features.index(feature) for feature in divided if feature.unit == "mm2"]

    @cached_property
    def untyped(self) -> np.ndarray:
        """Marks the columns that are of no atlas."""
        return np.array([not feature.atlas for feature in self.features])

    @cached_property
    def pairs(self) -> Indices:
        """The columns (2, k) of the regions that have both sides: the left ones, then the right."""
        columns = {
            one.standard(): j for j, one in enumerate(self.features) if one.is_standard and one.hemisphere
        }
        found = [
            (j, columns.get(one.standard(hemisphere="right")))
            for one, j in columns.items()
            if one.hemisphere == "left"
        ]
        return np.array([pair for pair in found if pair[1] is not None], dtype=np.intp).reshape(-1, 2).T

    @cached_property
    def blocks(self) -> Indices:
        """Each column's block, numbered from 0."""
        return pd.factorize(np.array([feature.block for feature in self.features]))[0]

    @cached_property
    def extra(self) -> dict[str, Indices]:
        """The columns of each block that someone may lack: those of `--extra`."""
        names = np.array([one.block * (not one.of_scan) for one in self.features])
        return {
            name: np.flatnonzero(names == name)
            for name in dict.fromkeys(names.tolist())
            if name not in ("", PREDICTORS)
        }

    @cached_property
    def required(self) -> Indices:
        """The columns that nobody may lack."""
        return np.setdiff1d(np.arange(len(self.features)), np.concatenate([[], *self.extra.values()]))

    @cached_property
    def priors(self) -> Indices:
        """The prior variance of each column of `rotate(Z, pairs)`: a block's differences have their own."""
        numbers = self.blocks.copy()
        numbers[self.pairs[1]] += len(numbers)
        return np.unique(numbers, return_inverse=True)[1]


@dataclass(frozen=True)
class Design:
    """One row per scan."""

    X: Array  # (n, d)
    stages: Indices  # (n,), an index into `classes`, or -1 for no label
    covariates: Array  # (n, c), with a term for every level of a category
    sites: Indices | None  # (n,), an index into `site_names`
    site_names: tuple[str, ...]
    layout: Layout
    classes: tuple[str, ...]
    icv: Array  # (n,), NaN where it is not known
    people: Indices | None = None  # (n,), shared by the rows of one person
    #: Whether a fit to some of these rows must be ready for others that lack a block.
    may_lack: bool = True

    @classmethod
    def of(
        cls, cohort: Cohort, layout: Layout | None = None, variables: Sequence[Variable] | None = None
    ) -> "Design":
        """Pick the columns out of a cohort's table, as a model's `layout` and `variables` say, or its own."""
        layout = layout or Layout(cohort.feature_types, cohort.head_size)
        table, terms = cohort.table, [np.empty((len(cohort), 0))]
        levels: dict[str, Array] = {}
        sites, site_names = None, []
        for one in cohort.variables if variables is None else variables:
            if one.role == "site":
                sites, site_names = pd.factorize(table[one.name].astype(str), sort=True)
            elif one.levels is None:
                terms += [table[[one.name]].to_numpy(dtype=float)] * (one.role == "covariate")
            else:
                indicators = table[[one.name]].to_numpy(dtype=str) == np.array(one.levels, dtype=str)
                terms += [indicators] * (one.role == "covariate")
                levels |= {f"{one.name}={level}": indicators[:, k] for k, level in enumerate(one.levels)}
        # A scan's volumes may have been read in another unit than the model's, and so under other names.
        names = [*cohort.features[layout.scan], *(one.name for one in layout.features[layout.scan.stop :])]
        return cls(
            X=np.ascontiguousarray(
                (table.assign(**levels) if levels else table)[names].to_numpy(dtype=float)
            ),
            stages=cohort.stages if cohort.classes else np.full(len(cohort), -1),
            covariates=np.hstack(terms),
            sites=sites,
            site_names=tuple(site_names),
            layout=layout,
            classes=cohort.classes,
            icv=table["icv"].to_numpy(dtype=float),
            people=cohort.people if cohort.classes else None,
            may_lack=any(table[names[columns[0]]].hasnans for columns in layout.extra.values()),
        )

    @property
    def is_large(self) -> bool:
        """Whether there are so many people that half of them give nearly the same model."""
        stages = self.stages[self.stages >= 0]
        if self.people is not None:
            stages = stages[np.unique(self.people[self.stages >= 0], return_index=True)[1]]
        smallest = np.bincount(stages, minlength=len(self.classes)).min()
        return bool(smallest >= _LARGE_CLASS and len(stages) >= _LARGE_PER_FEATURE * self.X.shape[1])

    def lacking(self) -> dict[str, np.ndarray]:
        """Mark the scans that lack each extra block."""
        return {name: np.isnan(self.X[:, columns[0]]) for name, columns in self.layout.extra.items()}

    def take(self, rows: Any) -> "Design":
        """Return the rows at these positions, or under this mask."""
        arrays = {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})
