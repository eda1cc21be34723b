"""What the steps write: one file with its list of exclusions, or the named files of a folder."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import product, starmap
from pathlib import Path

from ..atlases import MEASURES
from ..errors import Exclusion
from ..manifest import foreign
from ..output import staged, staged_file, transaction
from ..paths import (
    EVALUATION_FILES,
    EXCLUDED_FILE,
    MAP_KINDS,
    PAGES_FOLDER,
    PAGES_INDEX,
    SUMMARY_FILE,
    PathLike,
)
from ..tables import write_excluded
from ..targets import check_targets, excluded_path

logger = logging.getLogger(__name__)


def image_name(kind: str, measure: str | None, side: str | None = None) -> str:
    """Name a NIfTI map, or the GIFTI map of side L or R. Give `measure` only if a model has several."""
    entity = f"_meas-{MEASURES[measure].suffix}" if measure and measure != "thickness" else ""
    return f"{kind}_hemi-{side}{entity}.shape.gii" if side else f"{kind}{entity}.nii.gz"


#: Every name that a map can have.
MAP_IMAGES = sorted({*starmap(image_name, product(MAP_KINDS, MEASURES, (None, "L", "R")))})


@contextmanager
def staged_with_excluded(
    out: PathLike, excluded: Sequence[Exclusion] | None, inputs: Sequence[PathLike | None]
) -> Iterator[Path]:
    """Yield where to write `out`. It lands with its list of exclusions, and all that the block stages.

    If `excluded` is None there is no list, and one that an earlier `out` had is removed.
    """
    out = Path(out)
    check_targets(
        [out, *([] if excluded is None else [out.with_name(EXCLUDED_FILE)])], inputs, overwrite=True
    )
    with transaction(), staged_file(out, inputs) as path:
        with staged(out.parent, inputs=inputs, owner=out.name) as folder:
            if excluded is not None:
                check_targets([listed := excluded_path(out)], inputs)
                write_excluded(excluded, folder / listed.name)
        yield path
    if excluded:
        note_excluded(excluded, listed.name)


def note_excluded(excluded: Sequence[Exclusion], name: str) -> None:
    if excluded:
        logger.info("Those left out are listed in %s.", name)


def check_maps(folder: Path, formats: Collection[str], inputs: Sequence[PathLike | None]) -> None:
    """Refuse a folder in which a file that is not ours has a name that one of the maps may take."""
    figures = map(".".join, product((*MAP_KINDS, "ranking", "glass"), sorted({"png", *formats})))
    check_targets([folder / name for name in ("weights.tsv", "captions.json", *figures, *MAP_IMAGES)], inputs)


def check_study(
    folder: Path, formats: Collection[str], inputs: Sequence[PathLike | None], *, pages: bool = False
) -> None:
    """Refuse a folder in which a file that is not ours has a name that `orgp run` may write."""
    names = ["features.tsv", "model.json", "report.html", SUMMARY_FILE, *EVALUATION_FILES]
    names += [f"{PAGES_FOLDER}/{PAGES_INDEX}"] * pages
    figures = folder / "figures"
    if foreign(figures.iterdir() if figures.is_dir() else [figures]):  # only then is the slow import of use
        from ..report.gallery import FILES

        names += [f"figures/{name}" for name in sorted(FILES) if name.endswith(("png", "svg", *formats))]
    check_targets([folder / name for name in names], inputs)
    check_maps(folder, formats, inputs)
