"""From a real T1 to a personal page, against `run_samseg` alone. It needs two idle cores and 12 GB.

    python benchmarks/t1_to_page.py [--default-mode] [--t1 IMAGE --labels ASEG]

The ratios come from SAMSEG's coarse mode, where our fixed costs weigh most: four runs, 10 to 15 minutes.
`--default-mode` adds two runs of the other mode, for its time and its agreement with the coarse one. Each
mode is also run with a second thread, to see what that saves and how far it moves the volumes. The image is
by default $ORGP_DATA's, with FreeSurfer 6's labels for it. Each time is a whole command's wall time.
"""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np

from nipype_orgp import read_features
from nipype_orgp.recon.samseg import COARSE, COMMAND

STRUCTURES = {"hippocampus": (17, 53), "lateral ventricles": (4, 43), "amygdala": (18, 54)}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def seconds(*command: object, **variables: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    return time.perf_counter() - start


def dataset(folder: Path, t1: Path, people: int) -> Path:
    names = [f"sub-{number + 1}" for number in range(people)]
    for person in names:
        (anat := folder / person / "anat").mkdir(parents=True)
        shutil.copyfile(t1, anat / f"{person}_T1w.nii.gz")
    rows = [f"{person}\t25\tM\n" for person in names]
    (folder / "participants.tsv").write_text("".join(["participant_id\tage\tsex\n", *rows]))
    return folder


def agreement(title: str, file: Path, reference: Path) -> None:
    ours, theirs = (
        np.asarray(nibabel.as_closest_canonical(nibabel.load(one)).dataobj) for one in (file, reference)
    )
    print(title)
    for name, ids in STRUCTURES.items():
        a, b = np.isin(ours, ids), np.isin(theirs, ids)
        if b.any():
            dice = 2 * (a & b).sum() / (a.sum() + b.sum())
            print(f"  {name:20} Dice {dice:.2f}, labelled volume {a.sum() / b.sum() - 1:+.0%}")


def largest_change(results: Path, reference: Path) -> str:
    """Say how far the volumes in two outputs of `orgp bids` differ, each side on its own."""
    volumes, usual = (
        read_features(out / "sourcedata/samseg", features="available", hemispheres="separate").iloc[0]
        for out in (results, reference)
    )
    changes = (volumes / usual - 1).abs()
    over = f"{(changes > 0.01).sum()} of {len(changes)} volumes move by over 1%"
    return f"{over}; {changes.idxmax()} moves most, by {changes.max():.2%}"


def main() -> None:
    real = Path(os.environ.get("ORGP_DATA", "."), "t1/freesurfer/sub-0001/mri")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--t1", type=Path, default=real / "orig.mgz")
    parser.add_argument("--labels", type=Path, default=real / "aparc+aseg.mgz", help="on the T1's grid")
    parser.add_argument("--model", default="oasis1")
    parser.add_argument("--default-mode", action="store_true")
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # the reader would list the features that SAMSEG does not measure
    if not shutil.which(COMMAND):
        sys.exit(f'{COMMAND} is not on the PATH: eval "$(.ci/imaging)"')

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        nibabel.save(nibabel.load(args.t1), t1 := work / "t1.nii.gz")
        (work / "coarse.json").write_text(json.dumps(COARSE))
        one, two = dataset(work / "one", t1, 1), dataset(work / "two", t1, 2)

        def to_pages(bids: Path, out: str, *options: str) -> float:
            command = [sys.executable, "-m", "nipype_orgp", "bids", bids, work / out, "participant"]
            taken = seconds(*command, "--segmenter", "samseg", "--model", args.model, "--nprocs", 2, *options)
            assert len(list(work.glob(f"{out}/sub-*/*_report.html"))) == len(list(bids.glob("sub-*")))
            return taken

        def try_second_thread(out: str, with_one: float, *options: str) -> None:
            taken = to_pages(one, f"{out}-threads", "--omp-nthreads", "2", *options)
            change = largest_change(work / f"{out}-threads", work / out)
            print(f"  with two threads         {taken:6.1f} s  {taken / with_one:.2f}x; {change}", flush=True)

        samseg = [COMMAND, "-i", t1, "-o", work / "alone", "--threads", 1, "--options", work / "coarse.json"]
        alone = seconds(*samseg, **ONE_THREAD)
        print(f"run_samseg alone, coarse   {alone:6.1f} s", flush=True)
        first = to_pages(one, "first", "--coarse")
        print(f"T1 to personal page        {first:6.1f} s  {first / alone:.2f}x (at most 1.1x)", flush=True)
        try_second_thread("first", first, "--coarse")
        again = float(np.median([to_pages(one, "first", "--coarse") for _ in range(3)]))
        print(f"rerun, median of 3         {again:6.1f} s  {again / first:.1%} (under 2%)", flush=True)
        both = to_pages(two, "both", "--coarse")
        print(f"two scans on two cores     {both:6.1f} s  {both / first:.2f}x (at most 1.25x)", flush=True)

        coarse = work / "first/sourcedata/samseg/sub-1/seg.mgz"
        agreement("coarse mode against the given labels", coarse, args.labels)
        if args.default_mode:
            full = to_pages(one, "full")
            print(f"T1 to page, default mode   {full:6.1f} s  {full / first:.1f}x the coarse mode")
            try_second_thread("full", full)
            default = work / "full/sourcedata/samseg/sub-1/seg.mgz"
            agreement("default mode against the given labels", default, args.labels)
            agreement("coarse mode against the default", coarse, default)


if __name__ == "__main__":
    main()
