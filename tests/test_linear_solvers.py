"""LinearSVC against Clarabel. Small problems take Newton's method, and text-like ones
coordinate descent: in single precision at the default tol, and in double at a tight one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import FORMULATIONS, INTERCEPTS, blobs, documents, each, each_formulation
from reference import Margins, machines_of
from scipy import sparse
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from softmargin import LinearSVC
from softmargin._core import linear
from softmargin._core.arguments import Matrix, Plan, Supervision
from softmargin.system import resources
from softmargin.training.plan import forcing

each_intercept = each("intercept", INTERCEPTS)


def assert_gap_is_true(model, X, y, sample_weight=None):
    for problem, coef, intercept in machines_of(model, X, y, sample_weight):
        objective = problem.objective(coef, intercept)
        assert -1e-5 <= 1 - problem.optimum() / objective <= model.dual_gap_ + 1e-8


def objectives(model, X, y):
    return np.array([problem.objective(*rest) for problem, *rest in machines_of(model, X, y)])


@each_formulation
@each_intercept
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("tol", [1e-2, 1e-9])
def test_small_problems_reach_the_optimum(formulation, intercept, classes, tol):
    X, y = blobs(classes=classes)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = LinearSVC(C=0.7, tol=tol, **formulation, **intercept).fit(X, y, weights)
    assert model.dual_gap_ <= tol
    assert_gap_is_true(model, X, y, weights)


@each_formulation
@each_intercept
def test_sparse_problems_reach_the_optimum(formulation, intercept):
    X, y = documents(rows=120, words=400, classes=4, length=12)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    for tol in (1e-2, 1e-8):
        model = LinearSVC(tol=tol, **formulation, **intercept).fit(X, y, weights)
        assert tol < 1e-2 or not model._fit.used_newton
        assert_gap_is_true(model, X, y, weights)


@each_formulation
@each_intercept
@pytest.mark.parametrize("classes", [2, 5, 21, pytest.param(35, marks=pytest.mark.large)])
def test_single_precision_gap_is_true(formulation, intercept, classes):
    X, y = documents(classes=classes, words=12_000)
    rough = LinearSVC(**formulation, **intercept).fit(X, y)
    exact = LinearSVC(tol=1e-6, **formulation, **intercept).fit(X, y)
    assert rough._fit.machines.weights.values.dtype == np.float32
    excess = 1 - objectives(exact, X, y) / objectives(rough, X, y)
    assert excess.min() > -1e-6
    assert excess.max() <= rough.dual_gap_ <= 1e-3


@each_intercept
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("distinct", [3, 100])
def test_halved_sweeps_settle_on_repeated_rows(intercept, loss, distinct):
    """A half's forecast of the other is at its worst when their rows are the same."""
    X, y = documents(distinct, classes=2, length=1000)
    copies = np.arange(2000) % distinct
    weighted = LinearSVC(loss=loss, tol=1e-8, **intercept).fit(X, y, np.bincount(copies))
    X, y = X[copies], y[copies]
    model = LinearSVC(loss=loss, **intercept).fit(X, y)
    assert 1 - objectives(weighted, X, y) / objectives(model, X, y) <= model.dual_gap_ <= 1e-3


@each_formulation
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("has_room", [True, False])
def test_wide_dense_rows_with_and_without_a_working_copy(
    formulation, storage, has_room, monkeypatch
):
    X, y = blobs(rows=200, features=300, spread=0.1)
    X = (X + 0.5) / 20
    exact = LinearSVC(tol=1e-8, **formulation).fit(X, y)
    if not has_room:
        monkeypatch.setattr(resources, "memory_limit", lambda: 1000)
    model = LinearSVC(**formulation).fit(storage(X), y)
    assert (1 - objectives(exact, X, y) / objectives(model, X, y)).max() <= model.dual_gap_


def test_ranking_gap_is_true_with_all_zero_rows():
    X, y = blobs(classes=9)
    X[::2] = 0
    model = LinearSVC(multi_class="crammer_singer", C=0.1, tol=1e-10, fit_intercept=False)
    assert_gap_is_true(
        model.fit(sparse.hstack([X, sparse.csr_array((60, 200))]).tocsr(), y),
        np.pad(X, ((0, 0), (0, 200))),
        y,
    )


