"""Time to a primal objective within 1e-3 of the optimum, at C = 1 without an intercept."""

import pytest
from linear_peers import Problem
from sklearn import svm
from sklearn.multiclass import OneVsOneClassifier

from softmargin import LinearSVC

CASES = {
    "squared_hinge": ["20news:1", "20news:2", "banking77:2", "wordnet:1", "imdb50k:1", "imdb50k:2"],
    "hinge": ["20news:1", "imdb50k:1", "imdb50k:2"],
    "ranking": ["20news:1", "banking77:2", "wordnet:1"],
}


@pytest.mark.parametrize(
    ("loss", "name"), [(loss, name) for loss, names in CASES.items() for name in names]
)
def test_fit(race, load, loss, name):
    X, y, X_test, y_test = load(name)
    problem = Problem(X, y, loss)
    good_enough = 1.001 * problem.objectives(problem.fit(fit_intercept=False, tol=1e-5).coef_)

    ours, model = race.run(lambda: problem.fit(fit_intercept=False))
    assert (problem.objectives(model.coef_) <= good_enough).all()
    with_intercept, default = race.time(problem.fit)

    accuracy = default.score(X_test, y_test)
    note = f"with intercept {with_intercept:.3f} s, accuracy {accuracy:.1%}"
    race.report(ours, problem.time_peers(good_enough, patience=30 * ours), note)


@pytest.mark.parametrize("name", ["20news:1"])
def test_pairwise(race, load, name):
    """Both sides at their defaults, since no peer has this method built in."""
    X, y, X_test, y_test = load(name)
    ours, model = race.run(lambda: LinearSVC(multi_class="ovo").fit(X, y))
    theirs, peer = race.time(lambda: OneVsOneClassifier(svm.LinearSVC(), n_jobs=-1).fit(X, y))
    accuracies = f"{model.score(X_test, y_test):.1%} against {peer.score(X_test, y_test):.1%}"
    race.report(ours, {"scikit-learn": theirs}, f"accuracy {accuracies}")
