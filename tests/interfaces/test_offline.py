"""Nipype's version check is replaced by one that leaves a mark, so no test can reach the network."""

import os
import subprocess
import sys

import pytest

SPY = """
import os
def check_available_version(*arguments):
    open(os.environ["MARK"], "w").close()
"""
WORKER = """
from nipype import Node, Workflow
from nipype_orgp.workflows.running import run_workflow
from tests.workflows.toys import Toy
wf = Workflow("wf")
wf.add_nodes([Node(Toy(does="make an interface"), name="toy")])
run_workflow(wf, plugin="MultiProc", nprocs=1, work_dir="work", plugin_args={"mp_context": "spawn"})
"""


def asks_online(code, folder, rootpath, *, script):
    (folder / "etelemetry.py").write_text(SPY)
    (folder / "main.py").write_text("if __name__ == '__main__':" + f"\n{code}".replace("\n", "\n    "))
    environment = {name: value for name, value in os.environ.items() if name != "NIPYPE_NO_ET"}
    environment |= {"PYTHONPATH": f"{folder}{os.pathsep}{rootpath}", "MARK": str(folder / "mark")}
    environment["NIPYPE_CONFIG_DIR"] = str(folder)
    command = [sys.executable, *(["main.py"] if script else ["-c", code])]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return (folder / "mark").exists()


def test_nipype_alone_would_ask(tmp_path, pytestconfig):
    assert asks_online("import nipype", tmp_path, pytestconfig.rootpath, script=False)


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("from nipype_orgp.interfaces import ORGPFit; ORGPFit()", False),
        ("from nipype_orgp.workflows import init_study_wf; init_study_wf()", False),
        ("import nipype; from nipype_orgp.workflows import init_study_wf; init_study_wf()", True),
        (WORKER, True),
    ],
    ids=["interface", "workflow", "nipype imported first", "worker"],
)
def test_our_code_never_asks(code, script, tmp_path, pytestconfig):
    assert not asks_online(code, tmp_path, pytestconfig.rootpath, script=script)
