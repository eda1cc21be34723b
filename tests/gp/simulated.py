import numpy as np


def ordinal_data(n, d, classes=4, *, signal=1.3, seed=0):
    """Simulate correlated features on assorted scales, and stages cut from a noisy linear score."""
    rng = np.random.default_rng(seed)
    X = 0.6 * rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, d))
    f = X @ rng.normal(size=d)
    f = signal * f / f.std() + rng.normal(size=n)
    y = np.searchsorted(np.quantile(f, (np.arange(1, classes) / classes) ** 0.8), f)
    return 3 + X * 10.0 ** rng.integers(-3, 3, d), y
