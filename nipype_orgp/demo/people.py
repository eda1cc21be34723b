"""Simulated people: who they are, how ill, and what their scans measure."""

import numpy as np
import pandas as pd

from ..options import PAPER_CLASSES
from .anatomy import simulate_features

#: Group sizes. Cohort A has those of the paper's ADNI sample, and B those of its AddNeuroMed sample,
#: whose 119 people with MCI are split here. The paper has no censored group.
COHORTS = {
    "A": {"CTL": 191, "MCI-s": 164, "MCI-c": 62, "AD": 147}
    | {"unstable": 24, "MCI-c24": 58, "MCI-c36": 29, "censored": 10},
    "B": {"CTL": 110, "MCI-s": 98, "MCI-c": 21, "AD": 119},
}
SITES = {"A": ("A1", "A2", "A3", "A4"), "B": ("B1", "B2")}
#: Each group's mean severity, and its mean MMSE at baseline.
GROUPS = pd.DataFrame(
    {
        "CTL": (0.00, 29.1),
        "unstable": (0.22, 28.4),
        "MCI-s": (0.39, 27.4),
        "censored": (0.50, 27.1),
        "MCI-c36": (0.60, 27.0),
        "MCI-c24": (0.72, 26.8),
        "MCI-c": (0.85, 26.5),
        "AD": (1.10, 23.4),
    },
    index=["severity", "mmse"],
).T
_SEVERITY_SD = 0.30


def simulate_people(n: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the features and the participants' sheet of `n` simulated people of the paper's four classes.

    Both are indexed by participant_id. The classes have the shares of the paper's ADNI sample, and three
    people in five belong to cohort A.
    """
    rng = np.random.default_rng(seed)
    sizes = np.array([COHORTS["A"][name] for name in PAPER_CLASSES])
    stages = np.searchsorted(sizes.cumsum() / sizes.sum(), (np.arange(n) + 0.5) / n)
    groups = rng.permutation(np.array(PAPER_CLASSES)[stages])
    features, people = simulate_groups(groups, rng.choice(["A", "B"], n, p=[0.6, 0.4]), rng)
    return features, people.drop(columns=["severity", "mmse"])


def simulate_groups(
    groups: np.ndarray, cohorts: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw one person for each of `groups`; the sheet keeps their hidden `severity` and baseline `mmse`."""
    n = len(groups)
    typical = GROUPS.loc[groups]
    deviation = _SEVERITY_SD * rng.standard_normal(n)
    severity = typical["severity"].to_numpy() + deviation
    age = rng.normal(75, 6, n).clip(55, 92).round(1)
    site = np.empty(n, dtype=object)
    for cohort, names in SITES.items():
        site[cohorts == cohort] = rng.choice(names, np.count_nonzero(cohorts == cohort))
    noise = 1.2 + 1.2 * typical["severity"].to_numpy()  # controls sit at the test's ceiling
    mmse = typical["mmse"].to_numpy() + noise * (rng.standard_normal(n) - 0.4 * deviation)
    decline = 2.0 * severity.clip(0) ** 2 + 0.8 * noise * rng.standard_normal(n)
    people = pd.DataFrame(
        {
            "group": groups,
            "cohort": cohorts,
            "site": site,
            "age": age,
            "sex": rng.choice(["F", "M"], n),
            "mmse_12m": (mmse - decline).clip(0, 30).round().astype(int),
            "simulated": "true",
            "severity": severity,
            "mmse": mmse.clip(0, 30).round().astype(int),
        },
        index=pd.Index([f"sim-{i:0{max(4, len(str(n)))}d}" for i in range(1, n + 1)], name="participant_id"),
    )
    features = simulate_features(severity, age, pd.factorize(site, sort=True)[0], rng)
    return features.set_axis(people.index), people
