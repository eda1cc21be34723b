"""The `--extractor freesurfer` route, as one node: which calls it needs depends on the data."""

import os
import tempfile
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from .. import recon
from ..errors import listing, refuse_unusable
from ..options import Selection
from ..recon.installation import BUILT_IN
from ..recon.table_tools import HEMISPHERES, gather, read_tables
from ..tables import write_excluded, write_table
from . import specs
from .base import InputPath, Step
from .table_commands import AparcStats2Table, AsegStats2Table


class _Inputs(specs.SourceInputs, specs.SelectionInputs):
    sources = InputMultiObject(InputPath(), mandatory=True, desc="SUBJECTS_DIRs, subjects' folders or tables")


class _Outputs(TraitedSpec):
    sources = traits.List(File(exists=True), desc="the folders' features, then the sources that were tables")
    excluded_file = File(exists=True, desc="the scans that cannot be used, and why")


class TabulateStats(Step):
    """Turn the sources that are folders into features by asegstats2table and aparcstats2table."""

    input_spec = _Inputs
    output_spec = _Outputs

    def _run_step(self, given: dict[str, Any], folder: Path) -> dict[str, Any]:
        folders = [source for source in given["sources"] if os.path.isdir(source)]
        sources = [source for source in given["sources"] if source not in folders]
        excluded = []
        if folders:
            why = f"FreeSurfer is needed to make tables of {listing(folders, 3)}"
            recon.require_tools(["asegstats2table", "aparcstats2table"], why, BUILT_IN, {})
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                scans = self._tabulate(folders, specs.settings_of(Selection, given), Path(scratch))
            excluded = scans.excluded
            if len(scans.table):
                sources.insert(0, str(write_table(scans.table, folder / "stats2table.tsv")))
            refuse_unusable(excluded, usable=len(sources), where=listing(folders, 3), skip_invalid=True)
        return {"sources": sources, "excluded_file": write_excluded(excluded, folder / "excluded.tsv")}

    def _tabulate(self, folders: list[str], features: Selection, scratch: Path) -> Any:
        gathered = gather(folders, features, scratch)
        if gathered.about.empty:
            return gathered.scans
        who = {"subjects_dir": scratch, "subjects_file": gathered.subjects_file}
        tools = [
            # Versions differ in their structures' names; without --all-segs, a mixture is an error.
            AsegStats2Table(**who, all_segs=True, table_file=scratch / "aseg.tsv"),
            *(
                AparcStats2Table(
                    **who, hemi=side, measure=measure, table_file=scratch / f"{side}.{measure}.tsv"
                )
                for side in HEMISPHERES
                for measure in gathered.measures
            ),
        ]
        return read_tables(gathered, [Path(tool.run().outputs.table_file) for tool in tools], scratch)
