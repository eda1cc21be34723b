"""The CPU time of `orgp run` and `orgp maps`, over that of importing the libraries that they use.

    python benchmarks/whole_commands.py [--people 600] [--repeats 5] [--figures]

The people are simulated, in a SUBJECTS_DIR. Each job runs in a new process, and the jobs take turns.
A job's time is user plus system time, its child processes included.
`--figures` also times other ways to draw the brain.
"""

import argparse
import compileall
import os
import shutil
import statistics
import tempfile
from importlib.util import find_spec
from pathlib import Path

from commands import SIMULATE, measure

IMPORTS = (
    "import nipype, pandas, scipy.stats, matplotlib, nilearn.maskers, nilearn.plotting, sklearn.linear_model"
)
RUN = "orgp run subjects --participants sheet.csv --covariates age,sex -o out"
MAPS = "orgp maps model.json -o out"
#: The most that each command may take, as a multiple of the imports.
TARGETS = {RUN: 2.0, MAPS: 1.3}
EVALUATE = RUN.replace("orgp run", "orgp evaluate")


def in_one_process(*commands: str) -> str:
    """Return code that loads the libraries as quickly as they can be loaded, and then runs the commands."""
    calls = [f"main({command.split()[1:]}, standalone_mode=False)" for command in commands]
    return "; ".join(["import gc; gc.disable()", IMPORTS, "from nipype_orgp.cli import main", *calls])


#: What `orgp run` would take if it left out its report and its workflow, or its figures too.
FLOORS = {
    in_one_process(EVALUATE): "the imports and `orgp evaluate`",
    in_one_process(EVALUATE, MAPS + "/maps"): "the imports, `orgp evaluate` and `orgp maps`",
}
NAMES = {IMPORTS: "the imports", **FLOORS}
FIGURES = (
    "orgp maps model.json --subcortex 3d -o out",
    "orgp maps model.json --surface pial -o out",
    "orgp maps model.json --format pdf -o out",
    "orgp maps model.json --format svg -o out",
    "orgp maps model.json model.json -o out",
    "orgp maps maps/weights.tsv --column weight -o out",
    "import nipype_orgp as o; o.plot_weights('model.json').savefig('weights.png')",
    "from nipype_orgp.interfaces import WeightMaps; WeightMaps(model_file='model.json').run(cwd='out')",
)


def cpu_seconds(command: str, folder: Path) -> float:
    """Run an orgp command or Python code with an empty `out` folder, and return its CPU time."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    before = os.times()
    measure(command, folder)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--people", type=int, default=600)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each job, of which the median counts")
    parser.add_argument("--figures", action="store_true", help="also time the options of `orgp maps`")
    given = parser.parse_args()
    seconds: dict[str, list[float]] = {
        job: [] for job in (IMPORTS, *FLOORS, *TARGETS, *(FIGURES if given.figures else ()))
    }
    # As pip does when it installs a package. Without it, every start would include compiling the source.
    compileall.compile_dir(Path(find_spec("nipype_orgp").origin).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure(SIMULATE, folder, str(given.people))
        measure("orgp fit features.tsv --participants sheet.csv -o model.json", folder)
        measure("orgp maps model.json -o maps", folder)
        for _ in range(given.repeats):
            for job, times in seconds.items():
                times.append(cpu_seconds(job, folder))

    print(f"{given.people:,} simulated people; median CPU time of {given.repeats}\n")
    print("| job | seconds | over the imports | target |\n|---|---:|---:|---:|")
    for job, times in seconds.items():
        ratio = statistics.median(times) / statistics.median(seconds[IMPORTS])
        name = NAMES.get(job, f"`{job}`")
        print(f"| {name} | {statistics.median(times):.2f} | {ratio:.2f} | {TARGETS.get(job, '')} |")


if __name__ == "__main__":
    main()
