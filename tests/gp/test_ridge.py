import numpy as np
import pytest

from nipype_orgp import OrdinalGP
from nipype_orgp.gp import start
from nipype_orgp.gp.ridge import ExactRidge, LanczosRidge
from nipype_orgp.gp.traces import probes
from tests.gp.simulated import ordinal_data


@pytest.mark.parametrize("rank", [1, 5, 150, 400])
@pytest.mark.parametrize("method", ["exact", "lanczos"])
def test_forms_and_log_determinants_match_the_dense_ones(method, rank):
    rng = np.random.default_rng(0)
    X, q = rng.normal(size=(200, rank)) + rng.normal(size=(200, 1)), rng.normal(size=200)
    G = X @ X.T / rank + 0.01 * np.eye(200)
    ratios, single = np.geomspace(1e-3, 10, 5), G.astype(np.float32)
    every_probe = probes(np.arange(200), 200)
    ridge = ExactRidge(single, ratios) if method == "exact" else LanczosRidge(single, ratios, every_probe)
    dense = np.eye(200) + ratios[:, None, None] * G
    assert ridge.forms(q) == pytest.approx(np.linalg.inv(dense) @ q @ q, rel=1e-3)
    assert ridge.log_det == pytest.approx(np.linalg.slogdet(dense)[1], rel=1e-3)


@pytest.mark.filterwarnings("ignore::nipype_orgp.NoSignalWarning")
@pytest.mark.parametrize(("n", "d"), [(400, 100), (150, 300)])
@pytest.mark.parametrize("features", ["signal", "noise", "constant"])
def test_either_start_leads_to_the_same_fit(n, d, features, monkeypatch):
    X, y = ordinal_data(n, d)
    X = {"signal": X, "noise": X[::-1], "constant": np.ones_like(X)}[features]
    exact = OrdinalGP().fit(X, y).predict_proba(X)
    monkeypatch.setattr(start, "_LARGE", 0)
    assert OrdinalGP().fit(X, y).predict_proba(X) == pytest.approx(exact, abs=1e-4)