@given(
    seed=st.integers(0, 2**16),
    rows=st.integers(6, 40),
    features=st.sampled_from([1, 3, 12, 150]),
    classes=st.integers(2, 5),
    density=st.sampled_from([0.1, 1]),
    scale=st.sampled_from([0.01, 1, 30]),
    C=st.sampled_from([0.01, 1, 50]),
    formulation=st.sampled_from(list(FORMULATIONS.values())),
    intercept=st.sampled_from(list(INTERCEPTS.values())),
)
def test_any_problem_ends_within_its_gap(
    seed, rows, features, classes, density, scale, C, formulation, intercept
):
    X, y = blobs(rows, features, classes, seed=seed)
    X *= scale * (np.random.default_rng(seed).random(X.shape) < density)
    model = LinearSVC(C=C, **formulation, **intercept).fit(sparse.csr_array(X), y)
    for problem, coef, b in machines_of(model, X, y):
        assert (1 - model.dual_gap_) * problem.objective(coef, b) <= problem.optimum() + 1e-9


@each_formulation
@pytest.mark.parametrize("max_iter", [1, 3])
@pytest.mark.parametrize("data", [blobs(), documents(120, 400, 3, 12)], ids=["dense", "sparse"])
def test_gap_of_an_unfinished_fit_is_true(formulation, max_iter, data):
    with pytest.warns(ConvergenceWarning, match="duality gap is .* raise max_iter"):
        model = LinearSVC(C=3, tol=1e-12, max_iter=max_iter, **formulation).fit(*data)
    assert not model.converged_
    assert model.n_iter_ == max_iter
    assert_gap_is_true(model, *data)


@each_formulation
def test_newton_finishes_what_coordinate_descent_cannot(formulation):
    X, y = documents(rows=150, words=300, classes=3, length=10)
    X = sparse.hstack([X, 1000 + 300 * np.random.default_rng(0).random((len(y), 2))]).tocsr()
    model = LinearSVC(**formulation).fit(X, y)
    assert model._fit.used_newton
    assert_gap_is_true(model, X, y)


@each_formulation
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}])
def test_raw_counts_at_a_large_cost_need_few_passes(formulation, intercept):
    X, y = documents(rows=200, words=3000, classes=4, length=30)
    X = sparse.vstack([X, X[:5]]).tocsr() * 10  # The copies have other labels.
    y = np.append(y, (y[:5] + 1) % 4)
    model = LinearSVC(C=3, **formulation, **intercept).fit(X, y)
    assert model.n_iter_ < 500  # Plain sweeps need about C ‖x‖² times a few.
    assert_gap_is_true(model, X, y)


def test_ranking_duals_sum_to_zero_among_tied_rivals():
    X, y = documents(rows=1500, classes=20, length=60)
    X, y = sparse.vstack([X, X]).tocsr(), np.append(y, (y + 1) % 20)
    model = LinearSVC(C=500, multi_class="crammer_singer", max_iter=1, warm_start=True)
    for _ in range(8):
        with pytest.warns(ConvergenceWarning):
            model.fit(X, y)
        assert abs(model._fit.duals.array().sum(axis=0)).max() < 1e-3


@each_formulation
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}])
def test_tall_data_with_a_rare_class_starts_from_a_sample(formulation, intercept):
    X, y = blobs(rows=4200, features=2, classes=2, spread=1)
    X, y[:3] = X * [1, 300] + 50, 2
    model = LinearSVC(**formulation, **intercept).fit(X, y)
    exact = clone(model).set_params(C=1.001, warm_start=True).fit(X, y)
    exact.set_params(C=1, tol=1e-9).fit(X, y)
    assert (1 - objectives(exact, X, y) / objectives(model, X, y)).max() <= model.dual_gap_


@each_formulation
@pytest.mark.parametrize(
    ("C", "intercept"), [(0.01, {}), (np.inf, {}), (1, {"intercept_scaling": 2.0})]
)
def test_wide_rows_reach_the_optimum_of_their_span(formulation, intercept, C):
    """Turning the features changes no objective, so Clarabel can have a narrow copy."""
    narrow, y = blobs(rows=40, features=50, spread=1)
    narrow[1], y[1], narrow[2] = narrow[0], y[0], 0.5
    narrow += 1  # Only correlated rows are trained in their span.
    X = narrow @ np.linalg.qr(np.random.default_rng(0).normal(size=(3000, 50))).Q.T
    model = LinearSVC(C=C, warm_start=True, **formulation, **intercept).fit(X, y)
    optima = [
        problem.optimum() for problem, *_ in machines_of(clone(model).fit(narrow, y), narrow, y)
    ]
    excess = 1 - optima / objectives(model, X, y)
    assert -1e-6 <= excess.min() <= excess.max() <= model.dual_gap_ + 1e-8
    assert model.fit(X, y).n_iter_ == 0


