"""The docs' examples run, their links lead somewhere, and their references leave nothing out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.reference import generate
from nipype_orgp.workflows import init_study_wf
from tests.cli.support import succeed

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(python|console)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^ *\$ ((?:.*\\\n)*.*)", re.MULTILINE)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    return folder, succeed("demo", folder)


def test_the_demo_says_what_it_found_and_that_it_is_simulated(demo):
    folder, result = demo
    assert "simulated" in result.stdout.splitlines()[-1] and "AUC" in result.stdout
    for name in ("report.html", "weights.png", "figures"):
        assert str(folder / "results" / name) in result.stdout and (folder / "results" / name).exists()
    assert sorted(path.name for path in folder.parent.glob("*/*")) == ["results", "study"]


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=lambda p: p.name)
def test_a_pages_examples_run_in_order(page, demo, tmp_path):
    """A page is one script: its Python blocks share their names, and its commands run between them."""
    shutil.copytree(demo[0], tmp_path / "demo")
    lines = ["import subprocess as _shell"]
    for indent, language, code in BLOCK.findall(text(page)):
        if language == "python":
            lines += [line.removeprefix(indent) for line in code.splitlines()]
            continue
        commands = COMMAND.findall(code)
        assert commands, f"a console block without a `$ ` command: {code}"
        # The demo has been run, and the real cohorts are not part of the repository.
        wanted = [one for one in commands if one != "orgp demo demo" and "$ORGP_DATA" not in one]
        lines += [f"_shell.run({one!r}, shell=True, check=True)" for one in wanted]
    (tmp_path / "page.py").write_text("\n".join(lines), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", BLOCK.sub("", text(page)))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_references_are_those_of_the_code():
    stale = [path.name for path, page in generate.pages().items() if text(path) != page]
    assert not stale, "run docs/reference/generate.py"


def test_the_picture_of_the_workflow_has_its_nodes():
    drawn = re.findall(r">(\w+) \(\w+\)</text>", text("docs/images/study_wf.svg"))
    assert sorted(drawn) == sorted(init_study_wf().list_node_names())


def test_the_file_reference_names_everything_that_a_run_writes(demo):
    reference = text("docs/files.md")
    assert not [path.name for path in (demo[0] / "results").iterdir() if f"`{path.name}" not in reference]
