"""The pictures of a segmentation: on the personal page, and on the cohort's contact sheet."""

import io
import re
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from nipype_orgp.atlases import Feature
from nipype_orgp.demo import write_subject
from nipype_orgp.recon import load_preview
from nipype_orgp.recon.preview import EDGES
from nipype_orgp.report.person.segmentation import draw_labels, draw_values, label_values
from nipype_orgp.steps.predict import Batch
from tests.cluster.lab import fails, orgp, read, snapshot, succeeds
from tests.cluster.phantom import head, write_images

pytestmark = pytest.mark.usefixtures("coarse_figures")


def volume(region, side=""):
    return Feature.of("aseg", region, side, "volume")


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(image)).convert("RGB"), int)


def order(page):
    return re.findall(r"<h2>(.*?)</h2>", page.read_text())


@pytest.fixture
def preview(tmp_path):
    write_images(tmp_path, *head())
    return load_preview(tmp_path)


def test_the_slices_go_through_the_structures_with_left_on_the_left_and_up_on_top(preview):
    coronal, axial, left, right = np.split(preview.labels, EDGES[1:-1], axis=1)
    (hippocampus, _), (ventricle, _) = (np.argwhere(coronal == one).mean(axis=0) for one in (17, 4))
    assert ventricle < hippocampus
    for plane, ids in ((coronal, (17, 53)), (axial, (4, 43))):
        assert (
            np.argwhere(plane == ids[0])[:, 1].max()
            < plane.shape[1] / 2
            < np.argwhere(plane == ids[1])[:, 1].min()
        )
    assert (17 in left, 53 in left, 17 in right, 53 in right) == (True, False, False, True)
    assert np.median(preview.t1[preview.labels == 4]) < np.median(preview.t1[preview.labels == 17])


def test_outlines_and_contributions_lie_on_their_regions(preview):
    labels = preview.labels.repeat(2, 0).repeat(2, 1)
    red, green, blue = pixels(draw_labels(preview)).transpose(2, 0, 1)
    yellow = (red - blue > 90) & (green - blue > 90)
    assert yellow.sum() > 200
    assert np.isin(labels[yellow], (17, 53)).mean() > 0.9
    values = {volume("Hippocampus", "left"): 1.0, volume("Lateral-Ventricle"): -1.0}
    red, _, blue = pixels(draw_values(preview, values, 1)).transpose(2, 0, 1)
    warmth = {one: np.sign(np.median((red - blue)[labels == one]) / 50).item() for one in (17, 4, 43)}
    assert warmth == {17: 1, 4: -1, 43: -1}
    assert abs(np.median((red - blue)[labels == 53])) < 10
    assert draw_values(preview, {Feature("age"): 1.0}, 1) is None


def test_a_regions_measures_add_up_and_the_whole_cortex_gives_way_to_its_regions():
    cortex = {volume("Cerebral-Cortex"): 5.0}
    assert label_values(cortex)[[3, 42, 1006, 2035]].tolist() == [5] * 4
    measures = {
        Feature.of("dk", "entorhinal", "", "thickness"): 1.0,
        Feature.of("dk", "entorhinal", "left", "area"): 2.0,
    }
    np.testing.assert_array_equal(label_values(cortex | measures)[[1006, 2006, 1007]], [3, 1, np.nan])


def test_a_kept_preview_goes_when_the_labels_are_edited_and_others_folders_are_only_read(tmp_path):
    t1, labels = head()
    write_images(folder := tmp_path / "s1", t1, labels)
    before = snapshot(folder)
    first = load_preview(folder, tmp_path / "cache")
    assert load_preview(folder, tmp_path / "cache").mismatch == first.mismatch
    assert snapshot(folder) == before
    write_images(folder, t1, nibabel.Nifti1Image(np.roll(labels.dataobj, 1, axis=2), labels.affine))
    assert load_preview(folder, tmp_path / "cache").mismatch > first.mismatch + 0.1


def test_damaged_images_cost_the_picture_and_nothing_else(tmp_path, caplog):
    write_images(tmp_path, *head())
    (tmp_path / "mri" / "nu.mgz").write_bytes(b"")
    assert load_preview(tmp_path) is None
    assert "No picture of" in caplog.text


def test_the_contact_sheet_has_the_most_doubtful_first_and_keeps_earlier_scans(lab):
    heads = {"clean": head(), "cut": head(top=45), "lopsided": head(), "noisy": head(noise=15)}
    images = [lab.image(f"{name}.nii.gz", name, head=one) for name, one in heads.items()]
    stats = lab.home / "answers/lopsided/samseg/samseg.stats"
    stats.write_text(re.sub(r"Left-Hippocampus, [\d.]+", "Left-Hippocampus, 1300.000000", stats.read_text()))
    succeeds(orgp("segment", images[0], "-o", lab.out, "--plugin", "Linear"))
    fails(orgp("segment", *images[1:], "-o", lab.out, "--plugin", "Linear"))
    page = lab.out / "segmentations.html"
    assert order(page) == ["cut", "lopsided", "noisy", "clean"]
    assert page.read_text().count("data:image/webp") == 4
    assert "Flagged: asymmetry" in page.read_text()


