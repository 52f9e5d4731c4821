"""Linear fits without an intercept. A peer must come within 1e-3 of our objective."""

import numpy as np
import pytest
from linear_data import DATA
from linear_peers import Problem
from sklearn import svm
from sklearn.multiclass import OneVsOneClassifier
from timing import best_time

from softmargin import LinearSVC

SQUARED, HINGE, RANKING = "squared_hinge", "hinge", "ranking"
TUBE, SQUARED_TUBE = "epsilon_insensitive", "squared_epsilon_insensitive"
CASES = [
    *(("20news:1", SQUARED, twist) for twist in ["C=0.01", "C=1000", "float32", "weights"]),
    *(("20news:1", HINGE, twist) for twist in ["C=0.01", "C=1000"]),
    *(("20news:1", RANKING, twist) for twist in ["C=0.01", "C=30"]),
    ("20news:1", "l1", ""),
    *(("imdb50k:1", SQUARED, twist) for twist in ["C=0.01", "C=1000", "float32", "weights"]),
    *(("imdb50k:1", HINGE, twist) for twist in ["C=0.01", "C=1000"]),
    ("imdb50k:1", "l1", ""),
    ("20news:1, 1,000 rows", SQUARED, ""),
    ("20news counts", SQUARED, ""),
    ("20news counts", HINGE, ""),
    ("imdb50k counts", SQUARED, ""),
    ("wordnet:1, one class in 2,000", SQUARED, ""),
    ("wordnet:1, one class in 2,000", HINGE, ""),
    ("a million short texts", SQUARED, ""),
    ("short texts, regression", TUBE, ""),
    ("short texts, regression", SQUARED_TUBE, ""),
    *((name, loss, "") for name in ["a9a", "a9a as CSR"] for loss in [SQUARED, HINGE]),
    *((name, loss, "") for name in ["letter", "shuttle"] for loss in [SQUARED, HINGE, RANKING]),
    ("california_housing", TUBE, ""),
    ("california_housing", SQUARED_TUBE, ""),
    ("fashion_mnist in [0, 1]", SQUARED, "C=0.01"),
    *(("fashion_mnist in [0, 1], 10,000 rows", loss, "") for loss in [SQUARED, HINGE, RANKING]),
    ("fashion_mnist in [0, 255], 10,000 rows", SQUARED, ""),
    ("scaled table, 1,000 rows", SQUARED, ""),
    ("scaled table, a million rows", SQUARED, "float32"),
    ("unscaled table, a million rows", SQUARED, ""),
    ("unscaled table, a million rows", HINGE, ""),
    ("unscaled table, 5 classes", SQUARED, "weights"),
    ("unscaled table, 5 classes", RANKING, ""),
    ("unscaled table, regression", TUBE, ""),
    ("unscaled table, regression", SQUARED_TUBE, ""),
    *(("embeddings, 2 classes", SQUARED, twist) for twist in ["", "float32", "C=100"]),
    ("embeddings, 2 classes", HINGE, ""),
    ("embeddings, 20 classes", SQUARED, "float32"),
    ("embeddings, 20 classes", RANKING, ""),
    ("embeddings, regression", TUBE, ""),
    ("images, 2 classes", SQUARED, ""),
    ("images, 10 classes", SQUARED, "float32"),
]


@pytest.mark.parametrize(("name", "loss", "twist"), CASES)
def test_fit(sweep, load, name, loss, twist):
    X, y = DATA[name](load)
    problem = Problem(X.astype("float32") if twist == "float32" else X, y, loss)
    if not problem.is_regression:
        problem.y = np.unique(y, return_inverse=True)[1]
    if twist == "weights":
        problem.weights = np.random.default_rng(0).uniform(0.2, 5, len(y))
    if twist.startswith("C="):
        problem.C = float(twist[2:])

    seconds, model = sweep.time(lambda: problem.fit(fit_intercept=False))
    default_seconds, default = best_time(problem.fit, patience=0.3)
    assert model.converged_
    assert default.converged_
    notes = [f"{default_seconds:.2g} s with the intercept"]

    patience = 3 * seconds if seconds > 0.15 else 0.45
    conversion, _ = best_time(lambda: problem.for_liblinear, patience=1e-9)
    bare = problem.time_peers(1.001 * problem.objectives(model.coef_), patience, conversion)
    peers = {peer: time + conversion * ("LIBLINEAR" in peer) for peer, time in bare.items()}
    if min(bare.values(), default=np.inf) < min(peers.values(), default=0):
        notes.append(f"LIBLINEAR {min(bare.values()):.2g} s if its input is ready converted")
    peers["none finished in"] = patience
    case = ", ".join(filter(None, [name, loss.replace("_", " "), twist]))
    sweep.add(type(model).__name__, "fit", case, seconds, peers, "; ".join(notes))


@pytest.mark.parametrize("name", ["banking77:2", "letter"])
def test_pairwise(sweep, load, name):
    """Both sides at their defaults, since no peer has this method built in."""
    X, y, X_test, y_test = load(name)
    ours, theirs = sweep.race(
        "LinearSVC",
        "fit",
        f"{name}, pairwise on {len(set(y))} classes",
        lambda: LinearSVC(multi_class="ovo").fit(X, y),
        {"scikit-learn": lambda: OneVsOneClassifier(svm.LinearSVC()).fit(X, y)},
    )
    assert ours.score(X_test, y_test) >= theirs["scikit-learn"].score(X_test, y_test) - 0.01
