"""Whatever goes wrong: one message, no traceback, and the previous results left whole."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from unittest.mock import Mock

import pytest

from nipype_orgp.cli import main
from nipype_orgp.output import staged
from tests.cli.support import contents, orgp, read, refuse, start, succeed, wait_until

COMMANDS = ["features", "labels", "fit", "predict", "adapt", "evaluate", "maps", "run", "demo"]
FILES = {"features", "labels", "fit", "predict", "adapt"}


@pytest.fixture(scope="module")
def commands(study, tmp_path_factory):
    """Each command's arguments, up to where its output is named."""
    folder = tmp_path_factory.mktemp("inputs")
    sheet = read(study.participants)
    sheet["scanner"] = sheet["cohort"].where(sheet["cohort"] == "B", (sheet.index % 2).map({0: "x", 1: "y"}))
    sheet.to_csv(folder / "sheet.csv", index=False)
    people = (study.subjects, "--participants", folder / "sheet.csv")
    succeed("fit", *people, "--site", "scanner", "--test", "cohort=B", "-o", folder / "sites.json")
    succeed("adapt", folder / "sites.json", *people, "-o", folder / "model.json")
    return {
        "features": (study.subjects, "-o"),
        "labels": (study.visits, "-o"),
        "fit": (*people, "-o"),
        "predict": (folder / "model.json", *people, "-o"),
        "adapt": (folder / "sites.json", *people, "-o"),
        "evaluate": (*people, "--folds", 2, "-o"),
        "maps": (folder / "model.json", "-o"),
        "run": (*people, "-o"),
        "demo": (),
    }


@pytest.fixture
def previous(tmp_path):
    """A folder with earlier results in it."""
    with staged(tmp_path / "out") as folder:
        for name in ("result", "metrics.json", "weights.tsv", "report.html"):
            (folder / name).write_text("previous")
    return tmp_path / "out"


def target(command, folder):
    return folder / "result" if command in FILES else folder


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_a_disk_that_fills_up(command, commands, previous):
    before = contents(previous)
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Writes past this size fail as they do on a full disk. Only the child has the limit.
    run = start(
        command,
        *commands[command],
        target(command, previous),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},  # or Python leaves cut-off bytecode behind
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, hard)),
    )
    _, stderr = run.communicate()
    assert run.returncode == 1, stderr
    assert stderr.count("Error:") == 1 and "File too large" in stderr and "Traceback" not in stderr, stderr
    assert contents(previous) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_read_only_folder_is_found_before_any_work(command, commands, previous, monkeypatch):
    def read_only(**options):  # permissions would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    result = orgp(command, *commands[command], target(command, previous))
    assert result.exit_code == 1
    assert result.output.startswith(f"Error: Cannot write to {previous}") and "Read-only" in result.output


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_below_a_file(command, commands, previous):
    assert "Not a directory" in refuse(command, *commands[command], previous / "result" / "below")


@pytest.mark.parametrize("command", sorted(FILES))
def test_no_input_is_overwritten_under_another_name(command, commands, study, tmp_path):
    stats = min(study.subjects.iterdir()) / "stats" / "aseg.stats"
    inputs = [
        stats if one == study.subjects else one for one in commands[command] if not isinstance(one, str)
    ]
    for number, file in enumerate(inputs):
        (tmp_path / str(number)).symlink_to(file)
        assert "overwrite an input" in refuse(command, *commands[command], tmp_path / str(number))


@pytest.mark.parametrize(
    ("command", "name"), [("evaluate", "predictions.tsv"), ("run", "features.tsv"), ("fit", "excluded.tsv")]
)
def test_no_input_is_overwritten_by_a_file_that_the_command_names(command, name, study, previous):
    sheet = shutil.copy(study.participants, previous / name)
    given = (study.subjects, "--participants", sheet, "--skip-invalid", "-o", target(command, previous))
    assert "overwrite an input" in refuse(command, *given)
    assert sheet.read_bytes() == study.participants.read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption(number, commands, previous):
    before = contents(previous)
    given = ("evaluate", *commands["evaluate"], previous, "--permutations", 100_000, "--nprocs", 1)
    with start(*given, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        wait_until(lambda: list(previous.glob(".orgp-*/")))
        run.send_signal(number)
        _, stderr = run.communicate()
    assert run.returncode == 128 + number
    assert "Interrupted" in stderr and "Traceback" not in stderr
    assert contents(previous) == before and not list(previous.glob(".orgp-*/"))


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--test", "cohort", "COLUMN=VALUE"),
        ("--extra", "csf=nowhere.csv", "does not exist"),
        ("--order", "CTL,,AD", "empty item"),
        ("--folds", "1", "2 or more"),
        ("--label", "gruop", "Did you mean 'group'"),
        ("--clinical", "mmse_12", "Did you mean 'mmse_12m'"),
        ("--lable", "group", "--label"),
        ("--sbatch-args", "--time=5", "--plugin SLURM"),
    ],
)
def test_a_mistyped_option(option, value, said, commands, tmp_path):
    assert said in refuse("run", *commands["run"], tmp_path / "out", option, value)
    assert not (tmp_path / "out").exists()


def test_a_bug_gets_one_message_unless_a_traceback_is_asked_for(commands, tmp_path, monkeypatch):
    monkeypatch.setattr("nipype_orgp.steps.labels.export_labels", lambda *given, **options: 1 / 0)
    given = ("labels", *commands["labels"], tmp_path / "out.tsv")
    result = orgp(*given)
    assert result.exit_code == 1 and "ZeroDivisionError" in result.stderr and "ORGP_DEBUG" in result.stderr
    monkeypatch.setenv("ORGP_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        orgp(*given)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "nipype_orgp", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_a_command_imports_only_what_it_uses(commands, tmp_path):
    assert not imported_by("--help") & {"numpy", "pandas", "nipype", "rich", "pydantic"}
    used = imported_by("predict", *commands["predict"], tmp_path / "out.tsv")
    assert "pandas" in used and not used & {"nipype", "sklearn", "matplotlib", "nilearn"}


def test_every_command_and_option_has_help():
    for command in main.commands.values():
        assert command.help and "Usage" in succeed(command.name, "--help").stdout
        options = [one for one in command.params if one.param_type_name == "option"]
        assert all(option.help or option.hidden for option in options)


def test_an_interruption_that_python_drops_still_stops_the_command(commands, tmp_path, monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def work(*arguments, **options):
        Finalised()
        time.sleep(10)

    monkeypatch.setattr("nipype_orgp.steps.features.export_features", work)
    result = orgp("features", *commands["features"], tmp_path / "features.tsv")
    assert result.exit_code == 128 + signal.SIGTERM and "Interrupted" in result.stderr


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError(), "Out of memory. Ask for more"),
        (OSError(errno.ESTALE, "Stale file handle", "visits.csv"), "visits.csv: Stale file handle."),
    ],
)
def test_a_failure_of_the_machine_is_not_called_a_bug(error, said, tmp_path, monkeypatch):
    monkeypatch.setattr("nipype_orgp.steps.labels.export_labels", Mock(side_effect=error))
    (tmp_path / "visits.csv").touch()
    assert said in refuse("labels", tmp_path / "visits.csv", "-o", tmp_path / "out.tsv")
