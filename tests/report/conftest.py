import shutil

import numpy as np
import pandas as pd
import pytest

from nipype_orgp.options import PAPER_CLASSES, Evaluation
from nipype_orgp.tables import write_table
from tests.evaluation.studies import followed_people
from tests.report.studies import LONG_NAMES, ODD_ID, ODD_NAMES, Run, people

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """Every option at once, with one unusable, one flagged and two unlisted people."""
    folder = tmp_path_factory.mktemp("full")
    features, sheet = people(360)
    sheet.loc[sheet.index[(sheet["cohort"] == "A") & (sheet["group"] == "MCI-s")][:12], "group"] = "unstable"
    sheet["address"] = "12 Private Road"
    features.loc["sim-0004", "entorhinal_thickness"] = 0
    features.loc["sim-0006", "cuneus_thickness"] = 4.6
    tau = np.random.default_rng(0).normal(size=len(sheet)) + (sheet["group"] == "AD")
    run = Run.of(
        folder,
        features,
        sheet.iloc[:-2],
        Evaluation(folds=3, seed=7, test=("cohort", "B"), clinical="mmse_12m", permutations=19, nprocs=1),
        order=PAPER_CLASSES,
        covariates=("age", "sex"),
        site="site",
        extra={"csf": write_table(pd.DataFrame({"tau": tau}).reset_index(), folder / "csf.tsv")},
        skip_invalid=True,
    )
    run.report()
    return run


@pytest.fixture(scope="session")
def volumes(tmp_path_factory):
    """Two classes and volumes alone, from a sheet that does not say that it is simulated."""
    features, sheet = people(80, ("CTL", "AD"))
    run = Run.of(
        tmp_path_factory.mktemp("volumes"),
        features.filter(like="_volume"),
        sheet.drop(columns="simulated"),
        Evaluation(folds=3, repeats=2, nprocs=1),
        order=("CTL", "AD"),
    )
    run.report()
    return run


@pytest.fixture(scope="session")
def seven(tmp_path_factory):
    features, sheet = people(140, LONG_NAMES)
    run = Run.of(tmp_path_factory.mktemp("seven"), features.filter(like="temporal"), sheet, order=LONG_NAMES)
    run.report()
    return run


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    """Markup in the labels, an ID and a column's name, and labels that have nothing to do with the scans."""
    features, sheet = people(120, ODD_NAMES, seed=1)
    sheet["group"] = np.random.default_rng(3).permutation(sheet["group"].to_numpy())
    features = features.iloc[:, :12]
    run = Run.of(
        tmp_path_factory.mktemp("odd"),
        pd.concat([features, features.iloc[:1].set_axis(pd.Index([ODD_ID], name="participant_id")) * 1.01]),
        sheet.rename(columns={"mmse_12m": "$\\q$ <i>"}),
        Evaluation(folds=3, clinical="$\\q$ <i>", nprocs=1),
        order=ODD_NAMES,
    )
    run.report()
    return run


@pytest.fixture(scope="session")
def followed(tmp_path_factory):
    """Times to conversion, CSF for half, subgroups, repeated scans, a group of two, and everyone's pages."""
    folder = tmp_path_factory.mktemp("followed")
    features, sheet = followed_people(200)
    rng = np.random.default_rng(0)
    sheet["centre"] = ["few"] * 3 + ["some"] * 27 + ["many"] * 170
    sheet.loc[sheet.index[sheet["group"] == "censored"][:2], "group"] = "pair"
    tau = pd.DataFrame({"tau": rng.normal(size=len(sheet)) + (sheet["group"] == "AD")}).iloc[::2]
    later = [
        (features[: 60 if year < 3 else 2] * (1 - 0.01 * year)).assign(session_id=f"m{12 * year}")
        for year in range(1, 10)
    ]
    run = Run.of(
        folder,
        pd.concat([features.assign(session_id="bl"), *later]),
        sheet.iloc[:-12],
        Evaluation(folds=3, by=("centre",), clinical="mmse_12m", nprocs=1),
        order=PAPER_CLASSES,
        extra={"csf": write_table(tau.reset_index(), folder / "csf.tsv")},
    )
    run.report(pages=True, full_resolution=True)
    return run


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no Chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Open a local page. The test fails if the page logs anything or asks for anything but itself.

    With `links`, it may go on to other pages under its folder.
    """
    trouble, tabs = [], []

    def open_page(path, width=1400, links=False, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        tabs.append(page)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        own = (path.parent.as_uri() if links else path.as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in tabs:
        page.close()
    assert trouble == []
