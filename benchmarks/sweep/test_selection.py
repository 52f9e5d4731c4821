"""Splits, reports and searches."""

from functools import partial

import numpy as np
import pytest
import sklearnex.svm
from linear_peers import THREADS
from sklearn import metrics, svm
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, train_test_split

import softmargin
from softmargin.selection import PathSearchCV, evaluate, split

each_size = pytest.mark.parametrize("rows", [100, 1_000_000])


def split_twice(y):
    _, rest = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y)
    return train_test_split(rest, test_size=0.5, stratify=y[rest])


def split_groups(y, groups):
    """Ten folds make the three parts."""
    return list(StratifiedGroupKFold(10, shuffle=True).split(y, y, groups))


@each_size
def test_split(sweep, rows):
    random = np.random.default_rng(0)
    y = random.permutation(rows) % 5
    names = np.array([f"class {number}" for number in range(5)], object)[y[:100_000]]

    def race(case, ours, theirs):
        sweep.race("selection", "split", case, ours, {"scikit-learn": theirs})

    race(f"{rows:,} rows", lambda: split(y), lambda: split_twice(y))
    race(f"{len(names):,} rows, strings", lambda: split(names), lambda: split_twice(names))
    few = y[:5000], random.integers(len(y[:5000]) // 4, size=len(y[:5000]))
    race(
        f"{len(few[0]):,} rows in groups",
        lambda: split(few[0], groups=few[1]),
        lambda: split_groups(*few),
    )


@each_size
@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_evaluate(sweep, name, rows):
    X = np.random.default_rng(0).random((rows, 5))
    y = X.argmax(axis=1) if name == "LinearSVC" else np.sin(X).sum(axis=1)
    ours, theirs = (getattr(module, name)().fit(X[:50], y[:50]) for module in (softmargin, svm))
    figures = {
        "LinearSVC": [metrics.classification_report, metrics.confusion_matrix],
        "LinearSVR": [metrics.mean_squared_error, metrics.mean_absolute_error, metrics.r2_score],
    }[name]

    def report():
        predicted = theirs.predict(X)
        return [figure(y, predicted) for figure in figures]

    case, note = f"{rows:,} rows, {name}", "the peer gives no interval or baseline"
    sweep.race(
        "selection", "evaluate", case, lambda: evaluate(ours, X, y), {"scikit-learn": report}, note
    )


def race_searches(sweep, case, X, y, grid, estimator, rivals):
    peers = {}
    for name, (rival, jobs) in rivals.items():
        GridSearchCV(rival, {}, cv=2, n_jobs=jobs).fit(
            X[:100], y[:100]
        )  # This starts its processes.
        peers[f"GridSearchCV({name})"] = partial(GridSearchCV(rival, grid, n_jobs=jobs).fit, X, y)
    search = PathSearchCV(estimator, grid)
    _, theirs = sweep.race("PathSearchCV", "fit", case, lambda: search.fit(X, y), peers)
    assert search.best_score_ > max(peer.best_score_ for peer in theirs.values()) - 0.02


def test_small_search(sweep):
    X = np.random.default_rng(0).normal(size=(100, 10))
    y, grid = X[:, 0] > 0, {"C": [0.1, 1, 10, 100]}
    for name in ("LinearSVC", "SVC"):
        ours, rivals = getattr(softmargin, name)(), {"scikit-learn": (getattr(svm, name)(), 1)}
        race_searches(sweep, f"{name}, 100 rows, 4 values of C", X, y, grid, ours, rivals)


def test_linear_search(sweep, load):
    X, y = (part[:2000] for part in load("20news:1")[:2])
    case, grid = "LinearSVC, 2,000 rows of 20news:1, 4 values of C", {"C": [0.25, 1, 4, 16]}
    rivals = {"scikit-learn": (svm.LinearSVC(), THREADS)}
    race_searches(sweep, case, X, y, grid, softmargin.LinearSVC(), rivals)


def test_rbf_search(sweep, load):
    X, y = (part[:3000] for part in load("a9a")[:2])
    case, grid = "SVC, 3,000 rows of a9a, 3 × 2 values", {"C": [0.5, 2, 8], "gamma": [0.02, 0.1]}
    rivals = {"intelex": (sklearnex.svm.SVC(), THREADS)}
    race_searches(sweep, case, X, y, grid, softmargin.SVC(), rivals)
