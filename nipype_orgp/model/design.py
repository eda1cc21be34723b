"""A table of scans as the arrays that fitting and scoring work on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..gp import Array, Indices

if TYPE_CHECKING:
    from ..cohort import Cohort


@dataclass(frozen=True)
class Columns:
    """The columns that a model reads."""

    blocks: dict[str, list[str]]  # the MRI features first
    covariates: dict[str, list[str] | None]  # a category's levels, or None for a number
    site: str | None
    #: For each numeric column from a sheet, the codes (-4, 999) that training shows cannot be measurements.
    missing: dict[str, list[float]]

    @classmethod
    def of(cls, cohort: Cohort) -> Columns:
        from ..cohort import missing_codes  # a plain model is scored without loading it

        table = cohort.table
        levels = {
            name: None if pd.api.types.is_numeric_dtype(table[name]) else sorted(table[name].unique())
            for name in cohort.covariates
        }
        blocks = {name: list(features) for name, features in cohort.blocks.items()}
        numbers = [name for name in levels if levels[name] is None]
        numbers += [name for block, features in blocks.items() if block != "mri" for name in features]
        return cls(blocks, levels, cohort.site, {name: missing_codes(table[name]) for name in numbers})

    @property
    def features(self) -> list[str]:
        return [feature for features in self.blocks.values() for feature in features]

    @property
    def block_numbers(self) -> Indices:
        return np.repeat(np.arange(len(self.blocks)), [len(features) for features in self.blocks.values()])

    def design(
        self, table: pd.DataFrame, stages: Indices | None = None, classes: tuple[str, ...] = ()
    ) -> Design:
        """Pick the columns out of `table` by name. Without `stages`, nobody has a label."""
        terms = [np.empty((len(table), 0))]
        for name, levels in self.covariates.items():
            if levels is None:
                terms.append(table[[name]].to_numpy(dtype=float))
            else:
                terms.append(table[[name]].to_numpy(dtype=str) == np.array(levels[1:], dtype=str))
        sites, site_names = None, []
        if self.site is not None:
            sites, site_names = pd.factorize(table[self.site].astype(str), sort=True)
        return Design(
            X=np.ascontiguousarray(table[self.features].to_numpy(dtype=float)),
            stages=np.full(len(table), -1) if stages is None else np.asarray(stages, dtype=np.intp),
            covariates=np.hstack(terms),
            sites=sites,
            site_names=tuple(site_names),
            blocks=self.block_numbers,
            classes=classes,
        )


@dataclass(frozen=True)
class Design:
    """One row per scan."""

    X: Array  # (n, d)
    stages: Indices  # (n,), an index into `classes`, or -1 for no label
    covariates: Array  # (n, c)
    sites: Indices | None  # (n,), an index into `site_names`
    site_names: tuple[str, ...]
    blocks: Indices  # (d,), 0 for MRI
    classes: tuple[str, ...]

    @classmethod
    def of(cls, cohort: Cohort) -> Design:
        return Columns.of(cohort).design(cohort.table, cohort.stages, cohort.classes)

    @property
    def mri(self) -> slice:
        """The columns of X that come from the scanner."""
        return slice(np.count_nonzero(self.blocks == 0))

    def take(self, rows: Any) -> Design:
        """Return the rows at these positions, or under this mask."""
        sites = None if self.sites is None else self.sites[rows]
        return replace(
            self, X=self.X[rows], stages=self.stages[rows], covariates=self.covariates[rows], sites=sites
        )
