from dataclasses import replace

import numpy as np
import pytest

from nipype_orgp.maps import plot_ranking, plot_weights
from nipype_orgp.maps.canvas import Pixels
from nipype_orgp.maps.captions import captions
from nipype_orgp.maps.picture import Picture
from nipype_orgp.maps.weights import as_weights

FOUND = ["precuneus_thickness", "Hippocampus_volume"]


@pytest.fixture(scope="module")
def weights(model_file):
    plain = as_weights(model_file("extra"))
    pattern, p = plain.table["pattern"], np.where(plain.table.index.isin(FOUND), 0.049, 0.05)
    tests = {"pattern_low": pattern - 0.1, "pattern_high": pattern + 0.2, "pattern_p": p}
    return plain, replace(plain, table=plain.table.assign(**tests))


def pixels(weights, kind):
    return next(one.rgba for one in plot_weights(weights, kind=kind).artists if isinstance(one, Pixels))


def test_significant_regions_are_outlined_on_the_pattern_alone(weights):
    from scipy.ndimage import binary_dilation

    plain, tested = weights
    assert np.array_equal(pixels(plain, "weights"), pixels(tested, "weights"))
    changed = (pixels(plain, "pattern") != pixels(tested, "pattern")).any(axis=-1)
    picture = Picture(plain.placement(), changed.shape[1], text_height=42)
    regions = [picture.owner == picture.features.index(name) for name in FOUND]
    assert all(changed[region].any() and not changed[region].all() for region in regions)
    assert not changed[~binary_dilation(np.any(regions, axis=0), iterations=6)].any()


def test_the_chart_and_the_captions_mark_them(weights):
    plain, tested = weights
    assert [sum(text.get_text() == "*" for text in plot_ranking(one).texts) for one in weights] == [0, 2]
    assert "(family-wise p < 0.05): 2 of 63" in captions(tested, tested.placement())["pattern"]
    assert "family-wise" not in " ".join(captions(plain, plain.placement()).values())
