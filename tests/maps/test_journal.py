"""What an author chooses: the width, what is coloured, several panels, and files that can be edited."""

import base64
import re
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from hypothesis import Phase, given, settings, strategies as st
from PIL import Image

from nipype_orgp import InputError, plot_weights
from nipype_orgp.maps import as_weights, colours, plot_ranking
from nipype_orgp.maps.figures.captions import captions
from nipype_orgp.maps.palette import ABSENT, UNCOLOURED
from nipype_orgp.options import VIEWS, FigureContents
from tests.maps.drawn import assert_legible, fill, pixels, regions, texts

FOUND = ["precuneus_thickness", "Hippocampus_volume"]
VALUES = {"lh_insula": 2, "rh_insula": -0.3, "Hippocampus": -1}


@pytest.fixture(scope="module")
def tested(model_file):
    """A model's weights, of which two features are significant."""
    plain = as_weights(model_file("extra"))
    pattern, p = plain.table["pattern"], np.where(plain.table.index.isin(FOUND), 0.049, 0.051)
    tests = {"pattern_low": pattern - 0.1, "pattern_high": pattern + 0.2, "pattern_p": p}
    return replace(plain, table=plain.table.assign(**tests))


@settings(max_examples=12, phases=[Phase.generate])
@given(
    width=st.integers(85, 180),
    views=st.lists(st.sampled_from(VIEWS), min_size=1, unique=True),
    subcortex=st.sampled_from(["slices", "3d", "none"]),
    panels=st.integers(1, 4),
    colorbar=st.booleans(),
)
def test_any_layout_is_legible_and_fills_its_width(tested, width, views, subcortex, panels, colorbar):
    sources = {f"A cohort with a long name, scanned at site {n}": tested for n in range(panels)}
    options = {"views": views, "subcortex": subcortex, "colorbar": colorbar, "threshold": 0.05}
    figure = plot_weights(sources, kind="pattern", width=width, **options)
    assert figure.get_figwidth() * 25.4 == pytest.approx(width, abs=0.1)
    assert_legible(figure)
    assert len(figure.axes) == colorbar
    brains = [shape.get_path().transformed(shape.get_transform()) for shape in regions(figure).values()]
    for text in figure.texts:
        box = text.get_window_extent().padded(-4)
        assert not any(box.count_contains(brain.vertices) for brain in brains), text.get_text()
    assert (pixels(figure, 60).min(axis=-1) < 250).mean() > 0.25


def test_a_significant_region_gets_a_dot_on_the_pattern_alone(tested):
    assert "significant" not in regions(plot_weights(tested))
    figure = plot_weights(tested, kind="pattern")
    shapes = regions(figure)
    dots = [
        circle[:-1].mean(axis=0) for circle in shapes["significant"].get_path().vertices.reshape(-1, 26, 2)
    ]
    holders = {name for name, shape in shapes.items() if shape.get_path().contains_points(dots).any()}
    expected = {"lh_precuneus", "rh_precuneus", "Left-Hippocampus", "Right-Hippocampus"}
    assert holders - {"significant"} == expected and "Family-wise p < 0.05" in texts(figure)
    assert sum(text == "*" for text in texts(plot_ranking(tested))) == 2
    assert "(family-wise p < 0.05): 2 of 63. A dot" in captions(tested, tested.placement())["pattern"]


def test_alpha_colours_only_what_is_significant(tested):
    figure = plot_weights(tested, kind="pattern", alpha=0.05)
    coloured = {name for name in regions(figure) if fill(figure, name) != UNCOLOURED}
    assert coloured == {
        "lh_precuneus",
        "rh_precuneus",
        "Left-Hippocampus",
        "Right-Hippocampus",
        "medial_wall",
    }
    assert "Family-wise p > 0.05" in texts(figure)
    caption = captions(tested, tested.placement(), FigureContents(alpha=0.05))["pattern"]
    assert "above 0.05 are left uncoloured" in caption and "dot" not in caption


def test_what_is_under_the_threshold_differs_from_what_has_no_value():
    figure = plot_weights(VALUES, threshold=0.5)
    assert [fill(figure, name) for name in ("rh_insula", "lh_cuneus")] == [UNCOLOURED, ABSENT]
    assert [bool(regions(figure)[name].get_hatch()) for name in ("rh_insula", "lh_cuneus")] == [False, True]
    assert fill(figure, "lh_insula") == tuple(colours(1, 1))
    assert {"|value| < 0.5", "Not included"} <= set(texts(figure))


