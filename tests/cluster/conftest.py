import os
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
    for name in ("FS_LICENSE", "SUBJECTS_DIR"):
        monkeypatch.delenv(name, raising=False)
    return lab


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
