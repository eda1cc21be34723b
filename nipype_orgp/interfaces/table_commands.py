"""FreeSurfer's asegstats2table and aparcstats2table as interfaces."""

import logging
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    CommandLine,
    CommandLineInputSpec,
    File,
    InputMultiObject,
    TraitedSpec,
    traits,
)

from ..errors import InputError, listing
from ..output import staged
from ..paths import PathLike
from ..recon import require_tools
from ..recon.installation import BUILT_IN
from .base import CheckedCache, ContentInputs, InputFile, InputFolder

logger = logging.getLogger(__name__)

_WHO = ["subjects", "subjects_file"]


class _TableInputs(ContentInputs, CommandLineInputSpec):
    subjects_dir = InputFolder(desc="the SUBJECTS_DIR. Default: the environment's")
    delimiter = traits.Enum(
        "tab", "space", "comma", "semicolon", argstr="--delimiter %s", desc="the separator. Default: tab"
    )
    transpose = traits.Bool(argstr="--transpose", desc="one column per subject")
    skip = traits.Bool(argstr="--skip", desc="leave out subjects that have no stats file")

    def stats_name(self) -> str:
        raise NotImplementedError

    def stats_files(self) -> list[Path]:
        given = self.get_traitsfree()
        subjects = given.get("subjects", [])
        if "subjects_file" in given:
            subjects = [line.strip() for line in Path(given["subjects_file"]).read_text().splitlines()]
        folder = Path(given.get("subjects_dir", ""))
        return [*map(Path, given.get("inputs", ())), *(folder / one / self.stats_name() for one in subjects)]

    def watched(self, name: str, paths: list[Path]) -> Iterable[PathLike]:
        return self.stats_files() if name == "subjects_dir" else paths


def _subjects(who: list[str]) -> Any:
    return InputMultiObject(
        traits.Str, argstr="--subjects %s", mandatory=True, xor=who, hash_files=False, desc="subjects' names"
    )


def _subjects_file(who: list[str]) -> Any:
    return InputFile(argstr="--subjectsfile %s", mandatory=True, xor=who, desc="a file with one name a line")


def _table_file(default: str) -> Any:
    return File(
        default, usedefault=True, argstr="--tablefile %s", hash_files=False, desc="the table to write"
    )


class _TableOutputs(TraitedSpec):
    table_file = File(exists=True, desc="one row per subject")


class _Stats2Table(CheckedCache, CommandLine):
    output_spec = _TableOutputs
    _terminal_output = "allatonce"
    _scratch: Path | None = None

    def __init__(self, **inputs: Any) -> None:
        # Taken now, so that the stats files in it count in the node's hash.
        if os.path.isdir(folder := os.environ.get("SUBJECTS_DIR", "")):
            inputs.setdefault("subjects_dir", folder)
        super().__init__(**inputs)

    def _get_environ(self) -> dict[str, str]:
        # aparcstats2table has no --sd, and both tools read the variable.
        folder = self.inputs.subjects_dir
        return {**self.inputs.environ, **({"SUBJECTS_DIR": folder} if folder else {})}

    def _format_arg(self, name: str, trait_spec: Any, value: Any) -> str | None:
        if name == "table_file" and self._scratch:
            value = str(self._scratch / Path(value).name)
        elif isinstance(value, list):
            value = [shlex.quote(one) for one in value]
        elif name in ("stats", "parc"):
            value = shlex.quote(value)
        return super()._format_arg(name, trait_spec, value)

    def _run_interface(self, runtime: Any, correct_return_codes: tuple[int, ...] = (0,)) -> Any:
        require_tools([self.cmd], "FreeSurfer is needed to make the table", BUILT_IN, self.inputs.environ)
        if flags := [name for name in self.inputs.subjects or () if name.startswith("-")]:
            raise InputError(f"{self.cmd} would take {listing(flags)} for flags. Use subjects_file.")
        table = Path(self.inputs.table_file).absolute()
        with staged(
            table.parent, inputs=[self.inputs.subjects_file or None], overwrite=True
        ) as self._scratch:
            try:
                runtime = super()._run_interface(runtime)
                if runtime.returncode or not (self._scratch / table.name).exists():
                    said = f"{runtime.stdout}\n{runtime.stderr}"
                    del runtime.cmdline  # or Nipype replaces our message with the exit status
                    raise InputError(self._explain(said))
            finally:
                self._scratch = None
        for line in runtime.stdout.splitlines():
            if line.startswith("Skipping"):
                logger.warning("%s: %s", self.cmd, line)
        return runtime

    def _explain(self, said: str) -> str:
        end = "".join(f"\n  | {line}" for line in [line for line in said.splitlines() if line.strip()][-6:])
        if "SyntaxError" in said or "python2" in said:
            return (
                f"{self.cmd} is a Python 2 script, as it was up to FreeSurfer 6, and Python 2 did not run it."
                f"{end}\nPut FreeSurfer 7 or later on the PATH, or {BUILT_IN}."
            )
        return f"{self.cmd} failed, and no table was written.{end}\nFix that, or {BUILT_IN}."

    def _list_outputs(self) -> dict[str, str]:
        return {"table_file": os.path.abspath(self.inputs.table_file)}


