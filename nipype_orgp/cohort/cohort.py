"""`Cohort`, the labelled people of a study, and loading it from sources and a participants' sheet."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import limits
from ..atlases import Feature
from ..errors import Exclusion, InputError, hint, listing, people, refuse_unusable
from ..features import require_icv
from ..freesurfer import SESSION_COLUMNS
from ..options import FOLLOW_UP, Study
from ..tables import Table
from .checks import CONFOUNDS, check_study
from .classes import find_classes, label_rows, label_values
from .exports import name_timepoints, refuse_repeated_records, rename_timepoints
from .follow_up import FollowUp, read_follow_up
from .roles import assign_roles, check_roles, features_of, ignored_in_sources, roles_in_test
from .same_person import find_people
from .scans import Scans, Sources, Variable, as_list, read_scans
from .sheet.baseline import NO_SCAN, pair_scans
from .sheet.joining import SheetTables, join, read_sheets
from .sheet.longitudinal import longitudinal_scans
from .values import match_class, says_simulated

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort(Scans):
    """The people of a study: one scan of each, with their class and their row of the sheet."""

    #: Each person's row of the participants' sheet.
    sheet: Table
    #: The sheet's column of labels.
    label: str
    #: Each person's label, which is a class or the name of a group that is scored but not trained on.
    labels: NDArray[np.str_]
    #: The classes, mildest first.
    classes: tuple[str, ...]
    #: The values of the label that each class of `--class` stands for.
    class_values: Mapping[str, tuple[str, ...]]
    #: Each person's index into `classes`, or -1 if their label is no class.
    stages: NDArray[np.intp]
    #: A number that rows share if they may be one person under several IDs. Such rows stay in one fold.
    people: NDArray[np.intp]
    #: The sheet's people whom `--where` or `--class` leaves out, under the reason.
    left_out: Mapping[str, list[str]]
    #: The people with a scan whom the sheet does not list or label.
    unlisted: list[str]
    #: Every scan of the people who were scanned more than once, or None if nobody was.
    longitudinal: Scans | None = None
    #: How `--where` chose among the people at risk by what became of them, or "".
    chosen_by_outcome: str = ""

    @staticmethod
    def of(features: pd.DataFrame, sheet: pd.DataFrame, **options: Any) -> "Cohort":
        """Join two DataFrames as `load_cohort` joins files.

        Parameters
        ----------
        features : DataFrame
            A row per scan. By default, every numeric column is a feature.
        sheet : DataFrame
            The participants' sheet.
        **options
            The options of a `Study`.

        Returns
        -------
        Cohort

        Examples
        --------
        >>> Cohort.of(features, sheet, covariates=["age"])  # doctest: +SKIP
        """
        options.setdefault("features", "all")
        return load_cohort(features, Study(participants=sheet, **options))

    @property
    def n_duplicates(self) -> int:
        """The number of rows that may be a further scan of someone in another row."""
        return len(self.people) - len(np.unique(self.people))

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """The times to conversion, if the sheet has `months_followed` and `months_to_conversion`."""
        if not all(map(self.sheet.find, FOLLOW_UP)):
            return None
        classes = pd.Series(np.where(self.stages >= 0, self.labels, ""))
        return read_follow_up(
            self.sheet, label_values(self.sheet, self.label), classes, self.chosen_by_outcome
        )

    def stage_of(self, text: str) -> int:
        """Return the stage of the class that `text` names, or that has it among its values."""
        names = {value: name for name, values in self.class_values.items() for value in values}
        names |= {name: name for name in self.classes}
        return self.classes.index(names[match_class(text, names)])

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            super().take(rows),
            sheet=self.sheet.take(rows),
            labels=self.labels[rows],
            stages=self.stages[rows],
            people=self.people[rows],
        )


class Trained(NamedTuple):
    """What a study must take from a saved model in order to test it."""

    features: Sequence[Feature]
    #: The model's own reader of scans.
    read: Callable[[Sources], Scans]
    variables: Sequence[Variable]
    #: The blocks that a person may lack.
    optional: Collection[str]
    label: str
    classes: Sequence[str]
    class_values: Mapping[str, Sequence[str]]


def load_cohort(
    sources: Sources,
    study: Study,
    *,
    ignore: Sequence[str] = (),
    earlier: Sequence[Exclusion] = (),
    trained: Trained | None = None,
) -> Cohort:
    """Read the scans and the study's tables, and join them.

    Parameters
    ----------
    sources : path or DataFrame, or a list of them
        SUBJECTS_DIRs, subjects' folders or tables.
    study : Study
        The participants' sheet, and who and what is modelled.
    ignore : sequence of str
        Columns that other options name, which are therefore not features.
    earlier : sequence of Exclusion
        Scans that a previous step left out of `sources`, so that their true reasons are reported.
    trained : Trained, optional
        The features, variables and classes of a saved model that is to be tested on these people.

    Returns
    -------
    Cohort

    Raises
    ------
    InputError
        If a labelled person is unusable and `study.skip_invalid` is not set. One error lists them all.

    Examples
    --------
    >>> load_cohort("subjects", Study(participants="participants.tsv")).classes  # doctest: +SKIP
    """
    _, cohort = load_study(sources, study, ignore=ignore, earlier=earlier, trained=trained)
    return cohort


def load_study(
    sources: Sources,
    study: Study,
    *,
    ignore: Sequence[str] = (),
    earlier: Sequence[Exclusion] = (),
    trained: Trained | None = None,
) -> tuple[Scans, Cohort]:
    """Return every scan of `sources`, labelled or not, and the cohort that `load_cohort` returns."""
    # Reading the scans is the slow part, so mistakes in the options are caught before it.
    sheet, extra = read_sheets(study)
    if sheet is None:
        raise InputError("A study needs a sheet of IDs and labels. Name it with --participants.")
    sheet.preload([*SESSION_COLUMNS, *study.columns, *ignore, *CONFOUNDS])
    sheet, timepoints = name_timepoints(sheet)
    sources = as_list(sources)
    if trained:
        roles = roles_in_test(study, sheet, trained.label, trained.variables, ignore)
        known = {name: tuple(trained.class_values.get(name, ())) for name in trained.classes}
        labels = label_rows(sheet, roles.label, study, known)
        scans = trained.read(sources)
    else:
        roles = assign_roles(study, sheet, extra, ignore)
        labels = label_rows(sheet, roles.label, study, known={})
        scans = read_scans(sources, replace(study, ignore=ignored_in_sources(roles, study, sources)))
        require_icv(scans.feature_types, study.head_size, scans.where)
    scans = rename_timepoints(replace(scans, excluded=[*earlier, *scans.excluded]), timepoints)
    if clash := set(extra).intersection(scans.blocks):
        raise InputError(
            f"--extra cannot be named {listing(clash)}, as the scans' features are. Choose another name."
        )

    in_use = [name for name in roles.named if name not in (study.id, study.session, *study.ignore)]
    columns = [column for column in dict.fromkeys(map(sheet.find, in_use)) if column]
    pairing = pair_scans(scans.table, scans.excluded, sheet, labels, columns)
    sheet, rows, classes = pairing.sheet, pairing.sheet_rows, labels.classes
    check_roles(sheet, roles.label, roles.variables)  # Only now is it known which column is the ID.
    if not (study.classes or study.order or study.cut or trained):
        # A label that only later visits have is no class.
        classes = find_classes(pd.Series(labels.names[pairing.first_rows]), None, sheet, roles.label)
    for reason, names in pairing.left_out.items():
        logger.info("The study leaves out %s, whose %s: %s.", people(len(names)), reason, listing(names, 3))
    cohort = Cohort(
        **vars(replace(scans.take(pairing.scan_rows), excluded=pairing.excluded)),
        sheet=sheet.take(rows),
        label=roles.label,
        labels=labels.names[rows],
        classes=classes,
        class_values=labels.class_values,
        stages=pd.Index(classes).get_indexer(labels.names[rows]),
        people=np.arange(len(rows)),
        left_out=pairing.left_out,
        unlisted=pairing.unlisted,
        chosen_by_outcome=labels.chosen_by_outcome,
    )
    refuse_repeated_records(cohort.sheet)
    optional = trained.optional if trained else extra
    cohort = join(cohort, roles.variables, SheetTables(sheet, extra), labelled_rows=rows, optional=optional)
    features = trained.features if trained else (*cohort.feature_types, *features_of(cohort.variables))
    simulated = cohort.simulated or says_simulated(cohort.sheet)
    cohort = replace(
        cohort, feature_types=tuple(features), excluded=sorted(cohort.excluded), simulated=simulated
    )

    _refuse_unusable_people(cohort, skip_invalid=study.skip_invalid)
    staged = pd.Series(pd.Categorical.from_codes(cohort.stages, pd.Index(classes)), name=cohort.label)
    if not trained:
        check_study(cohort, cohort.sheet, staged, roles.trusted)
    elif staged.nunique() < 2:
        values = sorted(set(cohort.sheet.text(cohort.label)) - {""})
        raise InputError(
            f"A test needs people of two or more of the model's classes ({listing(classes, 12)}), and column "
            f"{cohort.label!r} of {sheet.path} holds {listing(values, 12)}. Name another column with "
            f"--label, or list each class's values, as in --class '{classes[0]}=CN'."
        )
    _log_counts(cohort)
    X = cohort.table[scans.features].to_numpy(dtype=float)
    numbers = find_people(cohort.text_column("participant_id").tolist(), X, cohort.sheet)
    return scans, replace(cohort, people=numbers, longitudinal=longitudinal_scans(scans, cohort, sheet))


def _refuse_unusable_people(cohort: Cohort, *, skip_invalid: bool) -> None:
    """List the unusable people in one error, with the scans that may be theirs under another spelling."""
    where = str(cohort.sheet.path)
    try:
        refuse_unusable(cohort.excluded, usable=len(cohort), where=where, skip_invalid=skip_invalid)
    except InputError as error:
        if cohort.unlisted and any(one.reason == NO_SCAN for one in cohort.excluded):
            unlabelled = f"These scans have no label: {listing(cohort.unlisted)}."
            raise InputError(f"{error}\nThey may be spelled otherwise. {unlabelled}") from None
        raise


def _log_counts(cohort: Cohort) -> None:
    counts = Counter(cohort.labels.tolist())
    logger.info("The classes are %s.", " < ".join(f"{name} ({counts[name]:,})" for name in cohort.classes))
    untrained = [name for name in counts if name not in cohort.classes]
    if untrained:
        sizes = [f"{name} ({counts[name]:,})" for name in sorted(untrained)]
        logger.info("These labels are scored but not trained on: %s.", listing(sizes, limits.CLASSES))
    for name in untrained:
        nearest = hint(name, cohort.classes)
        if nearest and not name.startswith("MCI-c"):  # MCI-c24 is a group of its own, not a misspelling.
            logger.warning("The label %r is not a class, so it is not trained on.%s", name, nearest)
    if cohort.unlisted:
        who, names = people(len(cohort.unlisted)), listing(cohort.unlisted, 4)
        logger.info("The study leaves out %s with a scan but no label: %s.", who, names)
    if cohort.excluded:
        logger.warning("The study leaves out %s whose data cannot be used.", people(len(cohort.excluded)))
