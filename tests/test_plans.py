"""Every plan reaches the same optimum, and `verbose` says which one was chosen."""

import numpy as np
import pytest
from problems import blobs, documents
from reference import machines_of

from softmargin import LinearSVC
from softmargin.training.plan import forcing

PLANS = [
    {"single_precision": True},
    {"single_precision": True, "layout": "dense"},
    {"layout": "in_place"},
    {"layout": "sparse"},
    {"layout": "row_space"},
    {"solver": "descent", "momentum": False},
    {"solver": "descent", "lanes": 1, "parts": 2},
    {"solver": "descent", "lanes": 5},
    {"solver": "newton", "sampling": False},
    {"memory": 0},
]


def objectives(model, X, y):
    machines = machines_of(model, X, y, np.ones(len(y)))
    return np.array([margins.objective(coef, intercept) for margins, coef, intercept in machines])


@pytest.mark.parametrize("fields", PLANS, ids=str)
@pytest.mark.parametrize("method", ["ovr", "ovo", "crammer_singer"])
def test_a_forced_plan_reaches_the_optimum(method, fields):
    X, y = blobs(60, 80, 5, spread=0.3)
    X /= 9
    best = objectives(LinearSVC(multi_class=method, tol=1e-8).fit(X, y), X, y)
    with forcing(**fields):
        model = LinearSVC(multi_class=method).fit(X, y)
    np.testing.assert_allclose(objectives(model, X, y), best, rtol=model.tol)
    if "solver" in fields:
        assert model._fit.used_newton == (fields["solver"] == "newton")


def test_verbose_prints_the_plan(capsys):
    X, y = documents(3000, 2000, 20, length=40)
    LinearSVC().fit(X, y)
    assert not capsys.readouterr().err
    LinearSVC(verbose=1).fit(X, y)
    assert "float32 on a sparse copy of X; 10 machines to a sweep;" in capsys.readouterr().err
    LinearSVC(penalty="l1", verbose=1).fit(X, y)
    assert "Plan: the proximal Newton method; float64 on X in place;" in capsys.readouterr().err


def test_jobs_that_wait_for_memory_give_the_same_model():
    X, y = documents(5000, 5000, 128, length=6)
    roomy = LinearSVC(n_jobs=4).fit(X, y)
    with forcing(memory=0):
        np.testing.assert_array_equal(LinearSVC(n_jobs=4).fit(X, y).coef_, roomy.coef_)
