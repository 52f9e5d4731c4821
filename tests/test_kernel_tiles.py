"""RBF machines on many narrow rows, which lie in tiles and start from regions."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import each_storage
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from softmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from softmargin._core.arguments import Matrix
from softmargin.tuning.machine_plan import MachinePlan

ROWS = 8200


def terrain(rows=ROWS, seed=0):
    """Three numbers and a one-hot group, some of whose categories are rare."""
    rng = np.random.default_rng(seed)
    numbers, kinds = rng.random((rows, 3)), np.minimum(rng.geometric(0.5, rows), 12) - 1
    height = np.sin(6 * numbers[:, 0] + kinds) + numbers[:, 1] - numbers[:, 2]
    return np.hstack([numbers, np.eye(12)[kinds]]), height + 0.7 * rng.normal(size=rows)


def products(model, X, rows, duals):
    """K β from plain differences, in float64."""
    support = rows[model.support_]
    parts = np.array_split(X, 8)
    kernel = (np.exp(-model.gamma * cdist(part, support, "sqeuclidean")) for part in parts)
    return np.concatenate([values @ duals for values in kernel])


def beta_of(model, rows):
    duals = model.dual_coef_
    beta = np.zeros((rows, duals.shape[0]))
    beta[model.support_] = (duals.toarray() if hasattr(duals, "toarray") else duals).T
    return beta


def violation(gradient, beta, lower, upper):
    return gradient[beta < upper].max() - gradient[beta > lower].min()


def assert_certified(model, X, y, storage=np.asarray):
    beta, signs = beta_of(model, len(X))[:, 0], np.where(y, 1, -1)
    scores = products(model, X, X, beta[model.support_])
    true = violation(signs - scores, beta, -model.C * ~y, model.C * y)
    assert true - 1e-9 <= model.kkt_violation_ <= true + model.tol / 5
    assert beta.sum() == pytest.approx(0, abs=1e-7)
    assert_allclose(model.decision_function(storage(X)), scores + model.intercept_, atol=model.tol)


@each_storage
@pytest.mark.parametrize("gamma", [0.5, 40])
def test_the_violation_holds_whether_or_not_tiles_are_skipped(storage, gamma):
    X, height = terrain()
    model = SVC(C=4, gamma=gamma).fit(storage(X), height > 0)
    assert model.kkt_violation_ <= model.tol
    assert_certified(model, X, height > 0, storage)


@pytest.mark.parametrize("far", [60, 1e6, 1e140])
def test_rows_far_out_keep_their_distances(far):
    X, height = terrain()
    X[:, 8:] *= far
    X[:, :3] += 1e5
    model = SVC(C=4, gamma=2).fit(X, height > 0)
    assert model.converged_
    assert_certified(model, X, height > 0)


def test_repeated_rows_and_rows_that_are_all_far_apart():
    X, height = terrain()
    for rows, gamma in (X[np.arange(ROWS) % 40], 3), (X, 1e6):
        model = SVC(gamma=gamma).fit(rows, height > 0)
        assert model.converged_
        assert_certified(model, rows, height > 0)


def test_threads_change_no_bit():
    X, height = terrain()
    one, many = (SVC(gamma=8, n_jobs=n).fit(X, height > 0) for n in (1, 5))
    assert_array_equal(one.dual_coef_, many.dual_coef_)
    assert_array_equal(one.decision_function(X), many.decision_function(X))


def test_a_limit_that_does_not_bind_changes_no_bit():
    X, height = terrain()
    free, limited = (SVC(gamma=8, max_time=limit).fit(X, height > 0) for limit in (None, 1e6))
    assert_array_equal(free.dual_coef_, limited.dual_coef_)


def test_a_fit_that_is_cut_short_bounds_its_violation():
    X, height = terrain()
    with pytest.warns(ConvergenceWarning):
        model = SVC(gamma=8, max_time=1e-9).fit(X, y := height > 0)
    beta = beta_of(model, ROWS)[:, 0]
    gradient = np.where(y, 1, -1) - products(model, X, X, beta[model.support_])
    assert violation(gradient, beta, -1 * ~y, 1 * y) <= model.kkt_violation_


@pytest.mark.parametrize("make", [SVR, NuSVR])
def test_regression_leaves_only_bounded_rows_outside_its_tube(make):
    X, height = terrain()
    model = make(gamma=8).fit(X, height)
    beta = beta_of(model, ROWS)[:, 0]
    errors = height - products(model, X, X, beta[model.support_]) - model.intercept_
    on_tube = np.abs(errors[(beta != 0) & (np.abs(beta) < 1)])
    assert np.ptp(on_tube) <= 2 * model.tol
    assert np.abs(errors[beta == 0]).max() <= on_tube.max() + model.tol
    assert (errors * beta)[np.abs(beta) == 1].min() >= on_tube.min() - model.tol
    assert np.abs(beta).mean() == pytest.approx(0.5) if make is NuSVR else on_tube.max() < 0.102
    assert_allclose(model.predict(X), height - errors, atol=model.tol)


def test_nu_bounds_the_rows_inside_the_margin():
    X, height = terrain()
    margins = {
        NuSVC(nu=0.6, gamma=8): lambda scores: np.where(height > 0, scores, -scores) - 1,
        OneClassSVM(nu=0.6, gamma=8): lambda scores: scores,
    }
    for model, margin in margins.items():
        model.fit(X, height > 0)
        own = margin(products(model, X, X, model.dual_coef_[0]) + model.intercept_)
        assert np.mean(own < -2e-3) <= 0.6 <= np.mean(own < 2e-3)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_many_classes_score_fresh_rows_as_their_duals_say(multi_class):
    (X, height), (fresh, _) = terrain(6100), terrain(2100, 1)
    y = np.digitize(height, [-0.5, 0.5])
    model = SVC(gamma=8, multi_class=multi_class).fit(X, y)
    beta = beta_of(model, len(X))
    expected = products(model, fresh, X, beta[model.support_]) + model.intercept_
    assert_allclose(model.decision_function(fresh), expected, atol=model.tol)
    if multi_class == "crammer_singer":
        is_own = np.eye(3)[y]
        gradient = is_own - products(model, X, X, beta[model.support_]) - model.intercept_
        highest = np.where(beta < is_own, gradient, -np.inf).max(axis=1)
        assert (highest - gradient.min(axis=1)).max() <= model.kkt_violation_ <= model.tol


@pytest.mark.parametrize("nu", [0.1, 0.5, 1])
def test_linear_nu_regression_converges_at_a_large_c(nu):
    X, height = terrain()
    model = NuSVR(kernel="linear", C=1e4, nu=nu).fit(X, height)
    assert model.converged_
    assert model.n_iter_ < 20 * ROWS
    assert np.abs(model.dual_coef_).sum() == pytest.approx(nu * 1e4 * ROWS, rel=1e-3)


@pytest.mark.parametrize(("width", "is_tried"), [(10, True), (1000, False)])
def test_table_models_try_the_kernel_on_the_rows_that_they_can_afford(width, is_tried):
    task = SimpleNamespace(outputs=1, needless_settings=set())
    x = Matrix.of(sparse.eye_array(400_000, width, format="csr"))
    assert ("kernel" in MachinePlan(task, x, None, {}).free) == is_tried
