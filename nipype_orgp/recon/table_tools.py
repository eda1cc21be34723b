"""Taking subjects' folders through FreeSurfer's table tools, and their tables back to features.

The tools know one SUBJECTS_DIR, ignore recon-all's markers, take a cut-off file for a whole one, and do not
report a version. So the built-in reader says who may go in and what is known about them; every number that
comes out is the tools'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..atlases import MEASURES, cortical_atlases
from ..cohort import Cohort, read_for_model, read_scans
from ..errors import InputError
from ..freesurfer.folders import require_subjects
from ..freesurfer.scan_folder import stats_folder
from ..freesurfer.sessions import ScanName
from ..options import Selection
from ..readers import DESCRIPTORS
from ..readers.stats_files import name_folders
from ..tables import write_table
from .installation import BUILT_IN

HEMISPHERES = ("lh", "rh")


@dataclass(frozen=True)
class Gathered:
    """A SUBJECTS_DIR of links to the usable scans' stats files, under names that are only numbers."""

    scans: Cohort
    subjects_file: Path
    #: Who each is, indexed by those names.
    about: pd.DataFrame
    #: What to ask aparcstats2table for, of each hemisphere.
    measures: tuple[str, ...]


def gather(sources: Sequence[str], selection: Selection, subjects_dir: Path) -> Gathered:
    scans = read_scans(sources, selection)
    keys = ["participant_id", "session_id", "stream"]
    known = pd.DataFrame({name: scans.note(name) for name in (*keys, *DESCRIPTORS)})
    known = known.assign(flags="", stream=known["stream"].replace("", "cross"))
    rows = {ScanName(*name): row for row, name in enumerate(known[keys].itertuples(index=False))}
    cortical = [feature for feature in scans.feature_types if feature.is_cortical]
    links = {"aseg.stats": ["aseg.stats", "aseg+DKT.stats"]}
    if cortical:  # whichever atlas it is, it goes by the tools' default name
        atlases = sorted(cortical_atlases(), key=lambda atlas: atlas.name != cortical[0].atlas)
        names = [name for atlas in atlases for name in atlas.parcellations]
        links |= {f"{side}.aparc.stats": [f"{side}.{name}.stats" for name in names] for side in HEMISPHERES}
    folders = [folder for source in sources for folder in require_subjects(source)]
    aliases: dict[str, int] = {}
    for folder, name in zip(folders, name_folders(folders), strict=True):
        if name not in rows:
            continue
        aliases[alias := f"scan{len(aliases)}"] = rows[name]
        (stats := subjects_dir / alias / "stats").mkdir(parents=True)
        for link, spellings in links.items():
            if not (
                file := next(
                    filter(Path.exists, (Path(stats_folder(folder), one) for one in spellings)), None
                )
            ):
                raise InputError(
                    f"FreeSurfer's table tools cannot read {folder}, which has no stats/{spellings[0]}. "
                    f"Instead, {BUILT_IN}."
                )
            (stats / link).symlink_to(file)
    subjects_file = subjects_dir / "subjects.txt"
    subjects_file.write_text("".join(f"{alias}\n" for alias in aliases))
    about = known.iloc[list(aliases.values())].set_axis(list(aliases))
    return Gathered(
        scans, subjects_file, about, tuple({MEASURES[one.measure].suffix: None for one in cortical})
    )


def read_tables(gathered: Gathered, tables: Sequence[Path], scratch: Path) -> Cohort:
    """Return the features in the tools' tables, under the scans' own names."""
    frames = [pd.read_csv(table, sep="\t", index_col=0, dtype=str) for table in tables]
    joined = pd.concat([gathered.about, *frames], axis=1)
    joined = joined.loc[:, ~joined.columns.duplicated()]  # each table repeats a few whole-brain measures
    scans = read_for_model(
        write_table(joined, scratch / "stats2table.tsv"),
        gathered.scans.feature_types,
        gathered.scans.head_size,
    )
    return replace(scans, excluded=[*gathered.scans.excluded, *scans.excluded])
