"""The other kernel formulations against Clarabel and LIBSVM, and the other kinds of kernel."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import CONVEX_KERNELS, blobs, curve, documents, each, each_storage
from reference import KernelDual, Margins, dense, kernel_matrix, kernel_ranking_optimum, solve_qp
from scipy import sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning

import softmargin
from softmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from softmargin.estimators import kernel as kernel_estimator

each_kernel = each("kernel", CONVEX_KERNELS)
each_weighting = pytest.mark.parametrize("weighted", [False, True])
FAMILY = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def weights_for(y, weighted):
    return np.random.default_rng(0).uniform(0.3, 3, len(y)) if weighted else np.ones(len(y))


def data_for(name, rows=80, features=5):
    X, y = curve(rows, features) if "SVR" in name else blobs(rows, features, spread=0.8)
    return X + (2 if name == "OneClassSVM" else 0), y


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def duals_of(model, rows):
    beta = np.zeros((model.dual_coef_.shape[0], rows))
    beta[:, model.support_] = dense(model.dual_coef_)
    return beta


def least_value(P, q, upper, equal, totals):
    """Of ½ aᵀPa + q·a over 0 ≤ a ≤ upper."""
    box = np.vstack([np.eye(len(q)), -np.eye(len(q))])
    return solve_qp(P, q, box, np.append(upper, 0 * upper), np.array(equal), totals)[1]


@pytest.mark.parametrize("name", FAMILY)
@each_kernel
@each_storage
@each_weighting
def test_matches_libsvm(name, kernel, storage, weighted):
    X, y = data_for(name)
    weights, unseen = weights_for(y, weighted), X[::3] + 0.1
    ours = getattr(softmargin, name)(tol=1e-8, **kernel).fit(storage(X), y, weights)
    theirs = getattr(svm, name)(tol=1e-6, **kernel).fit(storage(X), y, weights)
    assert_allclose(outputs(ours, storage(unseen)), outputs(theirs, storage(unseen)), 1e-4, 1e-3)
    assert_array_equal(ours.support_, theirs.support_)
    for attribute in vars(theirs).keys() | {"n_support_"} | ({"coef_"} & set(dir(theirs))):
        if not attribute.endswith("_") or attribute[0] == "_" or not hasattr(theirs, attribute):
            continue
        own, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert (type(own), np.shape(own)) == (type(expected), np.shape(expected)), attribute
        if attribute == "n_support_" and len(expected) == 1:
            expected = np.array([len(theirs.support_)])  # scikit-learn's own is sometimes 0.
        if attribute != "n_iter_":
            assert_allclose(dense(own), dense(expected), 1e-3, 2e-2, err_msg=attribute)


@each_kernel
@each_storage
@each_weighting
@pytest.mark.parametrize("nu", [None, 0.4])
def test_regression_reaches_the_optimum(kernel, storage, weighted, nu):
    X, y = curve(50)
    costs, K, epsilon = (
        2 * weights_for(y, weighted),
        kernel_matrix(X, X, **kernel),
        0 if nu else 0.2,
    )
    model = NuSVR(nu=nu, C=2) if nu else SVR(epsilon=epsilon, C=2)
    beta = duals_of(model.set_params(tol=1e-8, **kernel).fit(storage(X), y, costs / 2), len(y))[0]
    sides = np.repeat([1.0, -1.0], len(y))
    sums = ([sides, sides**2], [0, nu * costs.sum()]) if nu else ([sides], [0])
    P, q = np.block([[K, -K], [-K, K]]), np.append(epsilon - y, epsilon + y)
    reached = beta @ K @ beta / 2 - y @ beta + epsilon * np.abs(beta).sum()
    assert reached == pytest.approx(least_value(P, q, np.tile(costs, 2), *sums), rel=1e-7)


@each_kernel
@each_storage
@each_weighting
def test_nu_classification_reaches_the_optimum(kernel, storage, weighted):
    X, y = blobs(classes=2, spread=0.8)
    weights, K, signs = weights_for(y, weighted), kernel_matrix(X, X, **kernel), 2.0 * y - 1
    beta = duals_of(NuSVC(nu=0.6, tol=1e-9, **kernel).fit(storage(X), y, weights), len(y))[0]
    beta *= 0.6 * weights.sum() / np.abs(beta).sum()
    sums = ([signs, signs**2], [0, 0.6 * weights.sum()])
    optimum = least_value(K * np.outer(signs, signs), 0 * signs, weights, *sums)
    assert beta @ K @ beta / 2 == pytest.approx(optimum, rel=1e-6)


@each_kernel
@each_storage
@each_weighting
def test_one_class_reaches_the_optimum(kernel, storage, weighted):
    X, y = data_for("OneClassSVM")
    weights, K = weights_for(y, weighted), kernel_matrix(X, X, **kernel)
    model = OneClassSVM(nu=0.3, tol=1e-8, **kernel).fit(storage(X), None, weights)
    problem = KernelDual(K, 0 * weights, 0 * weights, weights, 0.3 * weights.sum())
    assert problem.objective(duals_of(model, len(y))[0]) == pytest.approx(problem.optimum(), 1e-7)
    assert weights[model.decision_function(X) < -1e-6].sum() <= 0.3 * weights.sum()


@each_kernel
@each_storage
@each_weighting
def test_one_against_all_is_a_machine_for_each_class(kernel, storage, weighted):
    X, y = blobs(classes=4, spread=0.8)
    weights, K = weights_for(y, weighted), kernel_matrix(X, X, **kernel)
    model = SVC(multi_class="ovr", tol=1e-8, **kernel).fit(storage(X), y, weights)
    for k, beta in enumerate(duals_of(model, len(y))):
        problem = KernelDual.classification(K, np.where(y == k, 1.0, -1.0), weights)
        assert problem.objective(beta) == pytest.approx(problem.optimum(), rel=1e-7)
        theirs = svm.SVC(tol=1e-5, **kernel).fit(X, y == k, weights).decision_function(X)
        assert_allclose(model.decision_function(X)[:, k], theirs, atol=1e-3)


def ranking_objectives(model, K, y, costs):
    """The primal and the dual, after checking that the dual variables are feasible."""
    beta, own = duals_of(model, len(y)).T, np.eye(y.max() + 1, dtype=bool)[y]
    assert (beta <= own * costs[:, None]).all()
    assert np.abs(beta.sum(axis=1)).max() < 1e-9 * beta.max()
    assert np.abs(beta.sum(axis=0)).max() <= model.tol * beta.max()
    scores, penalty = K @ beta + model.intercept_, np.sum(beta * (K @ beta)) / 2
    slacks = (scores + ~own).max(axis=1) - scores[own]
    return penalty + costs @ slacks, beta[own].sum() - penalty


@each_kernel
@each_storage
@each_weighting
def test_ranking_reaches_the_optimum(kernel, storage, weighted):
    X, y = blobs(40, classes=4, spread=0.8)
    weights, K = weights_for(y, weighted), kernel_matrix(X, X, **kernel)
    model = SVC(multi_class="crammer_singer", tol=1e-8, **kernel).fit(storage(X), y, weights)
    optimum = kernel_ranking_optimum(K, y, weights)
    assert_allclose(ranking_objectives(model, K, y, weights), optimum, rtol=1e-6)
    assert_allclose(
        model.decision_function(X), K @ duals_of(model, 40).T + model.intercept_, 0, 1e-6
    )


@each_kernel
@pytest.mark.parametrize(
    "data", [blobs(1500, classes=5, spread=1), documents()], ids=["dense", "text"]
)
def test_ranking_over_many_working_sets_closes_the_gap(kernel, data):
    X, y = data
    model = SVC(multi_class="crammer_singer", **kernel).fit(X, y)
    primal, dual = ranking_objectives(model, kernel_matrix(X, X, **kernel), y, np.ones(len(y)))
    assert primal - dual <= len(model.support_) * model.tol


def test_ranking_with_a_hard_margin_and_with_two_classes():
    X, y = blobs(spread=6)
    model = SVC(multi_class="crammer_singer", kernel="linear", C=np.inf, tol=1e-7).fit(X, y)
    assert 2 / model.margin_**2 == pytest.approx(
        Margins(X, y, np.inf, ranking=True).optimum(), 1e-5
    )
    ranking, binary = SVC(multi_class="crammer_singer", C=0.1), SVC(C=0.2)
    assert_array_equal(ranking.fit(X, y > 0).dual_coef_, binary.fit(X, y > 0).dual_coef_)


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("features", [6, 130])
def test_large_problems_match_libsvm(name, kernel, features):
    X, y = data_for(name, 1300, features)
    X = X / np.sqrt(features)
    settings = {"kernel": kernel, "gamma": 0.5} | ({"nu": 0.8} if name == "NuSVC" else {})
    ours = getattr(softmargin, name)(tol=1e-5, **settings).fit(X, y)
    theirs = getattr(svm, name)(tol=1e-6, **settings).fit(X, y)
    ours.decision_function_shape = theirs.decision_function_shape = "ovo"
    assert_allclose(outputs(ours, X), outputs(theirs, X), 1e-3, 2e-3)


@pytest.mark.parametrize("multi_class", ["ovo", pytest.param("ovr", marks=pytest.mark.large)])
@pytest.mark.parametrize(
    "data", [blobs(2500, 140, 4, 0.2), documents(2500, length=150)], ids=["dense", "text"]
)
def test_cache_changes_no_bit(multi_class, data):
    roomy, cramped, none = (
        SVC(multi_class=multi_class, C=5, cache_size=size, n_jobs=n_jobs).fit(*data)
        for size, n_jobs in [(None, 1), (1.5, 3), (0.01, 2)]
    )
    assert_array_equal(dense(roomy.dual_coef_), dense(cramped.dual_coef_))
    roomy.decision_function_shape = none.decision_function_shape = multi_class
    assert_allclose(roomy.decision_function(data[0]), none.decision_function(data[0]), atol=5e-3)


@pytest.mark.parametrize("name", FAMILY)
def test_precomputed_and_callable_kernels_match_the_built_in_one(name, monkeypatch):
    def rbf(A, B):
        return kernel_matrix(A, B, gamma=0.3)

    (X, y), make = data_for(name, 700), getattr(softmargin, name)
    unseen = X[:50] + 0.1
    expected = outputs(make(gamma=0.3, tol=1e-8).fit(X, y), unseen)
    precomputed = make(kernel="precomputed", tol=1e-8).fit(rbf(X, X), y)
    assert_allclose(outputs(precomputed, rbf(unseen, X)), expected, atol=1e-5)
    monkeypatch.setattr(kernel_estimator, "KERNEL_VALUES_AT_A_TIME", 5000)
    for storage in (np.asarray, sparse.csr_array, np.ndarray.tolist):
        called = make(kernel=rbf, tol=1e-8).fit(storage(X), y)
        assert_allclose(outputs(called, storage(unseen)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        ("precomputed", np.ones((4, 3)), "square"),
        ("precomputed", np.arange(16.0).reshape(4, 4), "symmetric"),
        (lambda A, B: A, np.ones((4, 3)), r"must return a matrix of shape \(4, 4\)"),
        (lambda A, B: np.full((4, 4), np.nan), np.ones((4, 3)), "kernel returned NaN"),
    ],
)
def test_unusable_kernel_is_refused(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        SVC(kernel=kernel).fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("name", FAMILY)
def test_score_does_not_depend_on_the_other_rows(name):
    X, y = data_for(name, 2000, 100)
    model = getattr(softmargin, name)().fit(X, y)
    crowd = np.vstack([X[:300], np.full((1, 100), 1e40)])
    alone = np.concatenate([outputs(model, row[None]) for row in crowd[::50]])
    assert_allclose(outputs(model, crowd)[::50], alone, 1e-12, 1e-12)


@pytest.mark.parametrize(
    "data",
    [blobs(900, 20, 4, 0.3), documents(900), (dense(documents(900)[0]), documents(900)[1])],
    ids=["dense", "text", "text as an array"],
)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_few_rows_score_as_many_do_on_any_thread_and_after_a_pickle(data, kernel):
    X, y = data
    model = SVC(kernel=kernel).fit(X, y)
    expected, size = model.decision_function(X[:66]), len(pickle.dumps(model))
    pieces = [X[count * (count - 1) // 2 :][:count] for count in range(1, 12)]
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(np.vstack(list(pool.map(model.decision_function, pieces))), expected, 1e-6)
    copy = pickle.dumps(model)
    assert len(copy) == size
    assert_allclose(pickle.loads(copy).decision_function(X[:1]), expected[:1], 1e-6)


def test_callable_kernel_may_take_a_statistic_from_the_training_rows():
    X, y = blobs()
    model = SVC(kernel=lambda A, B: kernel_matrix(A, B, gamma=1 / B.var()), tol=1e-8).fit(X, y)
    expected = SVC(gamma=1 / X.var(), tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-5)


def test_large_precomputed_kernel_with_one_triangle_filled_is_refused():
    X = np.random.default_rng(0).normal(size=(2000, 30))
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel="precomputed").fit(np.triu(kernel_matrix(X, X, gamma=0.1)), X[:, 0] > 0)


@pytest.mark.parametrize("kernel", [{"kernel": "linear"}, {"kernel": "poly", "degree": 2}])
def test_steps_do_not_grow_with_c_where_the_kernel_has_a_low_rank(kernel):
    X, y = curve(300)
    model = NuSVR(C=1e5, max_iter=100_000, **kernel).fit(X, y)
    assert np.mean(np.abs(duals_of(model, 300)) == 1e5) == pytest.approx(0.48, abs=0.04)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [*FAMILY, "ranking"])
@pytest.mark.parametrize("trouble", ["indefinite", "duplicates", "constant", "offset"])
def test_hard_numerics_leave_a_finite_model(name, trouble):
    X, y = data_for(name)
    settings = {"kernel": "sigmoid", "gamma": 3, "coef0": -2} if trouble == "indefinite" else {}
    X = {"duplicates": X[np.arange(80) % 7], "constant": 0 * X + 3, "offset": X + 1e9}.get(
        trouble, X
    )
    model = SVC(multi_class="crammer_singer") if name == "ranking" else getattr(softmargin, name)()
    assert np.isfinite(outputs(model.set_params(**settings).fit(X, y), X)).all()
    assert model.kkt_violation_ <= model.tol


def test_linear_kernel_converges_on_unscaled_data():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", C=100).fit(X, y)
    problem = Margins(X, 2 * y - 1, 100)
    assert problem.objective(model.coef_, model.intercept_) == pytest.approx(
        problem.optimum(), 1e-2
    )


def test_infeasible_nu_is_refused_with_its_limit():
    with pytest.raises(ValueError, match=r"nu is infeasible.*at most 0\.4"):
        NuSVC(nu=0.41).fit(np.eye(10), [0] * 8 + [1] * 2)
    assert NuSVC(nu=0.4).fit(np.eye(10), [0] * 8 + [1] * 2).converged_


def test_nu_too_small_for_a_margin_is_named():
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        NuSVC(kernel="linear", nu=0.1).fit(*blobs(classes=2, spread=0))


def test_extremes_of_the_tube_and_of_nu():
    X, y = curve()
    flat = SVR(epsilon=100).fit(X, y)
    assert len(flat.support_) == 0
    assert_allclose(flat.predict(X), (y.min() + y.max()) / 2)
    assert np.abs(SVR(C=np.inf).fit(X, y).predict(X) - y).max() == pytest.approx(0.1, abs=2e-3)
    with pytest.raises(ValueError, match="not separable"):
        SVR(C=np.inf, kernel="linear").fit(X, y)
    assert OneClassSVM(nu=1).fit(X).decision_function(X).max() == pytest.approx(0, abs=1e-9)


def test_overflow_in_prediction_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="kernel overflows"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e150)


@pytest.mark.parametrize("name", [*FAMILY[1:], "LinearSVR"])
def test_weights_are_repeats(name):
    X, y = data_for(name)
    counts, make = np.random.default_rng(0).integers(0, 4, len(y)), getattr(softmargin, name)
    weighted = make(tol=1e-10).fit(X, y, counts)
    repeated = make(tol=1e-10).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-5)


@pytest.mark.parametrize(("scale", "weight"), [(1e-6, 1), (1, 1e-10), (1e4, 1e3)])
def test_nu_classification_has_no_scale(scale, weight):
    X, y = blobs(classes=2, spread=0.8)
    expected = NuSVC(kernel="linear", nu=0.7, tol=1e-7).fit(X, y).decision_function(X)
    model = NuSVC(kernel="linear", nu=0.7).fit(scale * X, y, np.full(len(y), weight))
    assert_allclose(model.decision_function(scale * X), expected, atol=1e-2)


def test_nu_classification_cut_short_says_so():
    X, y = blobs(classes=2, spread=0.8)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        NuSVC(kernel="linear", nu=0.7, max_iter=3).fit(X / 1000, y)


def test_linear_ranking_far_from_zero():
    X, y = blobs(spread=0.8)
    model = SVC(kernel="linear", multi_class="crammer_singer", tol=1e-6)
    near, far = (model.fit(X + shift, y).decision_function(X + shift) for shift in (0, 1e7))
    assert_allclose(np.diff(far), np.diff(near), atol=1e-4)


def test_values_too_small_for_a_scaled_gamma_are_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="too small for gamma"):
        SVC().fit(X * 1e-160, y)
