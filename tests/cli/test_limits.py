"""Input past a limit is refused by a command that has little memory and little time."""

import os
import resource
import subprocess
import sys

import pytest

from nipype_orgp import limits

MEMORY_BYTES, CPU_SECONDS = 1500 * 1024**2, 30


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size + 1)


def table(path, rows, columns):
    cells = ",".join(["1.5"] * columns)
    header = ",".join(["participant_id", *(f"x{j}" for j in range(columns))])
    path.write_text("\n".join([header, *(f"s{i},{cells}" for i in range(rows))]) + "\n")


def classes(path):
    names = [f"c{k}" for k in range(limits.CLASSES + 1)]
    path.write_text(
        "participant_id,x,group\n" + "".join(f"s{i},{i},{name}\n" for i, name in enumerate(names))
    )
    return ["--participants", "input", "--order", ",".join(names)]


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on memory")
@pytest.mark.parametrize(
    ("command", "make", "limit"),
    [
        ("features input --features all", lambda path: sparse(path, limits.TABLE_BYTES), limits.TABLE_BYTES),
        ("features input --features all", lambda path: table(path, limits.SUBJECTS + 1, 1), limits.SUBJECTS),
        ("features input --features all", lambda path: table(path, 20, 100_000), limits.FEATURES),
        (
            "features input --features volumes",
            lambda path: sparse(path / "s1/stats/aseg.stats", 2**33),
            limits.STATS_BYTES,
        ),
        ("predict input input", lambda path: sparse(path, limits.MODEL_BYTES), limits.MODEL_BYTES),
        ("fit input --features all", classes, limits.CLASSES),
    ],
    ids=["table", "subjects", "features", "stats file", "model", "classes"],
)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_under_a_cap(command, make, limit, tmp_path):
    more = make(tmp_path / "input") or []
    done = subprocess.run(
        [sys.executable, "-m", "nipype_orgp", *command.split(), *more, "-o", "out"],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory of its own
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f" {limit:,}" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()
