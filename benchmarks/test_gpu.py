"""Kernel machines on a GPU, transfers included, against our own CPU path on all cores."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone

from softmargin import SVC, SVR

cupy = pytest.importorskip("cupy")

CASES = {
    "fashion_mnist": SVC(C=10, gamma=1 / 784),
    "covtype": SVC(C=32, gamma=32),
    "letter": SVC(C=16, gamma=4),
    "ijcnn1": SVC(C=32, gamma=2),
    "california_housing": SVR(C=10),
    "20news:1": SVC(C=10, gamma=1),
    "imdb50k:1": SVC(C=10, gamma=1),
}


def kkt_violation(model, X, y):
    """Of a two-class RBF machine on dense rows, recomputed in float64 from CuPy's arrays alone."""
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    support, duals = cupy.asarray(model.support_vectors_), cupy.asarray(model.dual_coef_[0])
    products = []
    for rows in map(cupy.asarray, np.array_split(X, len(X) // 2000 + 1)):
        distances = (rows**2).sum(1)[:, None] + (support**2).sum(1) - 2 * rows @ support.T
        products.append((cupy.exp(-model.gamma * distances) @ duals).get())
    signs = np.where(y == model.classes_[1], 1, -1)
    gradient = signs - np.concatenate(products)
    can_rise, can_fall = beta < model.C * (signs > 0), beta > -model.C * (signs < 0)
    return gradient[can_rise].max() - gradient[can_fall].min()


@pytest.mark.parametrize("case", CASES)
def test_gpu(race, load, case):
    X, y, X_test, y_test = load(case)
    on_cpu, on_gpu = clone(CASES[case]), clone(CASES[case]).set_params(device="cuda")
    first, _ = race.time(partial(on_gpu.fit, X, y), patience=1e-9)
    fit, _ = race.run(partial(on_gpu.fit, X, y))
    predict, _ = race.time(partial(on_gpu.predict, X_test))
    cpu_fit, _ = race.time(partial(on_cpu.fit, X, y))
    cpu_predict, _ = race.time(partial(on_cpu.predict, X_test))

    quality = on_gpu.score(X_test, y_test)
    assert quality >= on_cpu.score(X_test, y_test) - 0.002
    note = f"first fit {first:.2f} s, quality {quality:.2%}"
    if case in ("covtype", "ijcnn1"):
        violation = kkt_violation(on_gpu, X, y)
        assert violation <= on_gpu.tol
        note += f", KKT violation {violation:.6f}, reported {on_gpu.kkt_violation_:.6f}"
    race.report(fit, {"CPU": cpu_fit}, note, " fit")
    race.report(predict, {"CPU": cpu_predict}, part=" predict")
