"""A weight on one region lights that region alone, on both sides: judged by coordinates, not by labels."""

import nibabel as nib
import numpy as np
import pytest
from nilearn import datasets, surface

from nipype_orgp.maps import load_hemisphere
from nipype_orgp.maps.images import surface_image, volume_image
from nipype_orgp.maps.shipped import nilearn_file
from nipype_orgp.maps.volume import load_segmentation
from tests.maps.landmarks import CORTEX, MIDLINE, PAIRED

NAMES = [f"{name}_thickness" for name in CORTEX] + [f"{name}_volume" for name in PAIRED | MIDLINE]


def one_weight(feature):
    """1 on one feature and 0 on the others, in an order of its own."""
    order = np.random.default_rng(NAMES.index(feature)).permutation(NAMES)
    return {str(name): float(name == feature) for name in order}


def assert_at(points, name, landmarks, sign):
    centre = points.mean(0) * (sign, 1, 1)
    distances = {other: np.linalg.norm(centre - place) for other, place in landmarks.items()}
    assert min(distances, key=distances.get) == name
    assert distances[name] < 10, name


@pytest.mark.parametrize(("side", "hemi", "sign"), [("L", "left", -1), ("R", "right", 1)])
def test_each_weight_lights_its_own_vertices(side, hemi, sign):
    pial = surface.load_surf_mesh(datasets.fetch_surf_fsaverage()[f"pial_{hemi}"]).coordinates
    times_lit = np.zeros(len(pial))
    for feature in NAMES:
        data = surface_image(one_weight(feature), load_hemisphere(side), "test").darrays[0].data
        assert set(data) <= {0, 1}
        if feature.endswith("_volume"):
            assert not data.any()
        else:
            assert_at(pial[data == 1], feature.removesuffix("_thickness"), CORTEX, sign)
        times_lit += data
    assert times_lit.max() == 1
    wall = pial[times_lit == 0]
    assert len(wall) < 0.11 * len(pial)
    assert np.linalg.norm(wall.mean(0) - (sign * 10, -10, 0)) < 10


def test_each_weight_lights_its_own_voxels():
    times_lit = np.zeros(load_segmentation().ids.shape, np.uint8)
    for feature in NAMES:
        image = volume_image(one_weight(feature), load_segmentation(), "test")
        lit = np.asarray(image.dataobj) != 0
        points = nib.affines.apply_affine(image.affine, np.argwhere(lit))
        name = feature.rpartition("_")[0]
        if name in MIDLINE:
            assert_at(points, name, MIDLINE | PAIRED, 1)
        elif name == "Inf-Lat-Vent":  # a sliver on the hippocampus, told from it by size
            for sign in (-1, 1):
                assert_at(points[sign * points[:, 0] > 0], name, MIDLINE | {name: PAIRED[name]}, sign)
            assert len(points) < 1000
        else:
            for sign in (-1, 1):
                landmarks = CORTEX if name in CORTEX else MIDLINE | PAIRED
                assert_at(points[sign * points[:, 0] > 0], name, landmarks, sign)
        times_lit += lit
    assert times_lit.max() == 1


@pytest.mark.parametrize(
    ("name", "sign"),
    [("Left-Hippocampus", -1), ("Rhippo", 1), ("lh_insula_thickness", -1), ("ctx-rh-insula", 1)],
)
def test_a_name_with_a_side_lights_that_side_alone(name, sign):
    image = volume_image({name: 1}, load_segmentation(), "test")
    x = nib.affines.apply_affine(image.affine, np.argwhere(np.asarray(image.dataobj) == 1))[:, 0]
    assert len(x) > 1000
    assert (sign * x > 5).all()


def test_a_region_outside_the_model_is_not_a_zero():
    values = {"insula_thickness": 0, "Hippocampus_volume": 0}
    hemisphere = load_hemisphere("L")
    data = surface_image(values, hemisphere, "test").darrays[0].data
    assert (data[hemisphere.labels == hemisphere.features.index("insula_thickness")] == 0).all()
    assert np.isnan(data[hemisphere.labels == hemisphere.features.index("cuneus_thickness")]).all()

    image = volume_image(values, load_segmentation(), "test")
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), [PAIRED["Hippocampus"], PAIRED["Putamen"]])
    np.testing.assert_array_equal(image.dataobj[tuple(voxels.astype(int).T)], [0, np.nan])


def test_files_read_by_path_are_those_that_nilearn_serves():
    fsaverage = datasets.fetch_surf_fsaverage()
    for name in (f"{what}_{hemi}" for what in ("infl", "pial", "sulc") for hemi in ("left", "right")):
        assert nilearn_file(f"fsaverage5/{name}.gii.gz").samefile(fsaverage[name])
