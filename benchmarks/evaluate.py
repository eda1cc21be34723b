"""Time `evaluate` on wide data and on many people, in CPU time in one process. The data are simulated.

    python -m benchmarks.evaluate [--signal weak] [--people 60000] [--against CHECKOUT]

The wide studies are compared with 500 people x 57 features. `--against` names another checkout of this
project, and compares the whole of `orgp evaluate` with it, from a table of 564 people and one of `--people`.
"""

import argparse
import compileall
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fit import SIGNALS, factor_study
from nipype_orgp.cohort import load_cohort
from nipype_orgp.demo import simulate_people
from nipype_orgp.evaluation import evaluate
from nipype_orgp.options import PAPER_CLASSES, Evaluation, Study


def function_seconds(n, d, signal, seed):
    X, y = factor_study(n, d, signal, seed)
    ids = pd.Index([f"sim-{row:04d}" for row in range(n)], name="participant_id")
    sheet = pd.DataFrame({"group": np.array(PAPER_CLASSES)[y]}, ids)
    cohort = load_cohort(pd.DataFrame(X, ids).add_prefix("x"), Study(participants=sheet, features=["all"]))
    start = time.process_time()
    evaluate(cohort, Evaluation(nprocs=1))
    return time.process_time() - start


def command_seconds(checkout, n, seed, options):
    """Return the CPU time of the command and its workers, and its wall time."""
    compileall.compile_dir(checkout / "nipype_orgp", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for table, name in zip(simulate_people(n, seed), ("features.csv", "sheet.csv"), strict=True):
            table.to_csv(Path(folder, name))
        arguments = ["evaluate", "features.csv", "--participants", "sheet.csv", "-o", "out", *options]
        before = os.times()
        subprocess.run(
            [sys.executable, "-c", "from nipype_orgp.cli import main; main()", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            capture_output=True,
            check=True,
        )
        after = os.times()
    _, _, user, system, wall = np.subtract(after, before)
    return user + system, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--signal", choices=SIGNALS, default="weak")
    parser.add_argument("--people", type=int, default=60_000)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    function_seconds(60, 5, "weak", args.seed)  # which loads the libraries
    usual = function_seconds(500, 57, args.signal, args.seed)
    for d in (1_000, 3_000):
        wide = function_seconds(500, d, args.signal, args.seed)
        print(
            f"500 x {d:,}: {wide:.1f} s, {wide / usual:.1f} times the {usual:.2f} s of 500 x 57", flush=True
        )
    for n in (564, args.people) if args.against else ():
        for clock, (name, options) in enumerate(
            {"one process, CPU": ["--nprocs", "1"], "all cores, wall": []}.items()
        ):
            ours, theirs = (
                command_seconds(one, n, args.seed, options)[clock]
                for one in (Path(__file__).parents[1], args.against)
            )
            print(
                f"orgp evaluate, {n:,} x 57, {name}: {ours:.1f} s, "
                f"{ours / theirs:.2f} times its {theirs:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
