"""Time a whole tuned fit against its peers, on simulated people with 57 features and 4 classes.

python -m benchmarks.fit
"""

import time
import tracemalloc
import warnings

import mord
import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

from nipype_orgp import OrdinalGP
from nipype_orgp.demo import simulate_people
from nipype_orgp.options import PAPER_CLASSES
from tests.gp.literal import LiteralGP

FITS = {
    "OrdinalGP": lambda X, y: OrdinalGP().fit(X, y),
    "mord": lambda X, y: mord.LogisticAT().fit(X, y),
}
SLOW_FITS = {
    "statsmodels": lambda X, y: OrderedModel(y, X, distr="probit").fit(
        method="bfgs", maxiter=500, disp=False
    ),
    "literal N x N": lambda X, y: LiteralGP(tolerance=1e-8).fit(X, y),
}


def study(n, seed):
    """Return standardised features, which the peers need, and stages."""
    features, sheet = simulate_people(n, seed)
    X = features.to_numpy()
    return np.ascontiguousarray((X - X.mean(0)) / X.std(0)), sheet["group"].map(
        PAPER_CLASSES.index
    ).to_numpy()


def seconds(fit, data, repeats):
    """Return the median wall time of each study's fit, averaged over the studies."""
    times = np.empty((len(data), repeats))
    for index, repeat in np.ndindex(times.shape):
        start = time.perf_counter()
        fit(*data[index])
        times[index, repeat] = time.perf_counter() - start
    return np.median(times, axis=1).mean()


def main():
    warnings.simplefilter("ignore")
    print("| people | threads | OrdinalGP | peer | its time | ratio |\n|---|---|---|---|---|---|")
    for n, studies, repeats in ((564, 8, 15), (5_640, 4, 7), (100_000, 1, 3)):
        data = [study(n, 100 + seed) for seed in range(studies)]
        for threads in (None, 1):
            with threadpool_limits(threads):
                times = {name: seconds(fit, data, repeats) for name, fit in FITS.items()}
                if n == 564:
                    times |= {name: seconds(fit, data[:1], 1) for name, fit in SLOW_FITS.items()}
            ours = times.pop("OrdinalGP")
            for name, theirs in times.items():
                cells = f"{1e3 * ours:,.1f} ms | {name} | {1e3 * theirs:,.1f} ms | {theirs / ours:,.1f}x"
                print(f"| {n:,} | {threads or 'default'} | {cells} |", flush=True)
    tracemalloc.start()
    OrdinalGP().fit(*data[0])
    peak = tracemalloc.get_traced_memory()[1] / data[0][0].nbytes
    print(f"\nPeak memory at {n:,} people: {peak:.1f}x the input")


if __name__ == "__main__":
    main()
