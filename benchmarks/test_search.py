"""Grid searches over five folds, refit included."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import softmargin
from softmargin.selection import PathSearchCV


def compare(race, X, y, grid, estimator, peer_name, peer):
    ours, search = race.run(lambda: PathSearchCV(estimator, grid).fit(X, y))
    theirs, _ = race.time(lambda: peer.fit(X, y))
    note = f"best score {search.best_score_:.4f} against {peer.best_score_:.4f}"
    race.report(ours, {peer_name: theirs}, note)


@pytest.mark.parametrize("name", ["20news:1"])
def test_linear_search(race, load, name):
    X, y, _, _ = load(name)
    grid = {"C": 2.0 ** np.arange(-3, 5)}
    peer = GridSearchCV(svm.LinearSVC(), grid, n_jobs=2)
    compare(race, X, y, grid, softmargin.LinearSVC(), "GridSearchCV(scikit-learn)", peer)


@pytest.mark.parametrize(("name", "gamma"), [("letter", 2), ("fashion_mnist", 1e-3)])
def test_rbf_search(race, load, name, gamma):
    """The peer fits our own SVC, so the ratio is what sharing gains."""
    X, y = (part[:4000] for part in load(name)[:2])
    grid = {"C": [0.5, 2, 8, 32, 128], "gamma": [gamma / 2, gamma * 2]}
    peer = GridSearchCV(softmargin.SVC(), grid, n_jobs=2)
    compare(race, X, y, grid, softmargin.SVC(), "GridSearchCV(softmargin)", peer)
