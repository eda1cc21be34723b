"""One output file, and the excluded.tsv that goes beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import Exclusion
from ..output import EXCLUDED_FILE, PathLike, check_beside_excluded, staged
from ..tables import write_excluded


@contextmanager
def staged_with_excluded(
    out: PathLike, excluded: Sequence[Exclusion] | None, inputs: Sequence[PathLike | None]
) -> Iterator[Path]:
    """Yield where to write `out`. It lands together with excluded.tsv, unless `excluded` is None."""
    out = Path(out)
    if excluded is not None:
        check_beside_excluded(out)
    with staged(out.parent, inputs=inputs) as folder:
        yield folder / out.name
        if excluded is not None:
            write_excluded(excluded, folder / EXCLUDED_FILE)
