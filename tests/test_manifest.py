"""Which files count as orgp's."""

import gzip
import json
import os
import signal
from multiprocessing import get_context
from pathlib import Path

import pytest

from nipype_orgp import InputError
from nipype_orgp.manifest import MANIFEST, foreign, sha256
from nipype_orgp.output import lock_directory, staged, staged_file, transaction
from tests.cli.support import contents

FIGURE = b"\x89PNG\r\n tEXtSoftware\0Matplotlib version3.9"
#: How the files of 0.1.0 begin.
RELEASED = {
    "features.tsv": b"participant_id\tcuneus_thickness\ticv\tfreesurfer_version\tflags\n",
    "predictions.tsv": b"participant_id\tsession_id\tpredicted\torchid\torchid_sd\tp_CTL\n",
    "fold_weights.tsv": b"repeat\tfold\tabeta\ttau\n",
    "excluded.tsv": b"participant_id\treason\nsub-01\tit has no scan\n",
    "metrics.json": b'{\n "format_version": 1,\n "design": "independent"',
    "model.json": b'{\n "format": "nipype-orgp model",\n "format_version": 1',
    "weights.tsv": b"feature\tweight\tweight_sd\tpattern\tblock\tshown_on\n",
    "captions.json": b'{\n  "weights": "A weight",\n  "pattern": "The",\n  "ranking": "Bars"\n}\n',
    "weights.nii.gz": gzip.compress(bytes(148) + b"orgp weights" + bytes(200)),
    "pattern_hemi-L.shape.gii": b'<?xml version="1.0"?>\n<GIFTI><Name>Name</Name><Value>orgp pattern</Value>',
    "report.html": b'<!doctype html>\n<html lang="en">\n<meta http-equiv="Content-Security-Policy" content='
    b"\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">",
    "weights.png": FIGURE,
    "ranking.pdf": FIGURE,
    "figures/pooled_roc.png": FIGURE,
}
THEIRS = {
    "features.tsv": b"participant_id\tcuneus_thickness\ticv\n",
    "predictions.tsv": b"participant_id\tpredicted\n",
    "excluded.tsv": RELEASED["excluded.tsv"],
    "metrics.json": b'{"auc": 0.9}',
    "model.json": b"",
    "weights.nii.gz": b"not even gzip",
    "report.html": b"<!doctype html>\n<p>Made with nipype-orgp 0.1.0",
    "weights.png": FIGURE,
    "figures/pooled_roc.png": FIGURE,
}


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def write(folder, files, **options):
    with staged(folder, **options) as new:
        fill(new, files)


def test_the_first_releases_files_are_known_without_a_manifest(tmp_path):
    assert foreign(fill(tmp_path, RELEASED)) == []


def test_and_with_a_manifest_that_its_other_commands_left_behind(tmp_path):
    paths = fill(tmp_path, RELEASED)
    listed = {"weights.tsv": sha256(tmp_path / "weights.tsv"), "weights.png": "0" * 64}
    (tmp_path / MANIFEST).write_text(json.dumps(listed))
    assert foreign(paths) == []


def test_and_after_some_of_them_were_replaced(tmp_path):
    paths = fill(tmp_path, RELEASED)
    write(tmp_path, {name: RELEASED[name] + b"\n" for name in ("weights.tsv", "weights.png", "report.html")})
    assert foreign(paths) == []


def test_lookalikes_are_not_ours(tmp_path):
    paths = fill(tmp_path, THEIRS)
    (tmp_path / "dangling").symlink_to("nowhere")
    assert foreign([*paths, tmp_path / "dangling", tmp_path / "absent"]) == [*paths, tmp_path / "dangling"]


@pytest.mark.parametrize("name", ["weights.png", "report.html", "anything.new"])
def test_a_file_of_the_users_that_took_the_place_of_ours_is_refused(name, tmp_path):
    files = {**RELEASED, "anything.new": b"ours"}
    write(tmp_path, files)
    write(tmp_path, files)
    (tmp_path / name).write_bytes(FIGURE + b" touched up")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}, which orgp did not write"):
        write(tmp_path, files)
    write(tmp_path, {}, remove=[tmp_path / name])
    assert contents(tmp_path) == before


def test_a_file_that_comes_during_the_work_is_refused(tmp_path):
    with pytest.raises(InputError, match="did not write"), staged(tmp_path) as new:
        fill(new, {"a": b"ours"})
        fill(tmp_path, {"a": b"theirs"})
    assert contents(tmp_path) == {"a": b"theirs"}


def test_blocks_nest(tmp_path):
    with lock_directory(tmp_path), transaction(), staged_file(tmp_path / "a") as path:
        with staged_file(path) as inner:
            inner.write_text("new")
        assert path.read_text() == "new"
        write(tmp_path / "other", {"b": b"new"})
        assert not (tmp_path / "other" / "b").exists()
    assert contents(tmp_path).keys() == {"a", "other/b", f"other/{MANIFEST}"}


def killed_at(fatal, folder):
    moves = iter(range(99))

    def dying(move):
        return lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(moves) == fatal else move(*paths)

    Path.rename, Path.replace = dying(Path.rename), dying(Path.replace)
    write(folder, dict.fromkeys("abc", b"new"))


@pytest.mark.parametrize("fatal", range(8))
def test_a_kill_mixes_nothing_and_the_next_run_clears_up(fatal, tmp_path):
    write(tmp_path, dict.fromkeys("abc", b"old"))
    child = get_context("fork").Process(target=killed_at, args=(fatal, tmp_path))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert len({path.read_bytes() for path in tmp_path.glob("?")}) <= 1
    write(tmp_path, dict.fromkeys("abc", b"last"))
    assert contents(tmp_path).keys() == {*"abc", MANIFEST}
