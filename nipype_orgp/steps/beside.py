"""One output file, and the excluded.tsv that goes beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import Exclusion, InputError
from ..output import PathLike, staged
from ..tables import write_excluded


@contextmanager
def staged_with_excluded(
    out: PathLike, excluded: Sequence[Exclusion] | None, inputs: Sequence[PathLike | None]
) -> Iterator[Path]:
    """Yield where to write `out`. It lands together with excluded.tsv, unless `excluded` is None."""
    out = Path(out)
    if excluded is not None and out.name.casefold() == "excluded.tsv":
        raise InputError(f"{out} is where the skipped subjects are listed. Choose another name.")
    with staged(out.parent, inputs=inputs) as folder:
        yield folder / out.name
        if excluded is not None:
            write_excluded(excluded, folder / "excluded.tsv")
