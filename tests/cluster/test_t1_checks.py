"""Images that are no usable T1 of a head: each gets its reason and no score, and the others go on."""

import gzip

import nibabel
import numpy as np
import pytest
from hypothesis import example, given, strategies as st

from nipype_orgp.recon import load_preview
from nipype_orgp.recon.t1 import header_problem, voxel_problem
from tests.cluster.lab import fails, orgp, read, succeeds
from tests.cluster.phantom import T1_CONTRAST, head, write_images

T2_CONTRAST = {**T1_CONTRAST, "white": 50, "fluid": 200}
NOISE = np.random.default_rng(0).integers(0, 200, (40, 40, 40), dtype=np.int16)


def nifti(voxels=NOISE, sizes=(4, 4, 4), **fields):
    image = nibabel.Nifti1Image(voxels, np.diag([*sizes, 1]))
    content = bytearray(image.to_bytes())
    header = nibabel.Nifti1Header(content[:348])
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + content[348:]


def packed(**how):
    return gzip.compress(nifti(**how), 1)


IN_THE_HEADER = {
    "is 4-D (40 x 40 x 40 x 2)": packed(voxels=np.stack([NOISE, NOISE], axis=3)),
    "is not a volume": packed(voxels=NOISE[:, :, :1]),
    "is cut short, damaged or no image": b"",
    "damaged or no image": gzip.compress(b"<html>Not found</html>" * 40),
    "complex numbers": packed(voxels=NOISE.astype(np.complex64)),
    "no valid orientation": packed(sform_code=0, qform_code=0),
    "has no valid orientation": packed(srow_x=[np.nan] * 4),
    "covers 160 x 160 x 60 mm": packed(sizes=(4, 4, 1.5)),
    "covers 0.16 x 0.16 x 0.16 mm": packed(sizes=(0.004,) * 3),
    "too coarse": packed(sizes=(3, 3, 6)),
}
IN_THE_VOXELS = {
    "is empty": packed(voxels=0 * NOISE),
    "is empty.": packed(voxels=np.full(NOISE.shape, np.nan, np.float32)),
    "as a mask has": packed(voxels=NOISE % 2),
    "is cut short": packed()[:-2000],
    "CRC check failed": packed()[:-8] + bytes(8),
}


@pytest.mark.parametrize("segmenter", ["recon-all", "samseg"])
def test_bad_images_never_reach_the_program_and_the_good_one_does(lab, segmenter):
    bad = dict(enumerate({**IN_THE_HEADER, **IN_THE_VOXELS}.items()))
    for number, (_, content) in bad.items():
        (lab.root / f"bad{number}.nii.gz").write_bytes(content)
    lab.image("good.nii.gz", "good")
    command = ["segment", *lab.root.glob("*.nii.gz"), "-o", lab.out, "--segmenter", segmenter]
    assert f"{len(bad)} of {len(bad) + 1} subjects" in fails(orgp(*command, "--plugin", "Linear"))
    reasons = read(lab.out / "excluded.tsv").set_index("participant_id")["reason"]
    for number, (message, _) in bad.items():
        assert message in reasons[f"bad{number}"]
        assert f"bad{number}.nii.gz" in reasons[f"bad{number}"]
        assert (lab.out / ".orgp" / f"bad{number}").exists() == (message in IN_THE_VOXELS)
    assert lab.reconstructed() == ["good"]
    assert [folder.name for folder in lab.out.glob("[!.]*/") if folder.is_dir()] == ["good"]


def test_an_uncompressed_file_shows_its_truncation_in_its_size(tmp_path):
    (tmp_path / "t1.nii").write_bytes(nifti()[:-1])
    assert "smaller than its header says" in header_problem([tmp_path / "t1.nii"])


@given(at=st.integers(0, 344), noise=st.binary(min_size=1, max_size=4))
@example(at=110, noise=b"\x00_")  # the voxels start beyond what a 64-bit integer holds
def test_no_damage_to_a_header_raises(tmp_path_factory, at, noise):
    content, file = bytearray(nifti()), tmp_path_factory.mktemp("header") / "t1.nii"
    content[at : at + len(noise)] = noise
    file.write_bytes(content)
    problem = header_problem([file]) or voxel_problem([file])
    assert not problem or problem.startswith(str(file))