@each_formulation
@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
def test_unscaled_data_converges(formulation, load):
    X, y = load(return_X_y=True)
    model = LinearSVC(**formulation).fit(X, y)
    assert model.converged_
    assert_gap_is_true(model, X, y)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_penalised_intercept_matches_liblinear(loss):
    X, y = blobs(rows=200)
    settings = {"loss": loss, "intercept_scaling": 3, "tol": 1e-9, "random_state": 0}
    ours, theirs = LinearSVC(**settings), svm.LinearSVC(max_iter=10**6, **settings)
    scores = ours.fit(X, y).decision_function(X)
    assert_allclose(scores, theirs.fit(X, y).decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "optimum"),
    [
        ({"loss": "hinge"}, 92.473375),
        ({"loss": "hinge", "fit_intercept": False}, 96.498278),
        ({"fit_intercept": False}, 121.134724),
    ],
)
def test_known_answers(heart_scale, settings, optimum):
    model = LinearSVC(tol=1e-10, **settings).fit(*heart_scale)
    assert objectives(model, *heart_scale)[0] == pytest.approx(optimum, abs=2e-6)


@each_formulation
def test_slacks_bound_the_training_errors(formulation):
    X, y = blobs(rows=200, spread=0.7)
    model = LinearSVC(**formulation).fit(X, y)
    slack = sum(problem.slacks(*rest).sum() for problem, *rest in machines_of(model, X, y))
    assert 0 < (model.predict(X) != y).sum() <= slack


@pytest.mark.parametrize(
    "data", [blobs(classes=2), documents(200, 500, 2)], ids=["dense", "sparse"]
)
def test_ranking_two_classes_is_the_hinge_at_twice_the_cost(data):
    X, y = data
    binary = LinearSVC(loss="hinge", C=1.4, tol=1e-11).fit(X, y)
    shortcut = LinearSVC(multi_class="crammer_singer", C=0.7, tol=1e-11).fit(X, y)
    assert_allclose(shortcut.decision_function(X), binary.decision_function(X), atol=1e-4)

    # The estimator relies on the identity, so the ranking solver itself is asked too.
    weights, intercepts, *_ = linear.train(
        Matrix.of(X),
        (y.astype(np.int32), 2, None, np.full(len(y), 0.7)),
        np.empty((0, 2), np.int32),
        Supervision(),
        loss="crammer_singer",
        epsilon=0,
        intercept="free",
        intercept_scaling=1,
        tol=1e-11,
        max_iter=1000,
        seed=0,
        plan=Plan(False, "in_place", "cheaper", 1, 1e9, 1, True, True, False),
        start=None,
    )
    scores = X @ weights.values + intercepts
    assert_allclose(scores[:, 1] - scores[:, 0], binary.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    "data", [blobs(classes=2), documents(200, 500, 2)], ids=["dense", "sparse"]
)
def test_support_vectors_alone_give_the_same_machine(loss, data):
    X, y = data
    model = LinearSVC(loss=loss, C=5, tol=1e-11).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert len(model.support_) < len(y)
    assert margins[model.support_].max() < 1 + 1e-4
    assert np.delete(margins, model.support_).min() > 1 - 1e-4
    refit = LinearSVC(loss=loss, C=5, tol=1e-11).fit(X[model.support_], y[model.support_])
    assert_allclose(refit.coef_, model.coef_, atol=1e-4)


@each_formulation
def test_margin_is_the_width(formulation):
    model = LinearSVC(**formulation).fit(*documents(300, 2000, 4, 20))
    axis = None if model.multi_class == "crammer_singer" else 1
    assert_allclose(model.margin_, 2 / np.linalg.norm(model.coef_, axis=axis))


