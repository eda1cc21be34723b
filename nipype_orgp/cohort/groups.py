"""The paper's groups, from histories of diagnoses."""

import numpy as np
import pandas as pd

#: OTHER is a diagnosis off the path to Alzheimer's disease, such as dementia of another cause.
CN, MCI, AD, OTHER = 0, 1, 2, 3


def assign_groups(history: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Return each person's `group`, `months_to_conversion` and `months_followed`, indexed by person.

    `history` has a row per diagnosis from baseline on: `person`, `level` (CN, MCI, AD or OTHER), `month`
    since baseline, and `due`, the month of the scheduled visit that it stands for. Both are NaN for a
    diagnosis made at an unknown time after baseline.
    """
    timed = history[history["month"].notna()].sort_values(["person", "month"])
    by_person = timed.groupby("person")
    baseline = by_person["level"].first()
    people = baseline.index

    def first(column: str, level: int) -> pd.Series:
        return timed[timed["level"] == level].groupby("person")[column].min().reindex(people)

    ever = history.groupby("person")["level"].agg(["min", "max"]).reindex(people)
    went_back = (by_person["level"].diff() < 0).groupby(timed["person"]).any() | (ever["min"] < baseline)
    unstable = went_back | ((baseline == CN) & (ever["max"] > CN))
    other = ever["max"] == OTHER
    converted = first("due", AD)
    still_mci = timed[timed["level"] == MCI].groupby("person")["due"].max().reindex(people) >= horizon
    year = (12 * np.ceil(converted / 12)).fillna(0).astype(int).astype(str)

    rules = [
        (other, "other"),
        (unstable, "unstable"),
        (baseline == CN, "CTL"),
        (baseline == AD, "AD"),
        (converted <= horizon, "MCI-c"),
        (still_mci & converted.notna(), "MCI-c" + year),
        (still_mci & (ever["max"] == MCI), "MCI-s"),
    ]
    return pd.DataFrame(
        {
            "group": pd.Series("censored", index=people, dtype=object).case_when(rules),
            "months_to_conversion": first("month", AD).where((baseline == MCI) & ~unstable & ~other).round(1),
            "months_followed": by_person["month"].last().clip(lower=0).where(baseline == MCI).round(1),
        }
    )
