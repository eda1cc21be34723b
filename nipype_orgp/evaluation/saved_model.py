"""The model that a study saves, which is also the one that its independent test measures."""

import numpy as np

from ..cohort import Cohort
from ..model import Model, fit_cohort, note_fit
from ..options import Training
from .selection import training_rows


def fit_training_set(cohort: Cohort, training: Training) -> Model:
    """Train on everyone outside the `--test` cohort, and tell the user what they should know of the fit."""
    tested = cohort.people[~training_rows(cohort, training)]
    people = cohort.take(~np.isin(cohort.people, tested))
    model = fit_cohort(people, seed=training.seed, horizons=training.horizons)
    note_fit(model, people)
    return model
