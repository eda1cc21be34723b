"""Compare held-out log loss with another checkout's, on simulated studies of random shape and signal.

python -m benchmarks.log_loss CHECKOUT [--studies N] [--seed N]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import zscore

from benchmarks.fit import HELD_OUT, estimator_in, log_loss
from nipype_orgp import OrdinalGP


def random_study(rng):
    """Return the features, stages and blocks of 40 to 600 people, and then of those held out."""

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    n = int(between(40, 600))
    d, rows = int(np.clip(n * between(0.03, 4), 3, 1_200)), n + HELD_OUT
    classes, factors = rng.choice([2, 3, 4, 4, 4, 6]), rng.choice([0, 1, 15])
    blocks = np.arange(d) * rng.choice([1, 1, 2, 3]) // d
    loadings = rng.normal(size=(factors, d)) / np.arange(1, factors + 1)[:, None] ** 0.7
    X = rng.normal(size=(rows, d)) + rng.normal(size=(rows, factors)) @ loadings
    direction = rng.normal(size=d)
    if rng.random() < 0.5:  # the other blocks are noise
        direction *= blocks == rng.choice(blocks)
    if rng.random() < 0.2:  # a tenth of the features carry the signal
        direction *= np.abs(direction) >= np.quantile(np.abs(direction[direction != 0]), 0.9)
    direction /= np.linalg.norm(direction)
    shares = rng.dirichlet(np.full(classes, 6))
    if rng.random() < 0.5:
        f = between(0.5, 50) * zscore(X @ direction) + rng.normal(size=rows)
        return X, np.searchsorted(np.quantile(f[:n], np.cumsum(shares)[:-1]), f), blocks
    y = np.r_[:classes, rng.choice(classes, rows - classes, p=shares)]
    places = np.cumsum(np.exp(rng.normal(size=classes) * rng.choice([0, 0, 0.4])))
    return X + between(2, 100) * places[y, None] * direction, y, blocks


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=estimator_in)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for index in range(args.studies):
        X, y, blocks = random_study(np.random.default_rng([args.seed, index]))
        train, test = slice(-HELD_OUT), slice(-HELD_OUT, None)
        fits = [kind(blocks=blocks).fit(X[train], y[train]) for kind in (OrdinalGP, args.checkout)]
        ours, theirs = (log_loss(gp, X[test], y[test]) for gp in fits)
        rows.append((fits[1].score(X[test], y[test]) > 0.9, theirs, ours - theirs))
    table = pd.DataFrame(rows, columns=["accuracy over 90%", "theirs", "change"])
    summary = table.groupby("accuracy over 90%").agg(
        studies=("change", "size"),
        theirs=("theirs", "mean"),
        change=("change", "mean"),
        lower_by_over_001=("change", lambda change: (change < -0.01).sum()),
        higher_by_over_001=("change", lambda change: (change > 0.01).sum()),
        worst=("change", "max"),
    )
    print(summary.round(4).to_string())


if __name__ == "__main__":
    main()
