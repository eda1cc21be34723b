"""`orgp labels`: a table of visits in, a participants' sheet out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..cohort import label_visits
from ..errors import refuse_unusable
from ..output import PathLike
from ..tables import read_table, write_table
from .outputs import staged_with_excluded


def export_labels(
    visits: PathLike,
    out: PathLike,
    *,
    horizon: float = 12,
    id: str | None = None,
    session: str | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    diagnosis: Sequence[str] = (),
    codes: Mapping[str, str] | None = None,
    clinical: Sequence[str] = (),
    window: float | None = None,
    skip_invalid: bool = False,
) -> Path:
    """Write each person's group at `horizon` months to `out`. The options are those of `label_visits`."""
    out = Path(out)
    sheet, excluded = label_visits(
        read_table(visits, id_column=id, session=session),
        horizon=horizon,
        time=time,
        time_unit=time_unit,
        diagnosis=diagnosis,
        codes=codes,
        clinical=clinical,
        window=window,
    )
    refuse_unusable(excluded, usable=len(sheet), where=str(visits), skip_invalid=skip_invalid)
    with staged_with_excluded(out, excluded if skip_invalid else None, [visits]) as path:
        write_table(sheet, path)
    return out