class _AsegInputs(_TableInputs):
    subjects = _subjects([*_WHO, "inputs"])
    subjects_file = _subjects_file([*_WHO, "inputs"])
    inputs = InputMultiObject(
        InputFile(), argstr="--inputs %s", mandatory=True, xor=[*_WHO, "inputs"], desc="stats files"
    )
    table_file = _table_file("aseg.tsv")
    meas = traits.Enum("volume", "mean", "std", argstr="--meas %s", usedefault=True, desc="what to tabulate")
    stats = traits.Str(argstr="--stats %s", hash_files=False, desc="the file in stats/. Default: aseg.stats")
    all_segs = traits.Bool(
        argstr="--all-segs", xor=["common_segs"], desc="keep every structure, with 0 where a subject lacks it"
    )
    common_segs = traits.Bool(argstr="--common-segs", xor=["all_segs"], desc="keep those that all have")
    etiv = traits.Bool(argstr="--etiv", desc="give volumes as percentages of the intracranial volume")

    def stats_name(self) -> str:
        return f"stats/{self.stats or 'aseg.stats'}"


class AsegStats2Table(_Stats2Table):
    """Gather subjects' aseg.stats into one table. Subjects of several FreeSurfer versions need `all_segs`."""

    _cmd = "asegstats2table"
    input_spec = _AsegInputs


class _AparcInputs(_TableInputs):
    subjects = _subjects(_WHO)
    subjects_file = _subjects_file(_WHO)
    table_file = _table_file("aparc.tsv")
    hemi = traits.Enum("lh", "rh", argstr="--hemi %s", mandatory=True, desc="the hemisphere")
    parc = traits.Str("aparc", argstr="--parc %s", usedefault=True, hash_files=False, desc="the parcellation")
    measure = traits.Enum(
        *("thickness", "area", "volume", "thicknessstd", "meancurv", "gauscurv", "foldind", "curvind"),
        argstr="--measure %s",
        usedefault=True,
        desc="what to tabulate; the tool's own default is area",
    )
    parcid_only = traits.Bool(argstr="--parcid-only", desc="name the columns by the region alone")
    common_parcs = traits.Bool(argstr="--common-parcs", desc="keep the regions that every subject has")

    def stats_name(self) -> str:
        return f"stats/{self.hemi}.{self.parc}.stats"


class AparcStats2Table(_Stats2Table):
    """Gather one hemisphere's cortical measures into one table: thickness, unless `measure` is set."""

    _cmd = "aparcstats2table"
    input_spec = _AparcInputs
