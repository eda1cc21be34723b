"""Simulated studies with a second block: people who lack it, and the intervals of what it adds.

python benchmarks/validation/blocks.py missing --studies 20
python benchmarks/validation/blocks.py intervals --studies 100
"""

import argparse
import logging

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from nipype_orgp import compare_evaluations, evaluate_model, fit_model
from nipype_orgp.demo import simulate_people
from nipype_orgp.options import PAPER_CLASSES

CLASSES = pd.Index(PAPER_CLASSES)


def study(n, seed, signal=0.6):
    """The demo's people, and two markers that each rise by `signal` SDs a class."""
    features, sheet = simulate_people(n, seed)
    stages = CLASSES.get_indexer(sheet["group"])
    noise = np.random.default_rng([seed, 7]).standard_normal((n, 2))
    return features, sheet, pd.DataFrame(20 + signal * stages[:, None] + noise, sheet.index, ["tau", "ptau"])


def measure(predictions, stages):
    P = predictions[[f"p_{name}" for name in CLASSES]].to_numpy()
    low, high = (CLASSES.get_indexer(predictions[end]) for end in ("class_low", "class_high"))
    columns = {
        "log_loss": -np.log(P[np.arange(len(P)), stages]),
        "accuracy": P.argmax(axis=1) == stages,
        "p_AD": P[:, -1],
        "sd": predictions["orchid_sd"],
    }
    covered = pd.Series((low <= stages) & (stages <= high)).groupby(stages).mean()
    return {
        "auc": roc_auc_score(stages >= 2, P[:, 2:].sum(axis=1)),
        **pd.DataFrame(columns).groupby(stages).mean().mean(),
        **covered.set_axis("range " + CLASSES),
    }


def missing(studies, n=564):
    """Score 4,000 new people with and without the block. Classes count equally."""
    rows = []
    for case, signal, chances in (
        ("half missing", 0.6, [0.5] * 4),
        ("missing in AD", 0.6, [0.2, 0.2, 0.2, 0.9]),
        ("noise, missing in AD", 0, [0.2, 0.2, 0.2, 0.9]),
    ):
        new, truth, new_csf = study(4000, 10_000, signal)
        for seed in range(studies):
            features, sheet, csf = study(n, seed, signal)
            chance = np.array(chances)[CLASSES.get_indexer(sheet["group"])]
            has = np.random.default_rng([seed, 8]).random(n) > chance
            ours = fit_model(features, sheet, extra={"csf": csf[has]})
            complete = fit_model(features[has], sheet[has], extra={"csf": csf})
            for name, predictions in {
                "has it": ours.predict(new, extra={"csf": new_csf}, skip_invalid=True),
                "has it, complete-case model": complete.predict(new, extra={"csf": new_csf}),
                "lacks it": ours.predict(new),
                "lacks it, MRI model": fit_model(features, sheet).predict(new),
            }.items():
                rows.append(
                    {"case": case, "who": name, **measure(predictions, CLASSES.get_indexer(truth["group"]))}
                )
    return pd.DataFrame(rows).groupby(["case", "who"], sort=False).mean()


def intervals(studies, n=200):
    """How often an interval holds its truth: the mean, on new people, of models of a fold's size."""
    new, truth, new_csf = (one.iloc[:, ::5] if one.shape[1] > 50 else one for one in study(4000, 10_000))
    stages, women = CLASSES.get_indexer(truth["group"]), (truth["sex"] == "F").to_numpy()
    rows = []
    for seed in range(studies):
        features, sheet, csf = study(n, seed)
        features, options = features[new.columns], {"features": "all", "folds": 5, "nprocs": 1}
        both = evaluate_model(features, sheet, extra={"csf": csf}, by=["sex"], **options)
        alone = evaluate_model(features, sheet, **options)
        part = features[: n * 4 // 5], sheet[: n * 4 // 5]
        full = fit_model(*part, features="all", extra={"csf": csf}).predict(new, extra={"csf": new_csf})
        gain = (
            measure(full, stages)["auc"]
            - measure(fit_model(*part, features="all").predict(new), stages)["auc"]
        )
        risk, subgroup = full["p_MCI-c"] + full["p_AD"], both.metrics["subgroups"]["sex"]["F"]
        for name, fresh, interval in (
            (
                "added AUC",
                gain,
                both.metrics["added_value"]["mri_alone"]["difference"]["contrasts"]["all"]["auc_ci"],
            ),
            (
                "compared AUC",
                gain,
                compare_evaluations(both, alone)["difference"]["contrasts"]["all"]["auc_ci"],
            ),
            ("AUC in women", measure(full, stages)["auc"], subgroup["contrasts"]["all"]["auc_ci"]),
            (
                "bias in women",
                (risk - (stages >= 2))[women].groupby(stages[women]).mean().mean(),
                subgroup["calibration"]["bias_ci"],
            ),
        ):
            rows.append((name, fresh, *interval))
    table = pd.DataFrame(rows, columns=["metric", "fresh", "low", "high"])
    table["truth"] = table.groupby("metric")["fresh"].transform("mean")
    table = table.eval("covered = low <= truth <= high").eval("width = high - low")
    return table.groupby("metric")[["truth", "covered", "width"]].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["missing", "intervals"])
    parser.add_argument("--studies", type=int, default=20)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(globals()[arguments.part](arguments.studies).round(3).to_string())
