"""RBF machines on covtype, at tol = 1e-3. Those of up to 100,000 rows race intelex in float32."""

from functools import partial

import numpy as np
import pytest
import sklearnex.svm
from sklearn.preprocessing import StandardScaler
from test_kernel import kkt_violation, quality
from test_many_classes import measured
from timing import RESULTS

import softmargin

LOCAL = {"C": 32, "gamma": 32}
# The estimator, its settings, and how many of the first rows it gets.
CASES = {
    "two-classes": ("SVC", LOCAL, 100_000),
    "standardised": ("SVC", {"C": 10, "gamma": 1 / 54}, 100_000),
    "smooth": ("SVC", {"C": 32, "gamma": 1}, 100_000),
    "all-rows": ("SVC", LOCAL, None),
    "seven-classes": ("SVC", LOCAL, None),
    "elevation": ("SVR", {"C": 4, "gamma": 8}, 200_000),
}


def problem(load, case):
    X, y, X_test, y_test = load("covtype")
    if case == "seven-classes":
        _, y, _, y_test = load("covtype:raw")
    if case == "standardised":
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    if case == "elevation":
        X, y, X_test, y_test = (
            X[:, 1:].copy(),
            10 * X[:, 0],
            X_test[:, 1:].copy(),
            10 * X_test[:, 0],
        )
    rows = CASES[case][2]
    return X[:rows], y[:rows], X_test[:30_000], y_test[:30_000]


@pytest.mark.parametrize("case", CASES)
def test_covtype(load, case):
    estimator, settings, _ = CASES[case]
    X, y, X_test, y_test = problem(load, case)
    makers = {"ours": (getattr(softmargin, estimator), np.float64)}
    if case in ("two-classes", "standardised"):
        makers["intelex"] = partial(sklearnex.svm.SVC, cache_size=4000), np.float32
    for name, (make, dtype) in makers.items():
        fit, peak, _, model = measured(
            partial(make(**settings).fit, X.astype(dtype, copy=False), y)
        )
        predict, _, _, predicted = measured(partial(model.predict, X_test.astype(dtype)))
        figures = f"fit {fit:.1f} s, predict {predict:.2f} s, peak {peak:.2f} GB"
        RESULTS.append([case, name, figures, f"{quality(estimator, predicted, y_test):.2%}"])
        if name == "ours":
            assert model.converged_
            assert case != "two-classes" or kkt_violation(model, X, y) <= 1e-3


def test_cut_short(load):
    X, y, X_test, y_test = problem(load, "all-rows")
    whole, *_ = measured(partial(softmargin.SVC(**LOCAL).fit, X, y))
    for share in (0.2, 0.5, 0.7):
        model = softmargin.SVC(**LOCAL, max_time=share * whole).fit(X, y)
        RESULTS.append([f"{share:.0%} of {whole:.1f} s", f"{model.score(X_test, y_test):.2%}"])


def test_crammer_singer(load):
    X, y, X_test, y_test = load("letter")
    for method in ("crammer_singer", "ovr"):
        model = softmargin.SVC(C=16, gamma=4, multi_class=method)
        seconds, *_ = measured(partial(model.fit, X, y))
        RESULTS.append(
            [f"letter {method}", f"{seconds:.1f} s", f"{model.score(X_test, y_test):.2%}"]
        )
