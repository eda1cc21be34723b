"""Who is trained on and who is held out, in each fold."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..model import MIN_CONTROLS, stratified_folds
from .metrics import Array

#: More controls than this would sharpen a site's shift little, and are better spent on the metrics.
MAX_CONTROLS = 50


class Fold(NamedTuple):
    """Positions in the cohort. Whoever is held out is in `test` or in `controls`."""

    train: Array
    test: Array
    #: Controls used to adapt the model to a site that it was not trained on. They are never scored.
    controls: Array
    #: Those of `test` who are from such a site when it has too few controls.
    unadapted: Array


@dataclass(frozen=True)
class Scheme:
    """A way to hold people out: an independent cohort, whole groups, or else stratified folds."""

    n_folds: int
    #: Each person's code from 0, or None.
    sites: Array | None = None
    groups: Array | None = None
    #: The mask of an independent test cohort.
    test: Array | None = None
    #: The stage of the people that a new site is learned from.
    reference: int = 0
    #: A number that the rows of one person share. None if every row is another person.
    people: Array | None = None

    def person_numbers(self, n: int) -> Array:
        return np.arange(n) if self.people is None else self.people

    def draw(self, stages: Array, rng: np.random.Generator) -> list[Fold]:
        """Split the cohort. People at stage -1 are held out once like anyone else, and never trained on."""
        if self.test is not None:
            return [self._fold(self.test, stages, rng)]
        numbers = (
            self._stratify(stages, rng) if self.groups is None else self._assign_groups(self.groups, rng)
        )
        return [self._fold(numbers == number, stages, rng) for number in range(self.n_folds)]

    def _stratify(self, stages: Array, rng: np.random.Generator) -> Array:
        # Spreading each site over the folds too keeps a small one in every training set.
        strata = stages if self.sites is None else stages * (self.sites.max() + 1) + self.sites
        people, trained = self.person_numbers(len(stages)), stages >= 0
        numbers = np.empty(people.max() + 1, dtype=int)
        numbers[people[trained]] = stratified_folds(strata[trained], self.n_folds, rng, people[trained])
        others = np.setdiff1d(people, people[trained])
        numbers[others] = rng.permutation(len(others)) % self.n_folds
        return numbers[people]

    def _assign_groups(self, groups: Array, rng: np.random.Generator) -> Array:
        """Give each group, in random order, to the smallest fold so far. No label is read."""
        sizes = np.bincount(groups)
        fold_of_group = np.empty(len(sizes), dtype=int)
        folds = [(0, number) for number in range(self.n_folds)]
        for group in rng.permutation(len(sizes)):
            size, fold_of_group[group] = folds[0]
            heapq.heapreplace(folds, (size + sizes[group], fold_of_group[group]))
        return fold_of_group[groups]

    def _fold(self, held: Array, stages: Array, rng: np.random.Generator) -> Fold:
        people = self.person_numbers(len(stages))
        # Someone who is in two groups or cohorts is not trained on while either is held out.
        train = ~np.isin(people, people[held]) & (stages >= 0)
        controls, unadapted = np.zeros((2, len(stages)), dtype=bool)
        if self.sites is not None:
            for site in np.setdiff1d(self.sites[held], self.sites[train]):
                here = held & (self.sites == site)
                candidates = np.flatnonzero(here & (stages == self.reference))
                if len(candidates) < MIN_CONTROLS:
                    unadapted |= here
                else:
                    count = np.clip(len(candidates) // 2, MIN_CONTROLS, MAX_CONTROLS)
                    controls[rng.choice(candidates, count, replace=False)] = True
        test = held & ~np.isin(people, people[controls])
        return Fold(*map(np.flatnonzero, (train, test, controls, unadapted & test)))


def missing_classes(folds: list[Fold], stages: Array, n_classes: int) -> Array:
    """Return the classes that some fold has no training example of."""
    counts = np.array([np.bincount(stages[fold.train], minlength=n_classes) for fold in folds])
    return np.flatnonzero((counts == 0).any(axis=0))
