"""Stats files to features, with every check on, against a loop that only opens them and splits every line.

    python benchmarks/read_stats.py [--subjects 10000] [--like SUBJECTS_DIR]

asegstats2table and two calls of aparcstats2table take 8.8 times as long as that loop, so five times their
speed is 1.76 times the loop. The subjects are copies of those in `--like`, or else simulated; simulated
files have shorter headers, which favours the loop.
"""

import argparse
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from nipype_orgp.cohort import read_scans
from nipype_orgp.demo import write_subject
from nipype_orgp.freesurfer import find_subjects

FILES = ("aseg.stats", "lh.aparc.stats", "rh.aparc.stats")
TOOLS_OVER_LOOP = 8.8


def copy_subjects(originals: list[Path], folder: Path, count: int) -> list[str]:
    paths = []
    for number in range(count):
        subject = folder / f"sub-{number:06d}"
        (subject / "stats").mkdir(parents=True)
        (subject / "scripts").mkdir()
        (subject / "scripts/recon-all.done").write_text("END_TIME Mon Jan  1 00:00:00 UTC 2024\n")
        original = originals[number % len(originals)]
        paths += [str(shutil.copyfile(original / "stats" / name, subject / "stats" / name)) for name in FILES]
    return paths


def split_every_line(paths: list[str]) -> None:
    for path in paths:
        with open(path) as file:
            for line in file:
                line.split()


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(originals: list[Path], folder: Path, count: int, repeats: int) -> None:
    paths = copy_subjects(originals, folder, count)
    pairs = [
        (cpu_seconds(lambda: split_every_line(paths)), cpu_seconds(lambda: read_scans([folder])))
        for _ in range(repeats)
    ]
    loop, ours = map(min, zip(*pairs, strict=True))
    tracemalloc.start()
    table = read_scans([folder]).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if len(table) != count:
        raise SystemExit(f"only {len(table)} of {count} subjects were usable")
    size = table.memory_usage(deep=True).sum()
    print(
        f"{count:>7,} subjects: {ours:.2f} s, the loop {loop:.2f} s; {ours / loop:.2f}x the loop, so "
        f"{TOOLS_OVER_LOOP * loop / ours:.1f}x the tools' speed; peak {peak / 1e6:.0f} MB, "
        f"{peak / size:.1f}x the table"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=10_000)
    parser.add_argument("--like", type=Path, help="a SUBJECTS_DIR of real subjects to copy")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.like:
            originals = find_subjects(options.like)
        else:
            originals = [
                write_subject(Path(scratch, "simulated", str(seed)), seed=seed) for seed in range(20)
            ]
        for count in (options.subjects // 10, options.subjects):
            measure(originals, Path(scratch, str(count)), count, options.repeats)


if __name__ == "__main__":
    main()
