"""What tests of several packages share."""

from unittest.mock import patch

from nipype_orgp import cohort
from nipype_orgp.atlases import paper_features
from nipype_orgp.options import Selection

cohort_of = cohort.Cohort.of
PAPER_FEATURES = tuple(feature.name for feature in paper_features())


def read_scans(sources, features="paper", **options):
    return cohort.read_scans(sources, Selection(features=features, **options))


def few_pixels():
    """Return a context in which figures are saved at a low resolution, which is much quicker."""
    return patch("nipype_orgp.maps.figures.canvas.DPI", 60)
