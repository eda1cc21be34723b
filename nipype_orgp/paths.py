"""The names of results that several commands share."""

import os

PathLike = str | os.PathLike[str]

EXCLUDED_FILE = "excluded.tsv"
SUMMARY_FILE, PAGES_FOLDER, PAGES_INDEX = "summary.html", "pages", "index.html"
EVALUATION_FILES = (
    "predictions.tsv",
    "all_predictions.tsv",
    "fold_weights.tsv",
    "metrics.json",
    EXCLUDED_FILE,
)
#: The maps of a model, each with its column in weights.tsv.
MAP_KINDS = {"weights": "weight", "pattern": "pattern"}
#: The formats of figures.
FORMATS = ("png", "pdf", "svg")
