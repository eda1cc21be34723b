"""Small simulated studies whose covariate and site effects are known."""

import numpy as np
import pandas as pd

from tests.support import cohort_of

FEATURES = [f"x{j}" for j in range(6)]
SHIFTS = {"A": 0.0, "B": 1.5, "C": -2.0}
SCALES = {"A": 1.0, "B": 1.3, "C": 0.8}


def people(n=300, seed=0, sites="AB"):
    """Each stage lowers every feature by 0.6 and each year by 0.05. Patients are older, and favour site B."""
    rng = np.random.default_rng(seed)
    stage = np.arange(n) % 3
    site = np.where(rng.random(n) < 0.2 + 0.3 * stage, sites[-1], sites[0])
    age = 70 + 4 * stage + 6 * rng.normal(size=n)
    X = rng.normal(size=(n, 6)) * np.vectorize(SCALES.get)(site)[:, None]
    X += (10 - 0.6 * stage - 0.05 * (age - 70) + np.vectorize(SHIFTS.get)(site))[:, None]
    index = pd.Index([f"sim{seed}-{i:04d}" for i in range(n)], name="participant_id")
    sheet = pd.DataFrame(
        {"group": stage, "age": age, "sex": rng.choice(["F", "M"], n), "site": site}, index=index
    )
    return pd.DataFrame(X, index=index, columns=FEATURES), sheet.assign(simulated="true")


def cohort(n=300, seed=0, **options):
    return cohort_of(*people(n, seed), **options)


def combat_input():
    """Three sites of 15, two classes and an age, from a formula so that no generator can change them."""
    i, j = np.arange(45)[:, None], np.arange(5)
    site, stage, age = i[:, 0] // 15, (i[:, 0] % 4 == 0).astype(int), 60.0 + (i[:, 0] * 7) % 23
    noise = np.sin(i * i * (j + 1.3)) * (1 + 0.3 * site[:, None] + 0.1 * j * site[:, None])
    return (
        noise + np.cos(site[:, None] * (j + 1)) - 0.8 * stage[:, None] + 0.02 * age[:, None],
        site,
        stage,
        age,
    )
