"""Small simulated studies, taken through the steps that come before a report."""

import html
import json
import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from nipype_orgp.demo import simulate_people
from nipype_orgp.evaluation import StudyResults
from nipype_orgp.options import PAPER_CLASSES, Evaluation, Study
from nipype_orgp.steps.evaluate import evaluate_study
from nipype_orgp.steps.maps import export_maps
from nipype_orgp.steps.overview import write_overview
from nipype_orgp.steps.pages import write_pages
from nipype_orgp.steps.report import write_report
from nipype_orgp.tables import write_table
from tests.support import few_pixels

LONG_NAMES = tuple(f"Stage {k} with widespread neurofibrillary tangles" for k in "ABCDEFG")
ODD_NAMES = ("_<b>$a$</b>", '$\\x$ & "b"', "<script>late</script>")
ODD_ID = "<img src=x>"


def text_of(path):
    """A page's words, without its markup."""
    body = re.sub(r"<(style|script).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def sheets(page, paper="A4"):
    """How many sheets a page in the browser prints on."""
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper)))


def people(n, classes=PAPER_CLASSES, seed=0):
    """Simulated features and their sheet. Other classes than the paper's are even slices of its order."""
    features, sheet = simulate_people(n, seed)
    if classes != PAPER_CLASSES:
        jitter = np.random.default_rng(seed).random(n)
        rank = (sheet["group"].map(PAPER_CLASSES.index) + jitter).rank().to_numpy() - 1
        sheet["group"] = np.array(classes)[(rank * len(classes) / n).astype(int)]
    return features, sheet


def draw_previews(folder):
    """Draw the brain figures that a report shows, in few pixels. It reads no GIFTI, NIfTI or glass brain."""
    with few_pixels(), patch("nipype_orgp.steps.maps._write_images", return_value={}):
        export_maps(folder, folder)


@dataclass
class Run:
    folder: Path
    study: Study

    @classmethod
    def of(cls, folder, features, sheet, /, evaluation=None, **options):
        folder.mkdir(parents=True, exist_ok=True)
        sources = [write_table(features.reset_index(), folder / "features.tsv")]
        participants = write_table(sheet.reset_index(), folder / "participants.tsv")
        study = Study(participants=participants, **{"features": "available"} | options)
        evaluation = evaluation or Evaluation(folds=3, nprocs=1)
        evaluate_study(sources, study, folder, evaluation)
        draw_previews(folder)
        return cls(folder, study)

    @cached_property
    def results(self):
        return StudyResults.load(self.folder)

    @property
    def model(self):
        return self.results.model

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics.json").read_bytes())

    def report(self, out=None, results=None, *, full_resolution=False, **options):
        options.setdefault("maps_dir", self.folder)
        with nullcontext() if full_resolution else few_pixels():
            return write_report(results or self.results, out or self.folder / "report.html", **options)

    def pages(self, folder, years=None, prevalence=None, model=None, overview=False, **columns):
        """Write pages for new simulated scans, one per value of `columns`. Also return the predictions."""
        table = simulate_people(len(columns["participant_id"]), seed=9)[0].reset_index()
        table = table.assign(**{"age": 70.0, "sex": "F", "site": "A1", "csf:tau": 1.0} | columns)
        model = model or self.model
        scored = model.join_and_score(model.read(table), prevalence=prevalence)
        times = pd.Series(years or 0, index=scored.scans.table.index, dtype=float)
        pages = write_pages(folder, scored, [], years=times, linked=overview)
        if overview:
            write_overview(folder, scored, pages, years=times)
        return list(pages.values()), scored.table()
