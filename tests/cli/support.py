"""A small simulated study, and ways to call `orgp` on it."""

import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner

from nipype_orgp.cli import main
from nipype_orgp.demo import SimulatedStudy, simulate_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Shared by many tests: never change it."""
    return simulate_study(tmp_path_factory.mktemp("study"), scale=0.15)


@pytest.fixture
def own_study(study, tmp_path):
    folder = shutil.copytree(study.subjects.parent, tmp_path / "study")
    return SimulatedStudy(*(folder / path.name for path in study))


@pytest.fixture(scope="session")
def model(study, tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "model.json"
    succeed("fit", study.subjects, "--participants", study.participants, "-o", file)
    return file


def orgp(*arguments):
    return CliRunner().invoke(main, [str(one) for one in arguments], catch_exceptions=False)


def succeed(*arguments):
    result = orgp(*arguments)
    assert result.exit_code == 0, result.output
    return result


def refuse(*arguments):
    """Return the one message of a command that must fail on its input."""
    result = orgp(*arguments)
    assert result.exit_code != 0, result.output
    assert result.stderr.count("Error:") == 1, result.stderr
    assert "Traceback" not in result.output and "not expected" not in result.output, result.output
    return result.stderr.partition("Error:")[2]


def start(*arguments, **options):
    command = [sys.executable, "-m", "nipype_orgp", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def read(file):
    return pd.read_csv(file, sep="\t", dtype={"participant_id": str})


def contents(folder):
    return {str(one.relative_to(folder)): one.read_bytes() for one in folder.rglob("*") if one.is_file()}


def rewrite_unnoticed(file, old, new):
    """Change a file, keeping the size and the time stamp by which Nipype would know it."""
    before, text = file.stat(), file.read_text()
    assert old in text and len(old) == len(new) and old != new
    file.write_text(text.replace(old, new, 1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def shrink_hippocampus(subject):
    stats = subject / "stats" / "aseg.stats"
    row = next(line for line in stats.read_text().splitlines() if "Left-Hippocampus" in line)
    volume = row.split()[3]
    rewrite_unnoticed(stats, row, row.replace(f"{volume} ", f"1{volume[1:]} "))
