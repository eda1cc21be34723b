"""A real T1 through the real SAMSEG, once, in its coarse mode: about three minutes and 6 GB."""

import shutil

import nibabel
import numpy as np
import pytest

from nipype_orgp.freesurfer import subject_state
from nipype_orgp.recon import load_preview
from tests.cluster.lab import orgp, read, snapshot, succeeds


@pytest.mark.skipif(not shutil.which("run_samseg"), reason='no run_samseg: eval "$(.ci/imaging)"')
@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_from_a_real_t1_to_features_and_a_page(real_data, tmp_path):
    mri, out = real_data / "t1/freesurfer/sub-0001/mri", tmp_path / "my results"
    (anat := tmp_path / "my study" / "sub-01" / "anat").mkdir(parents=True)
    nibabel.save(nibabel.load(mri / "orig.mgz"), anat / "sub-01_T1w.nii.gz")
    (anat.parents[1] / "participants.tsv").write_text("participant_id\tage\tsex\nsub-01\t25\tM\n")
    command = ["bids", anat.parents[1], out, "participant", "--segmenter", "samseg", "--coarse"]
    succeeds(orgp(*command, "--model", "oasis1"))

    folder = out / "sourcedata/samseg/sub-01"
    assert subject_state(folder) == "finished"
    ours, theirs = (nibabel.load(file) for file in (folder / "seg.mgz", mri / "aparc+aseg.mgz"))
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    for side in (17, 53):
        a, b = (np.asarray(image.dataobj) == side for image in (ours, theirs))
        assert 2 * (a & b).sum() / (a.sum() + b.sum()) > 0.8

    features = read(out / "sub-01/sub-01_features.tsv").iloc[0]
    succeeds(orgp("features", real_data / "t1/samseg", "--features", "available", "-o", tmp_path / "f.tsv"))
    default_mode = read(tmp_path / "f.tsv").iloc[0]
    assert features["icv"] == pytest.approx(default_mode["icv"], rel=0.02)
    assert features["Hippocampus_volume"] == pytest.approx(default_mode["Hippocampus_volume"], rel=0.03)
    prediction = read(out / "sub-01/sub-01_predictions.tsv").iloc[0]
    assert np.isfinite(prediction["orchid"])
    assert prediction["class_low"] == "CDR 0"
    assert (out / "sub-01/sub-01_report.html").read_text().count('<img src="data:image/webp') == 2
    assert "data:image/webp" in (out / "segmentations.html").read_text()
    assert load_preview(folder).problem == ""

    before = snapshot(out / "sourcedata")
    succeeds(orgp(*command))
    assert snapshot(out / "sourcedata") == before
