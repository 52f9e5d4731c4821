"""PathSearchCV, against GridSearchCV over the same estimator."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from softmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from softmargin.estimators import validation
from softmargin.selection import PathSearchCV
from softmargin.text import TfidfVectorizer
from softmargin.training import path
from softmargin.training.linear_fit import LinearSettings
from softmargin.training.parallel import side_by_side
from softmargin.training.supervision import Supervisor

X, y = make_classification(
    120, 8, n_informative=5, n_classes=3, weights=[0.5, 0.3], flip_y=0.05, random_state=0
)
X *= np.linspace(0.5, 2, len(X))[:, None]  # so that each fold has its own gamma="scale"
WIDE, WIDE_Y = make_classification(150, 130, n_informative=20, n_classes=3, random_state=0)
TARGETS = X[:, 0] - X[:, 1] ** 2 / 10
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
CS = {"C": [1, 0.1, 10]}
TIGHT = {"tol": 1e-9}


def outputs(model, X, y=None):
    """A score that moves with any change to the model, which accuracy would hide."""
    scores = getattr(model, "decision_function", model.predict)(X)
    return np.mean(scores * np.cos(np.arange(scores.size)).reshape(scores.shape))


def compare(estimator, grid, X, y, params=None, atol=1e-4, **options):
    options = {"cv": 3, "scoring": outputs, "return_train_score": True} | options
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **params or {})
        for search in (PathSearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param_"):
            assert repr(ours.cv_results_[key]) == repr(expected)
        elif key.startswith(("split", "mean_t", "std_t")):
            assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)
    public = [{name for name in vars(s) if not name.startswith("_")} for s in (ours, theirs)]
    assert public[0] == public[1]
    return ours, theirs


def spy(monkeypatch, owner, name):
    """Record the positional arguments of each call."""
    calls, original = [], getattr(owner, name)

    def recording(*arguments, **options):
        calls.append(arguments)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, recording)
    return calls


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("estimator", "grid", "labels"),
    [
        (LinearSVC(class_weight="balanced", **TIGHT), CS | {"multi_class": ["ovr", "ovo"]}, y),
        (LinearSVC(multi_class="crammer_singer", **TIGHT), CS, y),
        (LinearSVC(**TIGHT), [CS | {"loss": ["hinge"]}, CS | {"penalty": ["l1"]}], y == 0),
        (LinearSVR(**TIGHT), CS, TARGETS),
        (SVC(class_weight="balanced", **TIGHT), CS | {"gamma": ["scale", 0.1]}, y),
        (SVC(tol=1e-6), CS | {"multi_class": ["ovr", "crammer_singer"]}, y),
        (SVC(tol=1e-6), {"C": [0.1, 1], "kernel": ["linear", "poly"]}, y),
        (SVC(**TIGHT), {"C": [np.inf, 100]}, y),
        (SVR(**TIGHT), {"C": [1, 10, 100, 1000]}, TARGETS),
        (NuSVC(**TIGHT), {"nu": [0.1, 0.3]}, y),
        (NuSVR(**TIGHT), CS, TARGETS),
        (OneClassSVM(**TIGHT), {"nu": [0.1, 0.3]}, None),
    ],
)
def test_scores_are_those_of_a_grid_search(estimator, grid, labels, container, monkeypatch):
    fits = spy(monkeypatch, type(estimator), "_training_table")
    ours, theirs = compare(estimator, grid, container(X), labels)
    assert len(fits) == 3 * len(theirs.cv_results_["params"]) + 2, "ours may only refit"
    assert ours.best_params_ == theirs.best_params_
    assert outputs(ours, X) == outputs(theirs, X)


@pytest.mark.parametrize("estimator", [LinearSVC(**TIGHT), SVC(**TIGHT)])
@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3, max_train_size=50),
        ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),
        [(np.arange(90) % 60, np.arange(60, 120))],
        [(np.arange(120) % 3 > 0, np.arange(120) % 3 == 0), (list(range(70)), [-1, -2, -3])],
    ],
    ids=["time", "shuffled", "repeats", "masks"],
)
def test_any_folds(estimator, cv):
    compare(estimator, CS, X, y, cv=cv)


@pytest.mark.parametrize("estimator", [LinearSVC, SVC])
def test_weights_and_groups(estimator):
    params = {"sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 7}
    model = estimator(class_weight="balanced", **TIGHT)
    compare(model, CS, X, y, params, cv=GroupKFold(3), scoring=None)


def test_routed_metadata():
    with sklearn.config_context(enable_metadata_routing=True):
        model = LinearSVC(**TIGHT).set_fit_request(sample_weight="cost")
        compare(model, CS, X, y, {"cost": WEIGHTS})


@pytest.mark.parametrize("estimator", [LinearSVC(**TIGHT), SVC(**TIGHT)])
def test_a_fold_does_not_know_of_a_class_that_it_lacks(estimator):
    names = np.array(["a", "b", "c"])[y]
    cv = [(np.flatnonzero(y != lacking)[::2], np.arange(1, 120, 2)) for lacking in (0, 2)]
    compare(estimator, CS, X, names, cv=cv)


def test_frames_probabilities_and_several_metrics():
    frame = pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(len(y))[::-1])
    labels = pd.Series(y, frame.index).map({0: "x", 1: "y", 2: "z"})
    model = LinearSVC(probability=True, random_state=np.random.RandomState(0), **TIGHT)
    scoring = ["neg_log_loss", "f1_macro"]
    ours, theirs = compare(model, CS, frame, labels, scoring=scoring, refit="neg_log_loss")
    ours = pickle.loads(pickle.dumps(ours))
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
    assert ours.score(frame, labels) == theirs.score(frame, labels)
    assert_array_equal(ours.predict_proba(frame), theirs.predict_proba(frame))
    assert_array_equal(ours.classes_, ["x", "y", "z"])
    assert_array_equal(ours.feature_names_in_, frame.columns)


def test_refit_by_a_function_or_not_at_all():
    ours, _ = compare(LinearSVC(**TIGHT), CS, X, y, refit=lambda results: 2)
    assert ours.best_estimator_.C == 10

    def both(model, X, y):
        return {"outputs": outputs(model, X), "accuracy": model.score(X, y)}

    ours, _ = compare(LinearSVC(**TIGHT), CS, X, y, scoring=both, refit=False)
    assert not hasattr(ours, "predict")
    with pytest.raises(ValueError, match="refit must be set"):
        PathSearchCV(LinearSVC(), CS, scoring=both).fit(X, y)


@pytest.mark.parametrize("scoring", [outputs, {"a": outputs, "b": "accuracy"}])
def test_failed_fits_get_the_error_score(scoring):
    grid = {"C": [1, -1, "much", 1e200, 10, np.inf]}
    with pytest.warns(FitFailedWarning, match="12 fits failed out of a total of 18") as caught:
        compare(LinearSVC(**TIGHT), grid, X, y, scoring=scoring, refit=False, error_score=-7)
    assert len(caught) == 2


def test_ties_have_one_rank_and_failures_the_last():
    grid = [{"max_depth": [-1, 1, 30, 40]}, {"class_weight": [{0: 9}], "criterion": ["entropy"]}]
    scoring, tree = {"a": "accuracy", "b": outputs}, DecisionTreeClassifier(random_state=0)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        ours, theirs = compare(tree, grid, X, y, scoring=scoring, refit="a", atol=0)
    for name in ("rank_test_a", "rank_test_b"):
        assert repr(ours.cv_results_[name]) == repr(theirs.cv_results_[name])
    assert (ours.best_index_, ours.best_score_) == (theirs.best_index_, theirs.best_score_)
    assert repr(ours.scorer_) == repr(theirs.scorer_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_score": "ignore"}, "'error_score' parameter"),
        ({"n_jobs": 1.5}, "'n_jobs' parameter"),
        ({"scoring": "luck"}, "'scoring' parameter"),
        ({"scoring": ["accuracy", "f1_macro"]}, "refit must be set to one of"),
        ({"refit": lambda results: -1}, "index of no candidate"),
        ({"refit": lambda results: 0.0}, "must return an integer"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        PathSearchCV(LinearSVC(), CS, **options).fit(X, y)


def test_bad_rows_fail_only_the_folds_that_have_them():
    spoilt = X.copy()
    spoilt[-1, 0] = np.nan
    cv = [(np.arange(60), np.arange(60, 90)), (np.arange(60, 120), np.arange(60))]
    cv += [(np.arange(60), np.arange(90, 120)), (np.flatnonzero(y == 0)[:9], np.arange(9))]
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="Scoring failed"):
        compare(LinearSVC(**TIGHT), CS, spoilt, y, cv=cv, error_score=-7, refit=False)


def test_errors():
    with pytest.raises(ValueError, match="not separable"):
        PathSearchCV(LinearSVC(), {"C": [1, np.inf]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)All the 15 fits failed.*at least 2 classes"):
        PathSearchCV(LinearSVC(), CS).fit(X, np.zeros(len(X)))
    with pytest.raises(ValueError, match="Invalid parameter 'gamma'"):
        PathSearchCV(LinearSVC(), {"gamma": [1]}).fit(X, y)
    broken = sparse.csr_array(X)
    broken.indptr[5] = 10**6
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        PathSearchCV(LinearSVC(), CS).fit(broken, y)
    with pytest.raises(ValueError, match="must return a number"):
        PathSearchCV(LinearSVC(), CS, scoring=lambda *_: None).fit(X, y)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "No fits were performed"),
        (([0, 1, 2], []), "no validation rows"),
        (([0, 1, 2], [3], [2, 4]), "overlap, in row 2"),
        (([0, 1, 2], [120]), "does not fit the 120 rows"),
    ],
)
def test_bad_splits(cv, message):
    with pytest.raises(ValueError, match=message):
        PathSearchCV(LinearSVC(), CS, cv=cv).fit(X, y)


def test_a_fit_that_stops_early_warns_and_is_not_built_on():
    with pytest.warns(ConvergenceWarning):
        compare(SVC(max_iter=5), CS, X, y)


@pytest.mark.parametrize("estimator", [LinearSVC(**TIGHT), DecisionTreeClassifier(random_state=0)])
def test_one_split_and_its_test_rows(estimator):
    train, validation, test = np.split(np.random.default_rng(0).permutation(120), [70, 100])
    grid = CS if isinstance(estimator, LinearSVC) else {"max_depth": [1, 3]}
    expected = GridSearchCV(estimator, grid, cv=[(train, validation)])
    expected.fit(X, y, sample_weight=WEIGHTS)
    pair = PathSearchCV(estimator, grid, cv=(train, validation)).fit(X, y, sample_weight=WEIGHTS)
    assert outputs(pair, X) == outputs(expected, X)

    spoilt, labels = X.copy(), y.copy()
    spoilt[test], labels[test] = np.inf, 9
    three = PathSearchCV(estimator, grid, cv=(train, validation, test))
    three.fit(spoilt, labels, sample_weight=WEIGHTS)
    for search in (pair, three):
        assert_allclose(*(s.cv_results_["split0_test_score"] for s in (search, expected)))
    kept = np.union1d(train, validation)
    refitted = clone(expected.best_estimator_).fit(X[kept], y[kept], sample_weight=WEIGHTS[kept])
    assert outputs(three, X) == outputs(refitted, X)


class Doubler(BaseEstimator):
    """Has no fitted state."""

    def fit(self, X, y):
        return self

    def transform(self, X):
        return 2 * X


@pytest.mark.parametrize("scoring", [None, make_scorer(accuracy_score), outputs])
def test_earlier_steps_are_fitted_once_for_each_fold_and_setting(scoring, monkeypatch):
    steps = [("pick", SelectKBest()), ("skip", None), ("double", Doubler()), ("svm", SVC(**TIGHT))]
    grid = {"pick__k": [3, 5], "svm__C": [0.1, 1, 10], "svm__gamma": ["scale", 0.05]}
    fits = spy(monkeypatch, SelectKBest, "fit")
    compare(Pipeline(steps), grid, X, y, {"svm__sample_weight": WEIGHTS}, scoring=scoring)
    assert [len(call[1]) for call in fits[:7]] == [80] * 6 + [120]


def test_a_grid_may_swap_steps():
    model = Pipeline([("scale", StandardScaler()), ("last", LinearSVC())])
    grid = [
        {"last": [LinearSVC(**TIGHT), SVC(**TIGHT)], "last__C": [1, 0.1]},
        {"last": [DecisionTreeClassifier(random_state=0)]},
        {"scale": ["passthrough"], "last__tol": [1e-9]},
    ]
    compare(model, grid, X, y, {"last__sample_weight": list(WEIGHTS)}, scoring=None)


def test_texts():
    texts = [" ".join(f"f{j}v{value:.0f}" for j, value in enumerate(row)) for row in X]
    model = Pipeline([("words", TfidfVectorizer()), ("svm", LinearSVC(**TIGHT))])
    compare(model, {"words__min_df": [1, 3], "svm__C": [0.1, 1]}, texts, list(y))


def test_estimators_that_share_nothing():
    compare(KernelDensity(), {"bandwidth": [1.0, 2.0]}, X, None, scoring=None)
    compare(SVC(kernel="precomputed"), {"C": [0.01, 0.1]}, X @ X.T, y)
    compare(SVC(kernel=lambda a, b: a @ b.T), {"C": [0.01, 0.1]}, X, y)


@pytest.mark.parametrize(("gamma", "tables"), [(1e-3, 1), ("scale", 3)])
@pytest.mark.parametrize("multi_class", ["ovo", "crammer_singer"])
def test_wide_rows_share_kernel_values(gamma, tables, multi_class, monkeypatch):
    computed = spy(monkeypatch, path.KernelTable, "_compute")
    model = SVC(gamma=gamma, multi_class=multi_class, tol=1e-6)
    compare(model, {"C": 2.0 ** np.arange(-2, 8)}, WIDE, WIDE_Y)
    assert len(computed) == tables
    PathSearchCV(model.set_params(cache_size=0.1), {"C": np.arange(1, 11)}).fit(WIDE, WIDE_Y)
    assert len(computed) == tables


@pytest.mark.parametrize("estimator", [LinearSVC(), SVC()])
def test_fits_start_from_the_last_and_read_x_in_place(estimator, monkeypatch):
    calls = spy(monkeypatch, path, "fit_kernel" if isinstance(estimator, SVC) else "fit_linear")
    search = PathSearchCV(estimator, {"C": [2000, 1000]}, cv=2, n_jobs=1).fit(WIDE, WIDE_Y)
    assert [(call[1].C, call[3] is not None) for call in calls] == [(1000, False), (2000, True)] * 2
    assert all(np.shares_memory(call[0].x.values, WIDE) for call in calls)
    assert search.n_splits_ == 2


@pytest.mark.parametrize("estimator", [LinearSVC(), SVC(gamma=1e-3), LinearSVR()])
def test_results_do_not_depend_on_n_jobs(estimator):
    grid = {"C": 2.0 ** np.arange(-6, 2)}
    one, *more = (
        PathSearchCV(estimator, grid, scoring=outputs, n_jobs=n_jobs).fit(WIDE, WIDE_Y).cv_results_
        for n_jobs in (1, 2, 7)
    )
    for results in more:
        assert_array_equal(results["mean_test_score"], one["mean_test_score"])


def test_an_interrupt_stops_the_fits_on_other_threads():
    started = threading.Event()

    def endless(supervisor):
        started.set()
        with supervisor.watching("") as supervision:
            while True:
                supervision.on_progress(0)

    def interrupted(supervisor):
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        side_by_side([interrupted, endless], 2)


def test_regression_resumes_in_the_units_of_its_targets():
    rows = validation.weighted_rows(WIDE, None, 1)
    walk = path.LinearPath(validation.with_targets(rows, 1000 * WIDE[:, 0] + 5000))
    settings = LinearSettings(C=1, loss="squared_epsilon_insensitive", tol=1e-6)
    first, again = (walk.fit(settings, Supervisor(1)).convergence.outcomes for _ in range(2))
    assert again.iterations[0] == 0 < first.iterations[0]


def test_verbose(capsys):
    PathSearchCV(LinearSVC(), CS, cv=2, verbose=2).fit(X, y)
    assert capsys.readouterr().out.count("[CV ") == 6


def test_test_rows_leave_the_columns_of_a_precomputed_kernel_too():
    parts, values = np.split(np.random.default_rng(0).permutation(len(y)), [80, 100]), X @ X.T
    known, test = np.union1d(*parts[:2]), parts[2]
    given = PathSearchCV(SVC(kernel="precomputed"), CS, cv=parts).fit(values, y)
    computed = PathSearchCV(SVC(kernel="linear"), CS, cv=parts).fit(X, y)
    assert_allclose(*(own.cv_results_["mean_test_score"] for own in (given, computed)))
    assert_array_equal(given.predict(values[test][:, known]), computed.predict(X[test]))
