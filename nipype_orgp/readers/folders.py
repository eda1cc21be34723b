"""The readers of the folders that recon-all, recon-all-clinical, FastSurfer and SAMSEG make for each scan."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from .. import limits
from ..atlases import ASEG, ICV, SIDES, Feature, atlas_features, cortical_atlases, load_atlas
from ..freesurfer import ScanName, is_simulated, name_folders, stats_folder, subject_state
from ..freesurfer.folders import exists, program_of, read_bytes
from ..freesurfer.programs import (
    CLINICAL,
    FASTSURFER,
    FREESURFER,
    SAMSEG,
    SAMSEG_FILES,
    Program,
    group_by_csf,
    group_of_version,
)
from ..freesurfer.stats import (
    Stats,
    StatsError,
    parse_aparc,
    parse_aseg,
    parse_aseg_dkt,
    parse_samseg,
    parse_samseg_icv,
    parse_synthseg,
    parse_version,
)
from ..progress import track
from .columns import blank_unlike_structures, in_own_atlas
from .measurements import Array, Gap, Gaps, Measurements, Request, describe_scans

Parser = Callable[[bytes], Stats]

# Why a scan is unusable, for each state of its folder that makes it so.
_FAULTS = {
    "running": "recon-all is running or was interrupted (scripts/IsRunning.* is there); let it finish",
    "failed": "recon-all failed: see scripts/recon-all.log",
    "absent": "its folder is a broken link",
}
_AMONG_FULL_RUNS = (
    "FastSurfer made its segmentation alone, whose cortex is not measured as the other scans' is; "
    "finish its run, or read it apart"
)


def read_folders(folders: Sequence[str], request: Request, where: str) -> list[Measurements]:
    """Read these scans' folders, with one part for each program's."""
    by_program: dict[Program, list[tuple[ScanName, str]]] = {}
    for folder, name in zip(folders, name_folders(folders), strict=True):
        if name:
            by_program.setdefault(program_of(folder), []).append((name, folder))
    collectors = {program: _Collector(program, scans, where) for program, scans in by_program.items()}
    full_runs = (folder for _, folder in by_program.get(FREESURFER, ()))
    if FASTSURFER in collectors and any(
        subject_state(one) in ("finished", "stats-only") for one in full_runs
    ):
        collectors[FASTSURFER].faults = [_AMONG_FULL_RUNS] * len(by_program[FASTSURFER])
    return [_READERS[program](scans, request) for program, scans in collectors.items()]


class _Collector:
    """Gathers the measurements in one program's stats files, and the reasons for those that are missing."""

    def __init__(self, program: Program, scans: Sequence[tuple[ScanName, str]], where: str) -> None:
        self.program, self.where = program, where
        self.names, self._folders = zip(*scans, strict=True)
        self.gaps: Gaps = {}
        self.simulated = False
        self.faults, self.versions = [""] * len(scans), [""] * len(scans)
        #: For the files that list the same features: those, the scans' rows, and all their numbers in turn.
        self._blocks: dict[int, tuple[tuple[Feature, ...], list[int], array]] = {}

    def sound_scans(self) -> Iterator[tuple[int, str]]:
        """Yield each scan's row and folder of results, or record its fault if its state is not sound."""
        faults = _FAULTS | {"incomplete": self.program.unfinished}
        for row, folder in enumerate(track(self._folders, "Reading stats files", len(self._folders))):
            self.faults[row] = faults.get(subject_state(folder, self.program), self.faults[row])
            if not self.faults[row]:
                yield row, stats_folder(folder, self.program)

    def add_gap(self, row: int, features: Sequence[Feature], reason: str) -> None:
        self.gaps.setdefault(self.names[row], []).append(Gap(features, reason))

    def read(self, row: int, folder: str, files: Mapping[str, Parser], expected: Sequence[Feature]) -> bytes:
        """Add the measurements in the first of `files` that is there, and return its content.

        If the very first is missing, or the one found is damaged, that is recorded as a gap in `expected`.
        """
        problem, data = "", b""
        for name, parse in files.items():
            try:
                data = read_bytes(f"{folder}/{name}", limits.STATS_BYTES + 1)
                if len(data) > limits.STATS_BYTES:
                    raise StatsError(f"is over {limits.STATS_BYTES:,} bytes, too large for a stats file")
                features, values = parse(data)
            except FileNotFoundError:
                problem = problem or f"{name} is missing"
                continue
            except OSError as error:
                problem = f"{name} cannot be read: {error.strerror}"
            except StatsError as error:
                problem = f"{name} {error}"
            else:
                # Files of the same regions share one tuple of features, so its identity spares hashing them.
                if id(features) not in self._blocks:
                    self._blocks[id(features)] = features, [], array("d")
                _, rows, numbers = self._blocks[id(features)]
                rows.append(row)
                numbers.fromlist(values)
                self.simulated |= is_simulated(data)
            break
        if problem:
            self.add_gap(row, expected, f"stats/{problem}" if folder.endswith("stats") else problem)
        return data

    def values(self, expected: Iterable[Feature] = ()) -> dict[Feature, Array]:
        """Return what was read. Any of `expected` that no file had is NaN, and so each scan's fault."""
        values = {feature.standard(unit=""): np.full(len(self.names), np.nan) for feature in expected}
        for features, rows, numbers in self._blocks.values():
            positions = np.array(rows)
            for feature, column in zip(features, np.reshape(numbers, (len(rows), -1)).T, strict=True):
                values.setdefault(feature, np.full(len(self.names), np.nan))[positions] = column
        return values

    def measurements(self, values: dict[Feature, Array], groups: Sequence[str] | str) -> Measurements:
        scans = describe_scans(
            self.names, fault=self.faults, freesurfer_version=self.versions, program=groups
        )
        blank_unlike_structures(values, scans["program"])
        return Measurements(self.where, scans, values, self.gaps, simulated=self.simulated)


