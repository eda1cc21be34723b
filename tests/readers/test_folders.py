import re
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from nipype_orgp import InputError, limits, read_features
from nipype_orgp.demo import write_subject
from nipype_orgp.freesurfer import session_key, session_months, source_files, subject_state
from nipype_orgp.steps.features import export_features
from nipype_orgp.tables import read_excluded, read_table
from tests.readers.measurements import IDS, reasons, simulate
from tests.support import read_scans

FEATURES = simulate()[1]
DONE = "START_TIME Mon\nEND_TIME Tue\n"


@pytest.fixture
def subjects(tmp_path):
    for name in IDS:
        write_subject(tmp_path / "subjects" / name, FEATURES.loc[name])
    return tmp_path / "subjects"


def mark(folder, markers):
    (folder / "scripts").mkdir(exist_ok=True)
    for name, content in markers.items():
        (folder / "scripts" / name).write_text(content)


def scans_of(tmp_path, *names):
    for name in names:
        write_subject(tmp_path / name)
    table = read_scans([tmp_path]).table
    return table.filter(["participant_id", "session_id", "stream"]).to_numpy().tolist()


def test_a_subjects_dir_a_subject_and_a_stats_file_are_all_sources(subjects):
    write_subject(subjects / "fsaverage")
    (subjects / "logs").mkdir()
    (subjects / "aseg.stats").write_text("Measure:volume\tCSF\n")
    frame = read_features(subjects)
    assert frame.index.tolist() == IDS
    np.testing.assert_allclose(frame, FEATURES, rtol=5e-4)
    for source in ("sub-02", "sub-02/stats", "sub-02/stats/aseg.stats"):
        assert read_features(subjects / source).equals(frame.loc[["sub-02"]])
    with pytest.raises(InputError, match="holds no FreeSurfer results"):
        read_features(subjects / "logs")


