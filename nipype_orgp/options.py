"""The settings of a study and of its evaluation, with their defaults, shared by every interface."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .output import PathLike

FEATURE_SETS = ("paper", "available", "volumes", "thickness", "all")
PAPER_CLASSES = ("CTL", "MCI-s", "MCI-c", "AD")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Who is in a study and what is modelled: the command line's STUDY options."""

    participants: PathLike
    id: str | None = None
    label: str = "group"
    order: tuple[str, ...] | None = None
    covariates: tuple[str, ...] = ()
    site: str | None = None
    extra: Mapping[str, PathLike] = field(default_factory=dict)
    #: One of FEATURE_SETS. None takes every feature of a features.tsv, and the paper's from other sources.
    features: str | None = "paper"
    skip_invalid: bool = False

    @property
    def files(self) -> list[PathLike]:
        return [self.participants, *self.extra.values()]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a study is evaluated: the options of `orgp evaluate`."""

    folds: int = 10
    repeats: int = 1
    seed: int = 0
    permutations: int = 0
    split: str | None = None
    clinical: str | None = None
    #: The (column, value) of the participants' sheet that marks an independent test cohort.
    test: tuple[str, str] | None = None
    group: str | None = None
    #: Worker processes; None uses every core that this process may run on.
    nprocs: int | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that these options name, which are therefore never features."""
        return [name for name in (self.clinical, self.group, self.test and self.test[0]) if name]
