"""Time to a primal objective within 1e-3 of the optimum, at C = 1 without an intercept."""

from functools import partial

import numpy as np
import pytest
from linear_peers import peers
from sklearn import svm
from sklearn.multiclass import OneVsOneClassifier

from softmargin import LinearSVC

TOLERANCES = [3, 1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4]
CASES = {
    "squared_hinge": ["20news:1", "20news:2", "banking77:2", "wordnet:1", "imdb50k:2"],
    "hinge": ["20news:1", "imdb50k:2"],
    "ranking": ["20news:1", "banking77:2", "wordnet:1"],
}


def objectives(X, y, weights, loss):
    """One for each machine."""
    weights = weights.astype(np.float64)
    scores, penalties = X @ weights.T, (weights**2).sum(axis=1) / 2
    own = y[:, None] == (np.arange(len(weights)) if len(weights) > 1 else 1)
    if loss == "ranking":
        return np.array([penalties.sum() + ((scores + ~own).max(axis=1) - scores[own]).sum()])
    slacks = np.maximum(0, 1 - np.where(own, scores, -scores))
    return penalties + (slacks ** (2 if loss == "squared_hinge" else 1)).sum(axis=0)


@pytest.mark.parametrize(
    ("loss", "name"), [(loss, name) for loss, names in CASES.items() for name in names]
)
def test_fit(race, load, loss, name):
    X, y, X_test, y_test = load(name)
    settings = {"multi_class": "crammer_singer"} if loss == "ranking" else {"loss": loss}
    exact = LinearSVC(fit_intercept=False, tol=1e-5, **settings).fit(X, y)
    good_enough = 1.001 * objectives(X, y, exact.coef_, loss)

    ours, model = race.run(lambda: LinearSVC(fit_intercept=False, **settings).fit(X, y))
    assert (objectives(X, y, model.coef_, loss) <= good_enough).all()
    with_intercept, default = race.time(lambda: LinearSVC(**settings).fit(X, y))

    times = {}
    for peer, fit in peers(X, y, loss).items():
        for tol in TOLERANCES:
            if (objectives(X, y, fit(tol), loss) <= good_enough).all():
                times[peer], _ = race.time(partial(fit, tol))
                break
    accuracy = default.score(X_test, y_test)
    race.report(ours, times, f"with intercept {with_intercept:.3f} s, accuracy {accuracy:.1%}")


@pytest.mark.parametrize("name", ["20news:1"])
def test_pairwise(race, load, name):
    """Both sides at their defaults, since no peer has this method built in."""
    X, y, X_test, y_test = load(name)
    ours, model = race.run(lambda: LinearSVC(multi_class="ovo").fit(X, y))
    theirs, peer = race.time(lambda: OneVsOneClassifier(svm.LinearSVC(), n_jobs=-1).fit(X, y))
    accuracies = f"{model.score(X_test, y_test):.1%} against {peer.score(X_test, y_test):.1%}"
    race.report(ours, {"scikit-learn": theirs}, f"accuracy {accuracies}")
