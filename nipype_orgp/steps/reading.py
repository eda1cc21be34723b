"""Reading a study from files: where `orgp fit`, `evaluate` and `run` all begin."""

from collections.abc import Sequence

from ..cohort import Cohort, load_study
from ..options import Study, Training
from ..paths import PathLike
from ..tables import read_excluded


def read_study(
    sources: Sequence[PathLike], study: Study, training: Training, *excluded_files: PathLike | None
) -> tuple[Cohort, Cohort]:
    """Return every scan, and the study's cohort. The files list scans that earlier steps left out."""
    earlier = [one for file in excluded_files if file for one in read_excluded(file)]
    return load_study(sources, study, ignore=training.columns, earlier=earlier)