def test_a_fourth_axis_of_one_is_still_a_volume(tmp_path):
    (file := tmp_path / "t1.nii").write_bytes(nifti(NOISE[..., None]))
    assert header_problem([file]) == voxel_problem([file]) == ""


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({}, ""),
        ({"top": 66}, ""),
        ({"stripped": True}, ""),
        ({"ventricle_fill": 0.3}, ""),
        ({"ventricle_fill": 0.3, "contrast": T2_CONTRAST}, "lacks a T1's contrast"),
        ({"contrast": {**T2_CONTRAST, "fluid": 20}}, "lacks a T1's contrast"),  # a FLAIR
        ({"contrast": {**T1_CONTRAST, "fluid": 200}}, "lacks a T1's contrast"),
        ({"top": 45}, "cut through at the top"),
        ({"top": 45, "stripped": True}, "cut through at the top"),
        ({"contrast": T2_CONTRAST}, "lacks a T1's contrast"),
        ({"contrast": dict.fromkeys(T1_CONTRAST, 80)}, "lacks a T1's contrast"),
        ({"top": -40}, "no whole brain"),
    ],
)
def test_what_only_the_segmentation_shows(tmp_path, how, message):
    write_images(tmp_path, *head(**how))
    for folder in (tmp_path, tmp_path / "samseg"):
        problem = load_preview(folder).problem
        assert message in problem
        assert bool(problem) == bool(message)


def test_a_stored_refusal_is_judged_again(tmp_path):
    write_images(tmp_path, *head())
    load_preview(tmp_path, tmp_path / "cache")
    (store,) = (tmp_path / "cache").iterdir()
    with np.load(store) as kept:
        stricter = {**kept, "problem": "refused by an earlier release"}
    np.savez(store, **stricter)
    assert load_preview(tmp_path, tmp_path / "cache").problem == ""


@pytest.mark.parametrize("segmenter", ["recon-all", "samseg"])
def test_a_brain_partly_outside_the_field_is_no_source_until_its_image_is_replaced(lab, segmenter):
    lab.scan("01", head=head(top=45))
    lab.scan("02", head=head())
    for _ in range(2):
        assert "sub-01  the brain is partly outside" in fails(
            lab.bids("participant", "--segmenter", segmenter)
        )
    assert lab.reconstructed() == ["sub-01", "sub-02"]
    assert [folder.name for folder in lab.out.glob("sourcedata/*/sub-*")] == ["sub-02"]
    lab.scan("01", head=head())
    succeeds(lab.bids("participant", "--segmenter", segmenter))


def test_a_reused_reconstruction_of_a_cut_brain_gets_no_score(lab, model_file):
    for label, top in (("01", 45), ("02", 90)):
        images = head(top=top)
        write_images(lab.finished(lab.built / f"sub-{label}", lab.scan(label, head=images)), *images)
    for level in ("participant", "group"):
        succeeds(lab.bids(level, "--model", model_file, "--skip-invalid"))
    assert "partly outside" in lab.table("sub-01", "excluded")["reason"][0]
    assert not (lab.out / "sub-01" / "sub-01_predictions.tsv").exists()
    assert read(lab.out / "predictions.tsv")["participant_id"].tolist() == ["sub-02"]


@pytest.mark.parametrize(("lost_mm", "stripped"), [(0, False), (0, True), (12, False), (12, True)])
@pytest.mark.slow
def test_a_real_head_is_whole_until_its_top_is_padding(real_data, tmp_path, lost_mm, stripped):
    t1, labels = (
        nibabel.as_closest_canonical(nibabel.load(real_data / "t1/freesurfer/sub-0001/mri" / name))
        for name in ("orig.mgz", "aparc+aseg.mgz")
    )
    shown = np.asarray(labels.dataobj) > 0 if stripped else np.ones(t1.shape, bool)
    if lost_mm:
        shown[..., np.flatnonzero(np.asarray(labels.dataobj).any((0, 1)))[-1] - lost_mm :] = False
    (tmp_path / "mri").mkdir()
    for name, image in (("orig", t1), ("aseg", labels)):
        voxels = np.asarray(image.dataobj) * shown
        nibabel.MGHImage(voxels, image.affine).to_filename(tmp_path / "mri" / f"{name}.mgz")
    assert ("at the top" in load_preview(tmp_path).problem) == bool(lost_mm)