@pytest.mark.parametrize(
    ("values", "options", "ends"),
    [
        ([1, 3], {}, (0, 3)),
        ([-1, -3], {}, (-3, 0)),
        ([1, -3], {}, (-3, 3)),
        ([1, -3], {"threshold": 2}, (-3, 0)),
        ([1, 3], {"limit": 4}, (-4, 4)),
        ([1, 3], {"vmax": 4}, (0, 4)),
        ([-1, 3], {"vmax": 4}, (-4, 4)),
        ([-1, -3], {"vmin": -5}, (-5, 0)),
        ([0, 0], {}, (-1, 1)),
    ],
)
def test_values_of_one_sign_get_a_sequential_scale(values, options, ends):
    assert (
        plot_weights(dict(zip(["insula", "cuneus"], values, strict=True)), **options).axes[0].get_xlim()
        == ends
    )


def test_a_scale_that_starts_above_zero_uses_all_of_its_colours():
    figure = plot_weights({"insula": 2, "cuneus": 3}, vmin=2)
    assert [fill(figure, name) for name in ("lh_insula", "lh_cuneus")] == list(map(tuple, colours([0, 1], 1)))


def test_several_sources_are_lettered_and_share_one_scale(tested):
    figure = plot_weights({"Mine": {"insula": 4, "cuneus": -2}, "Theirs": {"insula": -2}, "Model": tested})
    (bar,) = figure.axes
    assert bar.get_xlim() == (-4, 4)
    assert fill(figure, "a_lh_cuneus") == fill(figure, "b_lh_insula") != fill(figure, "a_lh_insula")
    assert {"a", "b", "c", "Mine", "Theirs", "Model"} <= set(texts(figure))


def test_a_warning_stands_over_only_the_panels_that_it_is_true_of(tested):
    real, noise = replace(tested, simulated=False), replace(tested, has_signal=False)
    figure = plot_weights({"A cohort with a long name": noise, "Real": real, "Demo": tested})
    assert_legible(figure)
    left = {text.get_text(): text.get_position()[0] for text in figure.texts}
    assert sum("Simulated" in text or "No signal" in text for text in texts(figure)) == 2
    assert left["Simulated data \N{MIDDLE DOT} No signal"] < left["b"] < left["c"] < left["Simulated data"]
    assert texts(plot_weights([tested, tested])).count("Simulated data") == 1


def test_volumes_that_are_out_of_sight_are_named_unless_none_were_asked_for(tested, caplog):
    caplog.set_level("INFO")
    plot_weights(tested, subcortex="none")
    assert caplog.text == ""
    plot_weights(tested, subcortex="3d")
    assert "Not in these views" in caplog.text and "Cerebellar cortex volume" in caplog.text


def test_a_plain_savefig_gives_an_svg_of_named_regions_and_embedded_text():
    plot_weights(VALUES, title="A & <b>", width=85).savefig(buffer := BytesIO(), format="svg")
    svg = ElementTree.fromstring(buffer.getvalue())
    assert svg.get("width").startswith("240.9")  # 85 mm in points
    (insula,) = svg.findall(".//*[@id='lh_insula']/{*}path")
    assert "fill: #b2182b" in insula.get("style")
    assert svg.find(".//*[@id='Right-Hippocampus']/{*}path") is not None
    assert "A & <b>" in [text.text for text in svg.findall(".//{*}text")]
    faces = re.findall(
        r"font-weight: (\d+); src: url\(data:font/ttf;base64,(.*?)\)", buffer.getvalue().decode()
    )
    glyphs = {weight: TTFont(BytesIO(base64.b64decode(data))).getBestCmap() for weight, data in faces}
    assert ord("&") in glyphs["700"] and ord("V") in glyphs["400"]


def test_a_plain_savefig_gives_a_pdf_with_truetype_and_a_png_with_its_dpi():
    figure = plot_weights(VALUES, width=85)
    figure.savefig(pdf := BytesIO(), format="pdf")
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    figure.savefig(png := BytesIO(), format="png")
    with Image.open(png) as image:
        assert image.width == 1004 and image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (VALUES, {"alpha": 0.05}, "--alpha needs p-values"),
        (VALUES, {"alpha": 5}, "must be a p-value"),
        (VALUES, {"views": "lateral,top"}, "cannot be 'top'"),
        (VALUES, {"width": 7}, "75 or more"),
        (VALUES, {"width": 2160}, "the limit is 900"),
        (VALUES, {"cmap": "viridiss"}, "Did you mean 'viridis'"),
        (VALUES, {"column": "d"}, "no source is one"),
        ({"Hippocampus": 1}, {"subcortex": "none"}, "None of Hippocampus can be seen"),
        ({"A": VALUES, "B": "missing.json"}, {}, "missing.json"),
        ([], {}, "nothing to draw"),
    ],
)
def test_bad_choices_are_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        plot_weights(source, **options)
