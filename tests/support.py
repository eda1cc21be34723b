"""What tests of several packages share."""

from nipype_orgp import cohort
from nipype_orgp.atlases import paper_features
from nipype_orgp.options import Selection

cohort_of = cohort.Cohort.of
PAPER_FEATURES = tuple(feature.name for feature in paper_features())


def read_scans(sources, features="paper", **options):
    return cohort.read_scans(sources, Selection(features=features, **options))
