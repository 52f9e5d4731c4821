"""LinearSVR and the L1 penalty against Clarabel and LIBLINEAR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import INTERCEPTS, blobs, curve, documents, each, each_storage
from reference import Tube, machines_of
from sklearn import datasets, svm
from sklearn.feature_selection import SelectFromModel

from softmargin import SVR, LinearSVC, LinearSVR

each_intercept = each("intercept", INTERCEPTS)
each_loss = pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])


def text_targets(rows, words, length):
    X, y = documents(rows, words, length=length)
    return X, 50 + 10 * y + np.random.default_rng(0).normal(size=rows)


def assert_regression_gap_is_true(model, X, y, weights=1):
    problem = Tube(model, X, y, weights)
    excess = 1 - problem.optimum() / problem.objective(model.coef_, model.intercept_)
    assert -1e-5 <= excess <= model.dual_gap_ + 1e-9


def assert_l1_gap_is_true(model, X, y, weights=None):
    for problem, coef, intercept in machines_of(model, X, y, weights):
        excess = 1 - problem.optimum() / problem.objective(coef, intercept)
        assert -1e-5 <= excess <= model.dual_gap_ + 1e-9


@each_loss
@each_intercept
@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize("tol", [1e-2, 1e-9])
@pytest.mark.parametrize("data", [curve(), text_targets(120, 400, 12)], ids=["dense", "sparse"])
def test_regression_reaches_the_optimum(loss, intercept, epsilon, tol, data):
    X, y = data
    for weights in (np.ones(len(y)), np.random.default_rng(0).uniform(0.2, 3, len(y))):
        model = LinearSVR(loss=loss, epsilon=epsilon, C=2, tol=tol, **intercept).fit(X, y, weights)
        assert_regression_gap_is_true(model, X, y, weights)


@each_loss
def test_regression_in_single_precision(loss):
    X, y = text_targets(1500, 6000, 60)
    rough, exact = (LinearSVR(loss=loss, epsilon=1, C=5, tol=tol).fit(X, y) for tol in (1e-3, 1e-8))
    reached, best = (Tube(rough, X, y).objective(m.coef_, m.intercept_) for m in (rough, exact))
    assert 0 <= 1 - best / reached <= rough.dual_gap_


@each_loss
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_regression_on_unscaled_data(loss, scale):
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    model = LinearSVR(loss=loss).fit(X, scale * y)
    assert model.converged_
    if scale == 1:
        assert_regression_gap_is_true(model, X, y)


@each_loss
@each_storage
def test_regression_matches_liblinear(loss, storage):
    X, y = curve()
    settings = {"loss": loss, "epsilon": 0.1, "intercept_scaling": 1, "tol": 1e-10}
    theirs = svm.LinearSVR(max_iter=10**6, random_state=0, **settings).fit(X, y)
    assert_allclose(LinearSVR(**settings).fit(storage(X), y).coef_, theirs.coef_, atol=1e-4)


def test_regression_is_svr_with_the_linear_kernel():
    X, y = curve()
    linear, kernel = LinearSVR(epsilon=0.1, tol=1e-11), SVR(kernel="linear", tol=1e-8)
    assert_allclose(linear.fit(X, y).predict(X), kernel.fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("y", [[3.0] * 4, [2.5, 3, 3.5, 3.5]])
def test_targets_that_fit_in_the_tube_need_no_weights(y):
    model = LinearSVR(epsilon=0.5).fit(np.eye(4), y)
    assert model.predict(np.eye(4)).tolist() == [3] * 4


@each_intercept
@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("data", [blobs(), documents(120, 400, 3, 12)], ids=["dense", "sparse"])
def test_l1_reaches_the_optimum(intercept, multi_class, C, data):
    X, y = data
    model = LinearSVC(penalty="l1", C=C, multi_class=multi_class, **intercept)
    assert_l1_gap_is_true(model.fit(X, y), X, y)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    assert_l1_gap_is_true(model.set_params(tol=1e-8).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
def test_l1_on_unscaled_data(load):
    X, y = load(return_X_y=True)
    assert_l1_gap_is_true(LinearSVC(penalty="l1").fit(X, y), X, y)


@each_storage
def test_l1_selects_the_features_that_liblinear_does(storage):
    X, y = datasets.make_classification(300, 40, n_informative=4, n_redundant=0, random_state=0)
    settings = {"penalty": "l1", "C": 0.02, "intercept_scaling": 1, "tol": 1e-8}
    ours = SelectFromModel(LinearSVC(**settings)).fit(storage(X), y)
    theirs = svm.LinearSVC(random_state=0, **settings).fit(X, y)
    assert 0 < ours.get_support().sum() < 10
    assert ours.get_support().tolist() == (theirs.coef_[0] != 0).tolist()
    assert_allclose(ours.estimator_.coef_, theirs.coef_, atol=1e-5)


def test_l1_warm_start():
    X, y = documents()
    model = LinearSVC(penalty="l1", warm_start=True).fit(X, y)
    assert model.n_iter_ > 0
    assert model.fit(X, y).n_iter_ == 0


@pytest.mark.parametrize(
    "more", [{"loss": "hinge"}, {"C": np.inf}, {"multi_class": "crammer_singer"}]
)
def test_l1_refuses_what_it_cannot_solve(more):
    with pytest.raises(ValueError, match="penalty='l1' needs"):
        LinearSVC(penalty="l1", **more).fit(*blobs())
