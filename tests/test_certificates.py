"""Certificates hold on the caller's X, at sizes where the solvers work in float32."""

import warnings

import numpy as np
import pytest
from reference import kernel_matrix
from scipy import sparse
from test_kernel_solver import dual_of

from softmargin import SVC, LinearSVC, LinearSVR
from softmargin.io import DiskMatrix
from softmargin.training.plan import forcing

pytestmark = pytest.mark.large


def on_disk(X):
    matrix = DiskMatrix(dtype=np.float64)
    matrix.append(sparse.csr_array(X))
    return matrix


def far_flung(rows):
    rng, y = np.random.default_rng(4), np.arange(rows) % 2 * 2 - 1
    X = rng.normal(size=(rows, 2)) * 0.05 + y[:, None] * 0.3
    X[-10:] = rng.normal(size=(10, 2)) * 0.4 + 21
    return X, y


def test_a_few_far_rows_do_not_spoil_the_violation():
    X, y = far_flung(50_000)
    model = SVC(C=10, gamma=1).fit(X, y)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    products = kernel_matrix(X, model.support_vectors_, kernel="rbf", gamma=1) @ model.dual_coef_[0]
    gradient = y - products
    violation = gradient[beta < 10 * (y > 0)].max() - gradient[beta > -10 * (y < 0)].min()
    assert violation <= model.kkt_violation_ + 1e-9 <= model.tol


def test_a_few_far_rows_do_not_spoil_their_scores():
    X, y = far_flung(4000)
    y[:1500] = np.random.default_rng(0).permutation(y[:1500])  # for many support vectors
    model = SVC(C=10, gamma=1, tol=5e-4).fit(X, y)
    problem, beta = dual_of(model, X, y)
    assert (
        np.abs(model.decision_function(X) - problem.K @ beta - model.intercept_).max() < model.tol
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, on_disk])
@pytest.mark.parametrize("size", [1.1, 0.7, 1.3])
def test_many_rows_on_the_margin(storage, size):
    """Each of them magnifies the rounding of the weight and of X."""
    y = np.arange(200_000) % 2 * 2 - 1
    X = (y * size)[:, None]
    y[0] = 1
    with warnings.catch_warnings(action="ignore" if storage is on_disk else "error"):
        model = LinearSVC(loss="hinge", max_iter=200).fit(storage(X), y)
    reached = model.coef_[0, 0] ** 2 / 2 + np.maximum(1 - y * model.decision_function(X), 0).sum()
    assert 1 - (1 / size**2 / 2 + 2) / reached <= model.dual_gap_ + 1e-9


def test_an_exactly_linear_target():
    X = np.random.default_rng(0).normal(size=(100_000, 5))
    weights = np.arange(1, 6) / 3
    model = LinearSVR(C=100).fit(X, X @ weights)
    reached = model.coef_ @ model.coef_ / 2 + 100 * np.abs(model.predict(X) - X @ weights).sum()
    assert 1 - weights @ weights / 2 / reached <= model.dual_gap_ <= model.tol


@pytest.mark.parametrize(("classes", "solver"), [(3, "cheaper"), (128, "short_lists")])
def test_many_rows_on_the_margins_of_crammer_singer(classes, solver):
    y = np.arange(60_000) % classes
    X = sparse.csr_array((np.full(len(y), 1.1), y, np.arange(len(y) + 1)), (len(y), 1000))
    with forcing(solver=solver):
        model = LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=100).fit(X, y)
    scores = model.decision_function(X)
    rivals = np.where(y[:, None] == np.arange(classes), -np.inf, scores).max(axis=1)
    slack = np.maximum(1 + rivals - scores[np.arange(len(y)), y], 0)
    reached = (model.coef_**2).sum() / 2 + 100 * slack.sum()
    assert 1 - (classes - 1) / 1.1**2 / 2 / reached <= model.dual_gap_ + 1e-9 <= model.tol
