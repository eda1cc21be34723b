import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from nipype_orgp.demo import simulate_study
from tests.cluster.lab import STANDINS, Lab, orgp


@pytest.fixture
def lab(tmp_path_factory, monkeypatch):
    """A folder to work in, with the stand-ins as its FreeSurfer."""
    lab = Lab(tmp_path_factory.mktemp(f"lab{os.getpid()}-"))
    monkeypatch.chdir(lab.root)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(STANDINS), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("FREESURFER_HOME", str(lab.home))
    monkeypatch.setenv("STANDIN_HOME", str(lab.home))
    for name in ("FS_LICENSE", "SUBJECTS_DIR", "FS_V8_XOPTS"):
        monkeypatch.delenv(name, raising=False)
    return lab


@pytest.fixture(scope="session")
def installed():
    """The folder in which `.ci/imaging` has put FreeSurfer 7.3.2's own scripts."""
    if not (folder := os.environ.get("ORGP_TEST_FREESURFER")):
        pytest.skip('no scripts of FreeSurfer: eval "$(.ci/imaging)"')
    return Path(folder)


@pytest.fixture
def table_tools(lab, installed, monkeypatch):
    """Put the real asegstats2table and aparcstats2table on the PATH. Each call adds a line to table_calls."""
    (folder := lab.home / "bin").mkdir()
    for tool in (installed / "tables").iterdir():
        log, real = (shlex.quote(str(path)) for path in (lab.home / "table_calls", tool))
        (folder / tool.name).write_text(f'#!/bin/sh\necho {tool.name} >> {log}\nexec {real} "$@"\n')
        shutil.copymode(tool, folder / tool.name)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def no_freesurfer(lab, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    monkeypatch.delenv("FREESURFER_HOME")


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate_study(folder, scale=0.08)
    return folder


@pytest.fixture(scope="session")
def model_file(simulated):
    model = simulated / "model.json"
    result = orgp(
        "fit", simulated / "subjects", "--participants", simulated / "participants.tsv", "-o", model
    )
    assert result.exit_code == 0, result.output
    return model