DAMAGE = {
    "is missing": None,
    "is empty": lambda text: "",
    "is cut off or damaged in the middle of a row": lambda text: text[: text.index("fusiform") + 50],
    "is cut off in the middle of a number": lambda text: text[:-2],
    "has no thickness": lambda text: text[: text.index("insula")],
    "lh entorhinal has no thickness": lambda text: re.sub("entorhinal.*\n", "", text),
    "other hemisphere": lambda text: text.replace("hemi lh", "hemi rh"),
    "lists cuneus twice": lambda text: text.replace("precuneus", "cuneus"),
    "not a number": lambda text: text.replace(" 2.", " 2,"),
    "too large": lambda text: text + " " * limits.STATS_BYTES,
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_file_names_its_subject(subjects, tmp_path, reason):
    path, out = subjects / "sub-02/stats/lh.aparc.stats", tmp_path / "out/features.tsv"
    path.write_text(DAMAGE[reason](path.read_text())) if DAMAGE[reason] else path.unlink()
    with pytest.raises(InputError, match=f"1 of 3 subjects.*\n  sub-02 .*{reason}"):
        export_features([subjects], out)
    assert not out.exists()
    export_features([subjects], out, skip_invalid=True)
    assert read_table(out).ids.tolist() == ["sub-01", "sub-03"]
    assert [one.participant_id for one in read_excluded(out.parent / "excluded.tsv")] == ["sub-02"]
    with pytest.raises(InputError, match="No usable subject is left"):
        export_features([subjects / "sub-02"], out, skip_invalid=True)
    assert len(read_features(subjects, features="volumes")) == 3


@pytest.mark.parametrize(
    ("markers", "state"),
    [
        ({}, "stats-only"),
        ({"recon-all.done": DONE, "recon-all.log": ""}, "finished"),
        ({"recon-all.done": "1\n"}, "failed"),
        ({"recon-all.done": DONE, "recon-all.error": ""}, "failed"),
        ({"recon-all.done": DONE, "IsRunning.lh+rh": ""}, "running"),
        ({"recon-all.log": ""}, "incomplete"),
    ],
)
def test_old_stats_do_not_hide_recon_alls_markers(subjects, markers, state):
    folder = subjects / "sub-02"
    before = source_files([subjects])
    mark(folder, markers)
    assert subject_state(folder) == state
    assert list(reasons(read_scans([subjects]))) == (
        [] if state in ("finished", "stats-only") else ["sub-02"]
    )
    assert (source_files([subjects]) != before) == bool(markers)
    assert {path.name for path in (folder / "scripts").iterdir()} == set(markers)


def test_a_subject_with_nothing_yet_is_not_dropped_silently(subjects):
    (subjects / "sub-04").mkdir()
    (subjects / "late/mri").mkdir(parents=True)
    (subjects / "sub-05").symlink_to("nowhere")
    assert list(reasons(read_scans([subjects]))) == ["late", "sub-04", "sub-05"]
    assert subject_state(subjects / "sub-06") == "absent"


@pytest.mark.parametrize(
    "layout",
    ["{0}_{1}", "{0}/{1}", "{1}/{0}", "sourcedata/freesurfer/{0}_{1}", "derivatives/freesurfer/{0}_{1}"],
)
def test_bids_sessions_are_one_persons_visits(tmp_path, layout):
    (tmp_path / "sub-01/anat").mkdir(parents=True) if "freesurfer" in layout else None
    found = scans_of(tmp_path, *(layout.format("sub-01", session) for session in ("ses-10", "ses-2")))
    assert found == [["sub-01", "ses-2"], ["sub-01", "ses-10"]]


def test_templates_and_twins_are_not_people(tmp_path):
    write_subject(tmp_path / "bob_base")
    (tmp_path / "bob_base/base-tps").write_text("bob_1\n")
    names = ["ann", "ann_MR1", "ann_MR1.long.ann", "bob_1", "sub-1", "sub-1_ses-a", "sub-1_ses-a.long.sub-1"]
    assert scans_of(tmp_path, *names) == [
        ["ann", "MR1", "cross"],
        ["ann", "MR1", "long"],
        ["bob", "1", "cross"],
        ["sub-1", "ses-a", "cross"],
        ["sub-1", "ses-a", "long"],
    ]
    assert read_features(tmp_path).index.tolist() == [("ann", "MR1"), ("bob", "1"), ("sub-1", "ses-a")]


def test_sessions_sort_by_time():
    for names in (
        ["", "bl", "m06", "m12", "y2", "m120"],
        ["ses-1", "ses-02", "ses-10"],
        ["ses-pre", "ses-post"],
    ):
        assert all(session_key(one) < session_key(other) for one, other in pairwise(names))
    assert [session_months(name) for name in ("scmri", "ses-M006", "y2")] == [0, 6, 24]
    assert [session_months(name) for name in ("baseline_arm_1", "6m", "12_month_arm_1")] == [0, 6, 12]
    assert np.isnan(session_months("ses-1"))


def test_fastsurfer(subjects):
    for path in subjects.glob("sub-01/stats/?h.aparc.stats"):
        text = re.sub("(bankssts|frontalpole|temporalpole) .*\n", "", path.read_text())
        path.with_name(path.name.replace("aparc", "aparc.DKTatlas.mapped")).write_text(text)
        path.unlink()
    scans = read_scans([subjects / "sub-01"], "available")
    assert (len(scans.features), scans.table["atlas"][0]) == (54, "DKT")
    assert "DKT" in reasons(read_scans([subjects], "available"))["sub-01"]
    assert "in the DKT atlas, not Desikan" in reasons(read_scans([subjects], scans.features))["sub-01"]


def test_stats_files_copied_without_their_folder(subjects):
    expected = read_features(subjects)
    for path in subjects.glob("*/stats/*"):
        shutil.move(path, path.parents[1])
    for path in subjects.glob("*/stats"):
        path.rmdir()
    assert read_features(subjects).equals(expected)


def test_no_output_overwrites_an_input(subjects, tmp_path):
    table = export_features([subjects], tmp_path / "features.tsv")
    for sources, out in (([table], table), ([subjects], subjects / "sub-01/stats/aseg.stats")):
        with pytest.raises(InputError, match="overwrite an input"):
            export_features(sources, out)


def test_reading_features_loads_no_library_that_it_does_not_use(subjects, tmp_path):
    table = export_features([subjects], tmp_path / "features.tsv")
    script = (
        "import sys, nipype_orgp; nipype_orgp.read_features(*sys.argv[1:]);"
        "print({'python_calamine', 'scipy', 'nipype', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, subjects, table], text=True) == "set()\n"
