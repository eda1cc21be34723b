"""What the stand-ins for asegstats2table and aparcstats2table share.

Like the real tools, they know nothing of recon-all's markers, and write 0.0 for what a subject lacks.
"""

import argparse
import os
import sys
from pathlib import Path

DELIMITERS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def refuse(message):
    print(f"ERROR: {message}")
    sys.exit(1)


def make_parser():
    parser = argparse.ArgumentParser()  # exits 2 on an unknown flag, as optparse does
    parser.add_argument("--subjects", nargs="+")
    parser.add_argument("--subjectsfile")
    parser.add_argument("-t", "--tablefile")
    parser.add_argument("-d", "--delimiter", choices=DELIMITERS, default="tab")
    parser.add_argument("--transpose", action="store_true")
    parser.add_argument("--skip", action="store_true")
    return parser


def read_subjects(args, name):
    """Return each subject's rows, and the measures in the file's header."""
    inputs = getattr(args, "inputs", None)
    if sum(one is not None for one in (args.subjects, args.subjectsfile, inputs)) != 1:
        refuse("Specify just one of --subjects, --inputs or --subjectsfile")
    if not args.tablefile:
        refuse("output table name should be specified")
    if inputs:
        files = {str(number): Path(file) for number, file in enumerate(inputs)}
    else:
        folder = (
            getattr(args, "sd", None) or os.environ.get("SUBJECTS_DIR") or refuse("SUBJECTS_DIR not defined")
        )
        subjects = args.subjects or [
            line.strip() for line in Path(args.subjectsfile).read_text().splitlines()
        ]
        files = {subject: Path(folder, subject, "stats", name) for subject in subjects}
    found = {}
    for subject, file in files.items():
        if not file.exists() or file.stat().st_size < 10:
            if not args.skip:
                refuse(f"The stats file {file} is not found or is too small to be a valid statsfile")
            print(f"Skipping {file}")
            continue
        lines = file.read_text().splitlines()
        fields = [line.split(",") for line in lines if line.startswith("# Measure")]
        measures = {one[1].strip(): float(one[-2]) for one in fields if len(one) == 5}
        found[subject] = [line.split() for line in lines if "#" not in line], measures
    return found


def write(args, corner, table, *, common):
    first, *_ = table.values()  # with nobody left, the real tools also end in a traceback
    names = dict.fromkeys(name for row in table.values() for name in row)
    names = [name for name in first if all(name in row for row in table.values())] if common else list(names)
    rows = [
        [corner, *names],
        *([who, *(str(row.get(name, 0.0)) for name in names)] for who, row in table.items()),
    ]
    lines = zip(*rows, strict=True) if args.transpose else rows
    Path(args.tablefile).write_text("".join(DELIMITERS[args.delimiter].join(line) + "\n" for line in lines))
    with open(Path(os.environ["FREESURFER_HOME"], "table_calls"), "a") as calls:
        print(corner, file=calls)
