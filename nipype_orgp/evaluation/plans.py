"""The designs that a study's options ask for, with their folds drawn and checked before the long work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..cohort import Cohort
from ..errors import InputError, listing
from ..limits import check_limit
from ..model import MIN_CONTROLS, Model, exclude_unscorable
from ..options import Evaluation
from .folds import Fold, Scheme, missing_classes
from .metrics import Array
from .selection import group_names

_MAX_INDICES = 200_000_000  # each fold lists everyone, at 8 bytes a person


@dataclass(frozen=True)
class Plan:
    title: str
    cohort: Cohort
    scheme: Scheme
    #: The folds of each repeat.
    repeats: list[list[Fold]]
    #: The model of the only fold, if it has been fitted already.
    model: Model | None = None

    @property
    def folds(self) -> list[Fold]:
        return [fold for folds in self.repeats for fold in folds]

    def by_site(self, rows: list[Array]) -> dict[str, list[str]]:
        """Return the IDs of the people at these positions, under their sites."""
        people = self.cohort.table.iloc[np.unique(np.concatenate(rows))]
        if people.empty:
            return {}
        return {str(site): list(ids) for site, ids in people.groupby(self.cohort.site)["participant_id"]}

    @property
    def adapted(self) -> dict[str, int]:
        """How many controls each held-out site was learned from, in one repeat."""
        controls = self.by_site([fold.controls for fold in self.repeats[0]])
        return {site: len(ids) for site, ids in controls.items()}

    @property
    def unadapted(self) -> dict[str, int]:
        """How many people were scored at each held-out site that could not be learned."""
        return {site: len(ids) for site, ids in self.by_site([fold.unadapted for fold in self.folds]).items()}

    @property
    def resampled(self) -> Array | None:
        """What the bootstrap draws whole, beside single rows: groups, or people if many have several rows."""
        is_repeated = self.cohort.repeats > 0.02 * len(self.cohort)
        return self.cohort.people if self.scheme.groups is None and is_repeated else self.scheme.groups

    def notes(self) -> Iterator[str]:
        """Yield what a reader of this design's metrics must know."""
        counts = np.bincount(self.cohort.stages[self.cohort.stages >= 0])
        for name, count in zip(self.cohort.classes, counts, strict=True):
            if count < self.scheme.n_folds:
                yield (
                    f"Class {name} has {count} people for {self.scheme.n_folds} folds, so some folds test "
                    "none of them. The metrics pool all folds, and count each person."
                )
        if repeats := self.cohort.repeats:
            yield (
                f"{repeats} of the {len(self.cohort)} scans may repeat a person who has another ID. No such "
                "scan is trained on while its twin is held out, but the counts include both."
            )
        if adapted := self.adapted:
            yield (
                "Each held-out site was learned from some of its controls, who are left out of the metrics: "
                f"{listing(f'{site} ({count})' for site, count in adapted.items())}."
            )
        if unadapted := self.unadapted:
            yield (
                f"These held-out sites have fewer than the {MIN_CONTROLS} people of class "
                f"{self.cohort.classes[self.scheme.reference]} needed to learn a site, so they were scored "
                "unadapted, and are also reported apart: "
                f"{listing((f'{site} ({n})' for site, n in unadapted.items()), 30)}. "
                "--reference names another class to learn from."
            )


def validate_test_cohort(model: Model, cohort: Cohort, training: Array, skip_invalid: bool) -> Cohort:
    """Check the test cohort as `orgp predict` would, units included, and exclude those who fail."""
    test = replace(cohort.take(~training), excluded=[], where="the --test cohort")
    test = exclude_unscorable(model, test, new_sites=True)
    test.refuse_unusable(skip_invalid=skip_invalid)
    valid = cohort.take(training | cohort.table["participant_id"].isin(test.table["participant_id"]))
    return replace(valid, excluded=[*cohort.excluded, *test.excluded])


def plan_cross_validation(title: str, cohort: Cohort, evaluation: Evaluation) -> Plan:
    groups, max_folds = None, len(np.unique(cohort.people[cohort.stages >= 0]))
    if evaluation.group is not None:
        names, groups = np.unique(group_names(cohort, evaluation.group), return_inverse=True)
        max_folds = len(names)
        if max_folds < 2:
            raise InputError(
                f"--group: everyone has {evaluation.group} = {names[0]}, so no group can be held out. "
                "Name a column with two values or more."
            )
    scheme = Scheme(min(evaluation.folds, max_folds), _site_codes(cohort), groups=groups)
    indices = scheme.n_folds * evaluation.repeats * len(cohort.stages)
    check_limit(indices, _MAX_INDICES, "folds x repeats x people", title, "Lower --folds or --repeats.")
    remedy = "Cross-validation needs each class in two people or more"
    if groups is not None:
        remedy = f"--group needs each class in two folds or more, by {evaluation.group}"
    return _plan(title, cohort, scheme, evaluation.repeats, evaluation, remedy)


def plan_independent(title: str, cohort: Cohort, training: Array, evaluation: Evaluation) -> Plan:
    scheme = Scheme(1, _site_codes(cohort), test=~training)
    return _plan(title, cohort, scheme, 1, evaluation, "--test needs each class in the training cohort")


def _plan(
    title: str, cohort: Cohort, scheme: Scheme, repeats: int, evaluation: Evaluation, remedy: str
) -> Plan:
    rng = np.random.default_rng(evaluation.seed)
    reference = cohort.stage_of(evaluation.reference) if evaluation.reference else 0
    scheme = replace(scheme, reference=reference, people=cohort.people)
    plan = Plan(title, cohort, scheme, [scheme.draw(cohort.stages, rng) for _ in range(repeats)])
    if len(missing := missing_classes(plan.folds, cohort.stages, len(cohort.classes))):
        names = [f"{cohort.classes[code]} (n = {(cohort.stages == code).sum()})" for code in missing]
        raise InputError(
            f"Nobody of class {listing(names)} in {cohort.sheet.path} is left to train on once people are "
            f"held out. {remedy}: merge the class with its neighbour, or leave it out of --order."
        )
    return plan


def _site_codes(cohort: Cohort) -> Array | None:
    return None if cohort.site is None else cohort.table[cohort.site].factorize(sort=True)[0]