def _read_recon_all(scans: _Collector, request: Request) -> Measurements:
    """Read the volumes and any aparc files that are wanted, from a run that placed surfaces."""
    atlas = request.atlas or "dk"
    cortical_measures = tuple(name for name in request.measures if name in load_atlas(atlas).measures)
    cortex = atlas_features(atlas, cortical_measures, separate=True)
    volumes = atlas_features(atlas, ["volume"], separate=True)
    parse_volumes = parse_synthseg if scans.program is CLINICAL else parse_aseg
    aseg_file, aseg_features = dict.fromkeys(scans.program.volumes_files, parse_volumes), [ICV, *volumes]
    hemispheres = [
        (_aparc_files(side, atlas, cortical_measures), [one for one in cortex if one.hemisphere == side])
        for side in SIDES
        if cortical_measures
    ]
    for row, folder in scans.sound_scans():
        scans.versions[row] = parse_version(scans.read(row, folder, aseg_file, aseg_features))
        for files, features in hemispheres:
            scans.read(row, folder, files, features)
    values = in_own_atlas(scans.values([*volumes, *cortex]), presumed=None)
    if scans.program is CLINICAL:
        return scans.measurements(values, CLINICAL.group)
    groups = map(group_of_version, scans.versions)
    return scans.measurements(
        values, list(map(group_by_csf, groups, values[Feature.of(ASEG, "CSF", "", "volume")].tolist()))
    )


def _aparc_files(side: str, wanted: str, measures: tuple[str, ...]) -> dict[str, Parser]:
    """Return the files of the wanted atlas, and then the others', which serve if they are all there is."""
    hemisphere = f"{side[0]}h"
    return {
        f"{hemisphere}.{parcellation}.stats": partial(
            parse_aparc, hemisphere=hemisphere, atlas=atlas.name, measures=measures
        )
        for atlas in sorted(cortical_atlases(), key=lambda atlas: atlas.name != wanted)
        for parcellation in atlas.parcellations
    }


def _read_fastsurfer_segmentation(scans: _Collector, request: Request) -> Measurements:
    """Read the output of FastSurfer's --seg_only, which has no surfaces and seldom an ICV."""
    volumes = atlas_features("dkt", ["volume", "cortical-volume"], separate=True)
    callosum = [feature.standard(unit="") for feature in volumes if feature.region in FASTSURFER.unlike_aseg]
    unmeasured = [*callosum, *atlas_features(request.atlas or "dk", ["thickness", "area"], separate=True)]
    for row, folder in scans.sound_scans():
        name = next(name for name in FASTSURFER.volumes_files if exists(f"{folder}/{name}"))
        scans.versions[row] = parse_version(scans.read(row, folder, {name: parse_aseg_dkt}, volumes))
        scans.add_gap(row, unmeasured, "FastSurfer made its segmentation alone; pass --features available")
    values = {feature: column for feature, column in scans.values(volumes).items() if feature not in callosum}
    for side in SIDES:
        regions = [column for one, column in values.items() if one.is_cortical and one.hemisphere == side]
        values[Feature.of(ASEG, "Cerebral-Cortex", side, "volume")] = np.sum(regions, axis=0)
    if "cortical-volume" not in request.measures:
        values = {feature: column for feature, column in values.items() if not feature.is_cortical}
    return scans.measurements(values, FASTSURFER.group)


def _read_samseg(scans: _Collector, request: Request) -> Measurements:
    volumes = atlas_features("dk", ["volume"], separate=True)
    volumes_file, icv_file = SAMSEG_FILES
    for row, folder in scans.sound_scans():
        scans.read(row, folder, {volumes_file: parse_samseg}, volumes)
        scans.read(row, folder, {icv_file: parse_samseg_icv}, [ICV])
    # If no scan could be read, the empty columns let each be refused with its own fault.
    return scans.measurements(scans.values() or scans.values(volumes), SAMSEG.group)


_READERS = {
    FREESURFER: _read_recon_all,
    CLINICAL: _read_recon_all,
    FASTSURFER: _read_fastsurfer_segmentation,
    SAMSEG: _read_samseg,
}