@each_formulation
@each_intercept
@pytest.mark.parametrize(
    "data", [blobs(spread=8), documents(90, 400, 3, 12)], ids=["dense", "sparse"]
)
def test_hard_margin_reaches_the_optimum(formulation, intercept, data):
    model = LinearSVC(C=np.inf, **formulation, **intercept).fit(*data)
    assert all(problem.slacks(*rest).max() == 0 for problem, *rest in machines_of(model, *data))
    assert_gap_is_true(model, *data)


def test_huge_cost_on_separable_data_is_the_hard_margin():
    X, y = blobs(classes=2, spread=8)
    model = LinearSVC(loss="hinge", C=1e12).fit(X, y)
    optimum = Margins(X, 2 * y - 1, np.inf).optimum()
    assert objectives(model, X, y)[0] == pytest.approx(optimum, rel=1e-3)


@each_formulation
@pytest.mark.parametrize(
    "data",
    [documents(), blobs(200, 300, spread=0.1), datasets.load_wine(return_X_y=True)],
    ids=["sparse", "wide", "unscaled"],
)
def test_warm_start_at_the_same_cost_stops_at_once(formulation, data):
    model = LinearSVC(warm_start=True, C=0.5, **formulation).fit(*data)
    scores = model.decision_function(data[0])
    assert model.n_iter_ > 0
    assert model.fit(*data).n_iter_ == 0
    assert_allclose(model.decision_function(data[0]), scores, atol=1e-3)


@each_formulation
@pytest.mark.parametrize("data", [blobs(), documents(120, 400, 3, 12)], ids=["dense", "sparse"])
def test_warm_start_is_right_whatever_changed(formulation, data):
    X, y = data
    model = LinearSVC(warm_start=True, **formulation).fit(X, y, y > 0)
    for C, rows, labels in [(3, X, y), (0.1, X, y), (1, X[::-1], y), (1, X[:50], y[:50] % 2)]:
        assert_gap_is_true(model.set_params(C=C).fit(rows, labels), rows, labels)


@pytest.mark.parametrize("weight", [1e-5, 1e-6, 1e-8])
def test_gap_is_true_when_one_class_weighs_almost_nothing(weight):
    X, y = documents(classes=2, length=60)
    weights = np.where(y, 1, weight)
    rough, exact = (LinearSVC(loss="hinge", tol=tol).fit(X, y, weights) for tol in (1e-3, 1e-5))
    problem = Margins(X, 2 * y - 1, weights)
    reached, best = (problem.objective(fit.coef_, fit.intercept_) for fit in (rough, exact))
    assert 1 - best / reached <= rough.dual_gap_


def test_warm_start_that_is_worse_than_none_is_dropped():
    X, y = documents(classes=2, length=60)
    warm = LinearSVC(C=1e7, warm_start=True).fit(X * 1e-3, y).set_params(C=1).fit(X, y)
    assert_array_equal(warm.coef_, LinearSVC().fit(X, y).coef_)


def test_warm_start_saves_passes():
    X, y = documents()
    warm = LinearSVC(warm_start=True, tol=1e-6).fit(X, y).set_params(C=1.01).fit(X, y)
    assert warm.n_iter_ < LinearSVC(C=1.01, tol=1e-6).fit(X, y).n_iter_


def test_seed_changes_the_path_and_none_is_fixed():
    X, y = documents()
    first, again, other = (LinearSVC(random_state=seed).fit(X, y).coef_ for seed in (None, None, 1))
    assert_array_equal(first, again)
    assert 0 < np.linalg.norm(first - other) < 0.1 * np.linalg.norm(first)


@each("intercept", INTERCEPTS)
@pytest.mark.parametrize("offset", [0, 100, 1e7])
def test_newton_takes_few_steps_on_one_hot_columns(intercept, offset):
    """Their Hessian is summed pair by pair, unless an offset would cancel in that."""
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(40)[rng.integers(40, size=3000)] for _ in range(4)])
    y = X @ rng.normal(size=160) + rng.normal(size=3000) > 0
    X[:, 0] += offset if not intercept else 0
    best = LinearSVC(tol=1e-7, **intercept).fit(X, y)
    with forcing(solver="newton", layout="in_place"):
        model = LinearSVC(tol=1e-7, **intercept).fit(sparse.csr_array(X), y)
    assert model.n_iter_ <= 15
    assert_allclose(model.decision_function(X), best.decision_function(X), atol=1e-2)