def test_bids_puts_each_persons_own_scan_on_their_page(lab, model_file):
    lab.scan("01", "1", head=head(1))
    lab.scan("01", "2", head=head(2))
    lab.scan("02", "1", head=head(2))
    lab.scan("03", "1")
    succeeds(lab.bids("participant", "--model", model_file))
    one, two, three = (
        re.findall(r'<img src="data:image/webp[^"]*', page.read_text())
        for page in sorted(lab.out.glob("sub-*/*.html"))
    )
    assert (len(one), len(two), len(three)) == (2, 2, 0)
    assert one[0] == two[0]  # the last visit's
    assert len(order(lab.out / "segmentations.html")) == 4


def test_a_studys_pages_show_the_images_that_are_there_and_go_with_the_option(lab, simulated):
    shutil.copytree(simulated / "subjects", lab.subjects, dirs_exist_ok=True)
    first, second, *_ = sorted(lab.subjects.iterdir())
    write_images(first, *head())
    run = ("run", lab.subjects, "--participants", simulated / "participants.tsv", "--features", "volumes")
    run += ("--folds", 2, "--nprocs", 1, "-o", lab.out, "--work-dir", lab.root / "work")
    succeeds(orgp(*run, "--pages"))
    pages = lab.out / "pages"
    assert [(pages / f"{one.name}.html").read_text().count("<img ") for one in (first, second)] == [2, 0]
    assert 'href="segmentations.html"' in (pages / "index.html").read_text()
    assert order(pages / "segmentations.html")[0] == first.name
    assert "evaluate: unchanged" in succeeds(orgp(*run))
    assert not list(pages.glob("*.html"))


def test_a_study_with_pages_is_not_trained_on_a_cut_brain(lab, simulated):
    shutil.copytree(simulated / "subjects", lab.subjects, dirs_exist_ok=True)
    cut = min(lab.subjects.iterdir())
    write_images(cut, *head(top=45))
    run = ("run", lab.subjects, "--participants", simulated / "participants.tsv", "--features", "volumes")
    run += ("--folds", 2, "--nprocs", 1, "-o", lab.out, "--pages")
    assert f"{cut.name}  the brain is partly outside" in fails(orgp(*run))
    succeeds(orgp(*run, "--skip-invalid"))
    assert read(lab.out / "excluded.tsv")["participant_id"].tolist() == [cut.name]
    assert cut.name not in read(lab.out / "predictions.tsv")["participant_id"].tolist()
    assert not (lab.out / "pages" / f"{cut.name}.html").exists()


def test_predict_draws_the_scans_whose_images_are_there(lab, simulated, model_file):
    for name, top in (("<b>cut", 45), ("whole", 90), ("stats", 0)):
        shutil.copytree(next((simulated / "subjects").iterdir()), lab.subjects / f"p{name}")
        if top:
            write_images(lab.subjects / f"p{name}", *head(top=top))
    before = snapshot(lab.subjects)
    predict = ("predict", model_file, lab.subjects, "--report", "pages", "-o", "scores.tsv")
    assert "p<b>cut  the brain is partly outside" in fails(orgp(*predict))
    succeeds(orgp(*predict, "--skip-invalid"))
    assert order(lab.root / "pages" / "segmentations.html") == ["p&lt;b&gt;cut", "pwhole", "pstats"]
    assert read(lab.root / "scores.tsv")["participant_id"].tolist() == ["pstats", "pwhole"]
    assert not list(lab.root.glob("pages/p_b_cut*"))
    assert snapshot(lab.subjects) == before


def test_a_page_is_drawn_again_only_if_something_on_it_has_changed(lab, model_file, monkeypatch):
    drawn, write_pages = [], Batch.write_pages

    def spy(batch, *where):
        drawn.extend(batch.scored.scans.table["participant_id"])
        return write_pages(batch, *where)

    def run(*arguments):
        drawn.clear()
        succeeds(lab.bids("participant", "--model", model_file, *arguments))
        return drawn

    monkeypatch.setattr(Batch, "write_pages", spy)
    for label in ("01", "02"):
        lab.scan(label, head=head())
    assert run() == ["sub-01", "sub-02"]
    first = lab.results()
    assert (run(), lab.results()) == ([], first)
    (lab.out / "sub-02" / "sub-02_report.html").unlink()
    assert run() == ["sub-02"]
    write_images(lab.built / "sub-01", *head(1))
    assert run() == ["sub-01"]
    write_subject(lab.built / "sub-02", {"entorhinal_thickness": 2.0})
    assert run() == ["sub-02"]
    assert run("--prevalence", "0.7,0.1,0.1,0.1") == ["sub-01", "sub-02"]
