"""Time a whole tuned fit against one untuned mord fit, by shape and signal, in CPU time on one BLAS thread.

    python -m benchmarks.fit [usual] [shapes] [large] [largest] [independent] [real] [peers]
                             [--seed N] [--classes N] [--against CHECKOUT]

`real` needs $ORGP_DATA/openneuro, and stages its people by age; the rest is simulated. `--against` names
another checkout of this project, whose time and held-out log loss are then shown as well.
"""

import argparse
import importlib
import importlib.util
import os
import sys
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import mord
import numpy as np
import pandas as pd
from scipy.stats import zscore
from threadpoolctl import threadpool_limits

from nipype_orgp import OrdinalGP
from nipype_orgp.demo import simulate_people
from nipype_orgp.gp.spaces import Inputs
from nipype_orgp.gp.start import Ridge
from nipype_orgp.gp.traces import traces_of
from nipype_orgp.gp.triangles import cholesky
from nipype_orgp.options import PAPER_CLASSES
from tests.gp.literal import LiteralGP
from tests.gp.simulated import ordinal_data

HELD_OUT = 1_000
#: People, features and blocks.
SHAPES = {
    "shapes": [
        *[(n, d, 1) for n, d in ((80, 12), (2_000, 100), (700, 350), (250, 250), (450, 1_100), (90, 3_000))],
        *[(500, 3_000, 1), (600, 150, 3), (300, 900, 3)],
    ],
    "large": [
        (1_000, 1_000, 1),
        (1_000, 1_000, 3),
        (800, 1_200, 3),
        (1_400, 1_000, 1),
        (2_500, 1_000, 1),
        (20_000, 500, 1),
    ],
    "largest": [(3_000, 3_000, 1), (6_000, 3_000, 1)],
}
INDEPENDENT = [
    *[(500, 57), (450, 1_100), (3_000, 300), (1_000, 1_000), (1_400, 1_000), (2_000, 1_000)],
    *[(10_000, 1_000), (3_000, 3_000), (6_000, 3_000)],
]
#: The score's SD over the noise's. For the last three, the gap between neighbouring classes in noise SDs.
SIGNALS = {"none": 0, "weak": 0.7, "strong": 5, "separable": 12, "far apart": 30, "farther": 100}


def demo_study(n, seed):
    """Return standardised features, which the peers need, and stages."""
    features, sheet = simulate_people(n, seed)
    return np.ascontiguousarray(zscore(features.to_numpy())), sheet["group"].map(
        PAPER_CLASSES.index
    ).to_numpy()


def factor_study(n, d, signal, seed, factors=15, classes=4):
    """Simulate features with common factors, and four classes, which are merged to give fewer."""
    rng = np.random.default_rng([seed, n, d])
    scales = np.arange(1, factors + 1)[:, None] ** 0.7
    X = rng.normal(size=(n, factors)) @ (rng.normal(size=(factors, d)) / scales)
    X += rng.normal(size=(n, d))
    direction = rng.normal(size=d) / d**0.5
    f = SIGNALS[signal] * zscore(X @ direction) + rng.normal(size=n)
    y = np.searchsorted(np.quantile(f, [0.3, 0.6, 0.75]), f)
    if SIGNALS[signal] >= SIGNALS["separable"]:
        y = rng.permutation(y)
        X += SIGNALS[signal] * y[:, None] * direction
    return zscore(X), y * classes // 4


def real_study(seed):
    """Return every cortical thickness, area and volume, with age quartiles, in a random order."""
    folder = Path(os.environ["ORGP_DATA"], "openneuro")
    read = partial(pd.read_csv, sep="\t", index_col=0)
    table = pd.concat(map(read, sorted(folder.glob("?h_*_table.tsv"))), axis=1).dropna(axis=1)
    table = table.filter(regex="^[lr]h_").sample(frac=1, random_state=seed)
    age = read(folder / "participants.tsv").loc[table.index, "age"]
    return np.ascontiguousarray(zscore(table.to_numpy())), pd.qcut(age, 4, labels=False).to_numpy()


def seconds(fits, X, y, budget=0.15):
    """Return each fit's median time. They take turns, so that a busy machine slows them alike."""
    times = []
    while np.sum(times) < budget:
        times.append([])
        for fit in fits:
            start = time.thread_time()
            fit(X, y)
            times[-1].append(time.thread_time() - start)
    return np.median(times, axis=0)


def log_loss(gp, X, y):
    """Return the mean over classes, since the probabilities are for equal priors."""
    losses = -np.log(gp.predict_proba(X)[np.arange(len(y)), y])
    return pd.Series(losses).groupby(y).mean().mean()


def compare(name, studies, n, blocks, other):
    """Print a row: the fit's time over mord's for each study, fitted to its first n people."""
    cells, changes, their_ratios = [], [], []
    for X, y in studies:
        names = np.arange(X.shape[1]) * blocks // X.shape[1] if blocks > 1 else None
        models = [kind(blocks=names) for kind in (OrdinalGP, other) if kind]
        peer, ours, *theirs = seconds([mord.LogisticAT().fit, *(gp.fit for gp in models)], X[:n], y[:n])
        cells.append(f"{1e3 * ours:,.1f} ms, {ours / peer:.2f}")
        if other:
            changes.append(log_loss(models[0], X[n:], y[n:]) - log_loss(models[1], X[n:], y[n:]))
            their_ratios.append(theirs[0] / peer)
    if other:
        cells.append(
            f"its worst ratio {max(their_ratios):.1f}; our log loss less its, at worst {max(changes):+.4f}"
        )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def matrix_work(X, y):
    """The products and factorisations of the quickest tuned fit: a start, two passes and the posterior."""
    inputs = Inputs(X, np.zeros(X.shape[1], dtype=int), np.array([X.shape[1]]))
    W, v = np.full(len(X), 0.5), np.array([0.01])
    Ridge(inputs)
    for _ in range(2):
        traces_of(inputs.precision(W, v, rough=True), W)
    inputs.precision(W, v)


