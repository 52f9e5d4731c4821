"""SVC against Clarabel, LIBSVM, and KKT conditions recomputed in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import CONVEX_KERNELS, blobs, documents, each, each_storage
from reference import KernelDual, dense, kernel_matrix
from scipy import sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning

from softmargin import SVC

KERNELS = CONVEX_KERNELS | {"sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5}}
each_kernel = each("kernel", KERNELS)


def dual_of(model, X, y, weights=1):
    """The problem that a two-class model solved, and its solution."""
    K = kernel_matrix(X, X, **model.get_params())
    signs = np.where(y == model.classes_[1], 1.0, -1.0)
    beta = np.zeros(len(y))
    beta[model.support_] = dense(model.dual_coef_)[0]
    return KernelDual.classification(K, signs, model.C * weights * np.ones(len(y))), beta


def assert_kkt_is_true(model, X, y, weights=1):
    problem, beta = dual_of(model, X, y, weights)
    assert -1e-7 <= model.kkt_violation_ - problem.violation(beta) <= 0.2 * model.tol
    assert model.kkt_violation_ <= model.tol
    assert_allclose(model.decision_function(X), problem.K @ beta + model.intercept_, atol=1e-4)
    free = (problem.lower < beta) & (beta < problem.upper)
    assert_allclose((problem.K @ beta + model.intercept_)[free], problem.targets[free], atol=2e-3)


@each("kernel", CONVEX_KERNELS)
@each_storage
@pytest.mark.parametrize("C", [0.05, 10])
def test_reaches_the_optimum(kernel, storage, C):
    X, y = blobs(rows=80, classes=2, spread=0.7)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = SVC(C=C, tol=1e-8, **kernel).fit(storage(X), y, weights)
    problem, beta = dual_of(model, X, y, weights)
    assert problem.objective(beta) == pytest.approx(problem.optimum(), rel=1e-8)
    assert model.margin_ == pytest.approx(2 / np.sqrt(beta @ problem.K @ beta))


@each_kernel
@each_storage
@pytest.mark.parametrize("classes", [2, 4])
def test_matches_libsvm(kernel, storage, classes):
    X, y = blobs(rows=200, classes=classes, spread=0.8)
    unseen = blobs(seed=1)[0]
    settings = {"tol": 1e-7, "class_weight": {0: 2.5}, **kernel}
    ours, theirs = SVC(**settings).fit(storage(X), y), svm.SVC(**settings).fit(X, y)
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(dense(ours.support_vectors_), theirs.support_vectors_)
    assert_allclose(dense(ours.dual_coef_), theirs.dual_coef_, atol=5e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        scores = ours.decision_function(storage(unseen))
        assert_allclose(scores, theirs.decision_function(unseen), atol=1e-4)
    if kernel["kernel"] == "linear":
        assert_allclose(dense(ours.coef_), theirs.coef_, atol=1e-4)


@each_storage
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_named_gammas_match_libsvm(storage, gamma):
    X, y = blobs()
    X[X < 0] = 0
    ours, theirs = SVC(gamma=gamma, tol=1e-7), svm.SVC(gamma=gamma, tol=1e-7)
    scores = ours.fit(storage(X), y).decision_function(X)
    assert_allclose(scores, theirs.fit(X, y).decision_function(X), atol=1e-4)


@each_kernel
@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize(
    "data",
    [blobs(2500, 6, 2, 0.6), blobs(1200, 150, 2, 0.1), documents(1500, classes=2)],
    ids=["narrow", "wide", "text"],
)
def test_problems_of_many_working_sets_meet_the_kkt_conditions(kernel, shrinking, data):
    X, y = data
    X = X / np.sqrt(X.shape[1] / 6) if isinstance(X, np.ndarray) else X
    assert_kkt_is_true(SVC(C=2, shrinking=shrinking, **kernel).fit(X, y), X, y)


@pytest.mark.parametrize(("C", "tol"), [(2048, 1e-3), (1, 1e-9)])
def test_single_precision_does_not_limit_the_result(C, tol):
    X, y = blobs(2000, 4, 2, 1)
    assert_kkt_is_true(SVC(C=C, tol=tol, gamma=1.0).fit(X, y), X, y)


@given(
    seed=st.integers(0, 2**16),
    rows=st.integers(2, 70),
    features=st.sampled_from([1, 7, 16, 40, 130]),
    density=st.sampled_from([0.05, 1]),
    C=st.sampled_from([0.01, 1, 30]),
    kernel=st.sampled_from(list(KERNELS.values())),
)
def test_any_problem_meets_the_kkt_conditions(seed, rows, features, density, C, kernel):
    X, y = blobs(rows, features, 2, seed=seed)
    X *= np.random.default_rng(seed).random(X.shape) < density
    assert_kkt_is_true(SVC(C=C, **kernel).fit(sparse.csr_array(X), y), X, y)


@pytest.mark.parametrize(
    ("kernel", "objective", "support", "bounded"),
    [("rbf", 100.877292, 132, 107), ("linear", 92.473375, 101, 88)],
)
def test_known_answers(heart_scale, kernel, objective, support, bounded):
    model = SVC(kernel=kernel, gamma=1 / 13, tol=1e-8).fit(*heart_scale)
    problem, beta = dual_of(model, *heart_scale)
    assert problem.objective(beta) == pytest.approx(objective, abs=2e-6)
    assert (len(model.support_), (np.abs(beta) == 1).sum()) == (support, bounded)
    if kernel == "rbf":
        assert model.intercept_[0] == pytest.approx(-0.4245, abs=1e-4)


def test_slacks_bound_the_training_errors():
    X, y = blobs(300, classes=2, spread=0.5)
    model = SVC().fit(X, y)
    slacks = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    assert 0 < (model.predict(X) != y).sum() <= slacks.sum()


@each("kernel", CONVEX_KERNELS)
def test_hard_margin_reaches_the_optimum(kernel):
    X, y = blobs(classes=2, spread=4)
    model = SVC(C=np.inf, tol=1e-7, **kernel).fit(X, y)
    problem, beta = dual_of(model, X, y)
    assert problem.objective(beta) == pytest.approx(problem.optimum(), rel=1e-6)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=1e-6)


def test_hard_margin_on_many_rows():
    X, y = blobs(1500, 8, 2, 0.5)
    assert_kkt_is_true(SVC(C=np.inf, gamma=0.5).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_offset_changes_nothing(kernel):
    X, y = blobs(classes=2)
    near, far = (SVC(kernel=kernel, gamma=0.3, tol=1e-7).fit(X + shift, y) for shift in (0, 1e8))
    assert_allclose(far.decision_function(X + 1e8), near.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"kernel": "linear", "C": np.inf}])
def test_row_without_weight_changes_nothing_however_wild(settings):
    X, y = blobs(classes=2, spread=4)
    wild = SVC(**settings).fit(np.vstack([X, [[1e9] * 5]]), [*y, 0], [1] * len(y) + [0])
    assert_allclose(wild.decision_function(X), SVC(**settings).fit(X, y).decision_function(X))


@each_storage
@pytest.mark.parametrize("spoilt", [1, 30])
def test_rows_far_from_the_rest_keep_their_distances(storage, spoilt):
    X, y = blobs(classes=2)
    X = np.pad(X, ((0, 0), (0, 0 if storage is np.asarray else 100)))
    X[:spoilt, 0] += 1e10
    assert_kkt_is_true(SVC(gamma=0.5).fit(storage(X), y), X, y)


def test_unscaled_data_converges():
    assert SVC().fit(*datasets.load_breast_cancer(return_X_y=True)).converged_


def test_huge_kernel_values_end_well():
    X = [[3, 2e5], [4, 2e5]]
    assert SVC(kernel="poly", degree=2, gamma=1).fit(X, [0, 1]).predict(X).tolist() == [0, 1]
    with pytest.warns(ConvergenceWarning, match="KKT violation is .* Scale the features"):
        SVC(kernel="poly", degree=2, gamma=1).fit([[3, 2e9], [4, 2e9]], [0, 1])
    with pytest.raises(ValueError, match="kernel overflows"):
        SVC(kernel="poly", degree=40, gamma=1).fit(X, [0, 1])


def test_max_iter_counts_steps_and_reports_the_true_violation():
    X, y = blobs(200, classes=2, spread=0.5)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = SVC(gamma=0.3, max_iter=7).fit(X, y)
    problem, beta = dual_of(model, X, y)
    assert (model.n_iter_.tolist(), model.fit_status_, model.converged_) == ([7], 1, False)
    assert model.kkt_violation_ == pytest.approx(problem.violation(beta))


@pytest.mark.large
@each_storage
def test_neighbourhoods_meet_the_kkt_conditions(storage):
    """So narrow a kernel leaves far more free variables than a working set holds."""
    X, y = blobs(4000, 3, 2, spread=0.2)
    model = SVC(C=30, gamma=60).fit(storage(X), y)
    assert np.count_nonzero(np.abs(dense(model.dual_coef_)) < 30) > 4 * 672
    problem, beta = dual_of(model, X, y)
    assert problem.violation(beta) <= model.kkt_violation_ + 1e-9 <= model.tol
