"""The docs' examples run, their links lead somewhere, and their references leave nothing out."""

import functools
import re
import runpy
import shlex
import textwrap
from pathlib import Path

import matplotlib
import pytest

from docs.reference import generate
from nipype_orgp.demo import simulate_study
from nipype_orgp.workflows import init_study_wf
from tests.cli.support import succeed

pytestmark = pytest.mark.usefixtures("coarse_figures")

matplotlib.use("Agg")

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(python|console)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^ *\$ ((?:.*\\\n)*.*)", re.MULTILINE)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """`orgp demo` with a third of its people, which is quicker; `.ci/installed` runs it at full size."""
    folder = tmp_path_factory.mktemp("docs") / "demo"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nipype_orgp.demo.simulate_study", functools.partial(simulate_study, scale=0.35))
        return folder, succeed("demo", folder)


def test_the_demo_says_what_it_found_and_that_it_is_simulated(demo):
    folder, result = demo
    assert "simulated" in result.stdout.splitlines()[-1] and "AUC" in result.stdout
    for name in ("report.html", "weights.png", "figures"):
        assert str(folder / "results" / name) in result.stdout and (folder / "results" / name).exists()
    assert sorted(path.name for path in folder.parent.glob("*/*")) == ["results", "study"]


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=lambda p: p.name)
def test_a_pages_examples_run_in_order(page, demo, tmp_path, monkeypatch):
    """A page is one script: its Python blocks share their names, and its commands run between them."""
    (tmp_path / "demo").symlink_to(demo[0])
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(text(page)):
        if language == "python":
            exec(compile(textwrap.dedent(code), page.name, "exec"), names)
            continue
        commands = COMMAND.findall(code)
        assert commands, f"a console block without a `$ ` command: {code}"
        for command in commands:
            # The demo has been run, and the real cohorts are not part of the repository.
            if command != "orgp demo demo" and "$ORGP_DATA" not in command:
                program, *arguments = shlex.split(command.replace("\\\n", ""))
                assert program == "orgp", command
                succeed(*arguments)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_draws_the_pictures_that_the_gallery_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    drawn = [path.name for path in tmp_path.glob("*.png")]
    assert drawn and all((ROOT / "docs/images/guide" / name).exists() for name in drawn)
    assert f"(../examples/{example.name})" in text("docs/gallery.md")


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