def usual(seed):
    print("\n| 57 features | people | OrdinalGP | mord | times faster |\n|---|---|---|---|---|")
    for name, n, count in [
        ("demo", 564, 8),
        ("demo, labels shuffled", 564, 24),
        ("one factor", 564, 8),
        ("15 factors", 564, 8),
        ("demo", 5_640, 3),
        ("demo", 100_000, 1),
    ]:
        times = []
        for index in range(100 + seed * 100, 100 + seed * 100 + count):
            if name == "one factor":
                X, y = ordinal_data(n, 57, seed=index)
            else:
                X, y = factor_study(n, 57, "weak", index) if name == "15 factors" else demo_study(n, index)
            y = np.random.default_rng(index).permutation(y) if "shuffled" in name else y
            times.append(seconds([OrdinalGP().fit, mord.LogisticAT().fit], zscore(X), y))
        ours, peer = 1e3 * np.mean(times, axis=0)
        print(f"| {name} | {n:,} | {ours:,.1f} ms | {peer:,.1f} ms | {peer / ours:.1f} |", flush=True)
    small = [demo_study(564, index) for index in range(8)]
    fits = [
        lambda X, y: OrdinalGP().fit(X.mean(axis=1, keepdims=True), y),
        matrix_work,
        mord.LogisticAT().fit,
    ]
    rest, matrices, peer = 1e3 * np.mean([seconds(fits, *study) for study in small], axis=0)
    print(
        f"| floor: a fit to one feature ({rest:.1f} ms), and the matrix work ({matrices:.1f} ms) | 564 | "
        f"{rest + matrices:.1f} ms | {peer:.1f} ms | {peer / (rest + matrices):.1f} |"
    )
    tracemalloc.start()
    OrdinalGP().fit(X, y)
    print(f"\nPeak memory at {n:,} people: {tracemalloc.get_traced_memory()[1] / X.nbytes:.1f}x the input")
    tracemalloc.stop()


def factorise(X, y):
    """The least that any exact posterior needs, untuned: the smaller Gram matrix, and its factor."""
    Z = zscore(X)
    cholesky(Z @ Z.T if len(Z) < Z.shape[1] else Z.T @ Z, 1.0)


def independent(seed):
    """Features that do not correlate at all are mord's best case, and two classes more so."""
    print(f"\nTime over mord's, and the floor's\n| people x features | classes | {' | '.join(SIGNALS)} |")
    for n, d in INDEPENDENT:
        for classes in 4, 2:
            cells = []
            for signal in SIGNALS:
                X, y = factor_study(n, d, signal, seed, factors=0, classes=classes)
                fits = [mord.LogisticAT().fit, OrdinalGP().fit, factorise]
                peer, ours, floor = seconds(fits, X, y)
                cells.append(f"{ours / peer:.1f} ({floor / peer:.1f})")
            print(f"| {n:,} x {d:,} | {classes} | {' | '.join(cells)} |", flush=True)


def peers(seed):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    def statsmodels(X, y):
        OrderedModel(y, X, distr="probit").fit(method="bfgs", maxiter=500, disp=False)

    X, y = demo_study(564, 100 + seed)
    (ours,) = seconds([OrdinalGP().fit], X, y)
    for name, fit in ("statsmodels", statsmodels), ("literal N x N", LiteralGP(tolerance=1e-8).fit):
        (theirs,) = seconds([fit], X, y)
        print(f"{name} at 564 x 57: {theirs:.1f} s, {theirs / ours:,.0f}x")


def estimator_in(checkout):
    """Import another checkout's `OrdinalGP` beside this one's."""
    spec = importlib.util.spec_from_file_location("other", Path(checkout, "nipype_orgp", "__init__.py"))
    sys.modules["other"] = importlib.util.module_from_spec(spec)
    return importlib.import_module("other.gp.estimator").OrdinalGP


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "parts", nargs="*", default=["usual", "shapes", *["real"] * ("ORGP_DATA" in os.environ)]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--classes", type=int, choices=(2, 3, 4), default=4, help="in shapes, large and largest"
    )
    parser.add_argument("--against", type=estimator_in, metavar="CHECKOUT")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    OrdinalGP().fit(*demo_study(60, 0))  # imports are not timed
    threadpool_limits(1)
    for part in args.parts:
        if part in SHAPES:
            print(f"\nTime, and its ratio to mord's\n| people x features | {' | '.join(SIGNALS)} |")
            for n, d, blocks in SHAPES[part]:
                studies = (
                    factor_study(n + HELD_OUT, d, signal, args.seed, classes=args.classes)
                    for signal in SIGNALS
                )
                compare(
                    f"{n:,} x {d:,}" + f", {blocks} blocks" * (blocks > 1), studies, n, blocks, args.against
                )
        elif part == "real":
            print(
                "\nTime, and its ratio to mord's\n| OpenNeuro | age | age, another sample | labels shuffled |"
            )
            studies = [real_study(2 * args.seed), real_study(2 * args.seed + 1)]
            studies.append((studies[0][0], studies[1][1]))
            for n in (60, 120, 200, 300, 500, 1_000):
                compare(f"{n:,} x {studies[0][0].shape[1]}", studies, n, 1, args.against)
        else:
            {"usual": usual, "independent": independent, "peers": peers}[part](args.seed)


if __name__ == "__main__":
    main()
