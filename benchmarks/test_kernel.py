"""RBF machines at tol = 1e-3, with a 4 GB cache for the peers."""

import numpy as np
import pytest
import sklearnex.svm
from sklearn.metrics.pairwise import rbf_kernel

from softmargin import SVC

CASES = {"a9a": {"C": 1, "gamma": 0.05}, "ijcnn1": {"C": 32, "gamma": 2}}


def kkt_violation(model, X, y):
    signs = np.where(y == model.classes_[1], 1, -1)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    chunks = np.array_split(X, len(X) // 2000)
    vectors, duals = model.support_vectors_, model.dual_coef_[0]
    gradient = signs - np.concatenate([rbf_kernel(c, vectors, model.gamma) @ duals for c in chunks])
    can_rise, can_fall = beta < model.C * (signs > 0), beta > -model.C * (signs < 0)
    return gradient[can_rise].max() - gradient[can_fall].min()


@pytest.mark.parametrize("name", CASES)
def test_rbf(race, load, name):
    X, y, X_test, y_test = load(name)
    ours, model = race.run(lambda: SVC(**CASES[name]).fit(X, y))
    violation, accuracy = kkt_violation(model, X, y), model.score(X_test, y_test)
    assert violation <= 1e-3

    times = {}
    for dtype in (np.float32, np.float64):
        peer, rows = sklearnex.svm.SVC(cache_size=4000, **CASES[name]), X.astype(dtype)
        times[f"intelex {dtype.__name__}"], _ = race.time(lambda p=peer, r=rows: p.fit(r, y))
        assert accuracy >= peer.score(X_test.astype(dtype), y_test) - 0.002
    race.report(ours, times, f"accuracy {accuracy:.1%}, KKT violation {violation:.1e}")
