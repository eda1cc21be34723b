"""Taking subjects' folders through FreeSurfer's table tools, and their tables back to features.

The tools know one SUBJECTS_DIR, ignore recon-all's markers, take a cut-off file for a whole one, and do not
report a version. So the built-in reader says who may go in and what is known about them; every number that
comes out is the tools'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..cohort import Cohort, read_for_model, read_scans
from ..freesurfer.folders import STATS_FILES, require_subjects, stats_folder
from ..freesurfer.sessions import ScanName
from ..options import Selection
from ..readers.stats_files import name_folders
from ..tables import write_table


@dataclass(frozen=True)
class Gathered:
    """A SUBJECTS_DIR of links to the usable scans' stats files, under names that are only numbers."""

    scans: Cohort
    subjects_file: Path
    #: Who each is, indexed by those names.
    about: pd.DataFrame
    hemispheres: tuple[str, ...]


def gather(sources: Sequence[str], features: Selection, subjects_dir: Path) -> Gathered:
    scans = read_scans(sources, features)
    blank = {"participant_id": "", "session_id": "", "stream": "cross", "freesurfer_version": "", "atlas": ""}
    known = scans.table.assign(**{key: blank[key] for key in blank if key not in scans.table})[list(blank)]
    usable = {ScanName(*row[:3]): row for row in known.itertuples(index=False, name=None)}
    has_cortex = any(feature.is_cortical for feature in scans.feature_types)
    hemispheres = ("lh", "rh") if has_cortex else ()
    folders = [folder for source in sources for folder in require_subjects(source)]
    rows: dict[str, tuple[str, ...]] = {}
    for folder, name in zip(folders, name_folders(folders), strict=True):
        if name not in usable:
            continue
        alias = f"scan{len(rows)}"
        rows[alias] = usable[name]
        (stats := subjects_dir / alias / "stats").mkdir(parents=True)
        for spellings in (STATS_FILES[part] for part in ("aseg", *hemispheres)):
            files = [Path(stats_folder(folder), spelling) for spelling in spellings]
            (stats / spellings[0]).symlink_to(next((file for file in files if file.exists()), files[0]))
    subjects_file = subjects_dir / "subjects.txt"
    subjects_file.write_text("".join(f"{alias}\n" for alias in rows))
    return Gathered(scans, subjects_file, pd.DataFrame(rows.values(), list(rows), known.columns), hemispheres)


def read_tables(gathered: Gathered, tables: Sequence[Path], scratch: Path) -> Cohort:
    """Return the features in the tools' tables, under the scans' own names."""
    frames = [pd.read_csv(table, sep="\t", index_col=0, dtype=str) for table in tables]
    joined = pd.concat([gathered.about.assign(flags=""), *frames], axis=1)
    joined = joined.loc[:, ~joined.columns.duplicated()]  # each table repeats a few whole-brain measures
    scans = read_for_model(
        write_table(joined, scratch / "stats2table.tsv"),
        gathered.scans.feature_types,
        gathered.scans.head_size,
    )
    return replace(scans, excluded=[*gathered.scans.excluded, *scans.excluded])
