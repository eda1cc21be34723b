"""From the cohort to a person and to the numbers, in Chromium."""

import json
from io import BytesIO

import pandas as pd
from PIL import Image

from nipype_orgp.report.formatting import number

ROWS = (
    "[...document.querySelectorAll('#everyone tbody tr')].map((r) => [...r.cells].map((c) => c.textContent))"
)


def held_out(run):
    return pd.read_csv(run.folder / "predictions.tsv", sep="\t", index_col="participant_id")


def test_the_table_sorts_searches_and_pages_by_keyboard(followed, visit):
    page, people = visit(followed.folder / "report.html"), held_out(followed)
    assert page.inner_text("#everyone [role=status]") == "1 to 10 of 200"
    for ranked in (people["orchid"].sort_values(), people["orchid"].sort_values(ascending=False)):
        page.get_by_role("button", name="Held-out score").press("Enter")
        assert [row[0] for row in page.evaluate(ROWS)] == list(ranked.index[:10])
    page.get_by_role("button", name="Next").press("Enter")
    assert [row[0] for row in page.evaluate(ROWS)] == list(ranked.index[10:20])
    page.fill("#everyone input", "SIM-0008")
    one = people.loc["sim-0008"]
    assert page.evaluate(ROWS) == [
        ["sim-0008", one.label, number(one.orchid), one.predicted, one["flags"], ""]
    ]
    page.fill("#everyone input", "no such person")
    assert page.evaluate(ROWS) == []


def test_a_list_leads_to_all_of_its_people(followed, visit):
    page = visit(followed.folder / "report.html")
    page.click("#left-out button")
    assert page.inner_text("#everyone [role=status]") == "1 to 10 of 12"
    page.get_by_role("button", name="Next").click()
    assert [(row[0], "no label" in row[-1]) for row in page.evaluate(ROWS)] == [
        ("sim-0199", True),
        ("sim-0200", True),
    ]
    assert page.locator("#everyone tbody a").count() == 0


def test_those_who_were_not_tested_are_in_the_table(full, visit):
    page = visit(full.folder / "report.html")
    page.fill("#everyone input", "not tested")
    adapted = sum(full.metrics["sites"]["adapted"].values())
    assert page.inner_text("#everyone [role=status]").endswith(f" of {adapted}")


def test_a_dot_names_its_person_and_leads_to_their_page_and_back(followed, visit):
    page, people = visit(followed.folder / "report.html", links=True), held_out(followed)
    plot = page.locator("[data-file$=scores] .plot")
    highest = people["orchid"].idxmax()
    x, y = next(dot[:2] for dot in json.loads(plot.get_attribute("data-dots")) if dot[2] == highest)
    with Image.open(followed.folder / "figures/cross_validation_scores.png") as image:
        assert min(image.convert("RGB").getpixel((x * image.width, y * image.height))) < 220
    box = plot.bounding_box()
    plot.click(position={"x": x * box["width"], "y": y * box["height"]})
    assert [row[0] for row in page.evaluate(ROWS)] == [highest]
    plot.press("Home")
    lowest = people.loc[people["label"] == "CTL", "orchid"]
    assert plot.locator(".tip").inner_text() == f"{lowest.idxmin()}, CTL: {number(lowest.min())}"
    plot.press("Enter")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.inner_text("h1") == lowest.idxmin()
    page.click("text=Everyone")
    page.click("text=sim-0003")
    assert page.inner_text("h1") == "sim-0003"
    page.click("text=Study report")
    assert page.url.endswith("/report.html")


def test_every_figure_downloads(followed, visit):
    page = visit(followed.folder / "report.html")
    assert page.locator(".downloads").count() == page.locator("img").count()

    def download(name):
        with page.expect_download() as started:
            page.get_by_label(f"Download {name}").press("Enter")
        return started.value.suggested_filename, started.value.path().read_bytes()

    name, svg = download("Kaplan-Meier curves as SVG")
    assert svg == (followed.folder / "figures" / name).read_bytes()
    for title, folder in (("ROC curves", "figures"), ("Activation pattern", ".")):
        name, png = download(f"{title} as PNG")
        with Image.open(BytesIO(png)) as image, Image.open(followed.folder / folder / name) as saved:
            assert image.width == saved.width and image.convert("L").getextrema()[0] < 100


def test_the_keyboard_reaches_the_table_of_features_and_the_methods(full, visit):
    page = visit(full.folder / "report.html")
    page.press("#features summary", "Enter")
    assert page.locator("#features tbody tr:visible").count() == len(full.model.features)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("getSelection().toString()").strip() == page.inner_text("#methods-text")
