"""What tests of several packages share."""

from nipype_orgp import cohort
from nipype_orgp.atlases import paper_features
from nipype_orgp.options import Selection, Study

PAPER_FEATURES = tuple(feature.name for feature in paper_features())


def cohort_of(features, sheet, **options):
    """Join two DataFrames, with every numeric column of the first as a feature."""
    return cohort.load_cohort(features, Study(participants=sheet, **{"features": "all"} | options))


def read_scans(sources, features="paper", **options):
    return cohort.read_scans(sources, Selection(features=features, **options))
