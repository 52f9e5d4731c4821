"""What each part of a linear fit's plan is worth: the chosen plan against one without it."""

import numpy as np
import pytest

from softmargin import LinearSVC, LinearSVR
from softmargin.training.plan import forcing

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CRAMMER_SINGER = {"multi_class": "crammer_singer"}
WITHOUT = {
    "float32": {"single_precision": False},
    "copy": {"layout": "in_place"},
    "lanes": {"lanes": 1},
    "parts": {"parts": 1},
    "momentum": {"momentum": False},
    "Newton": {"solver": "descent"},
    "descent": {"solver": "newton"},
    "sampling": {"sampling": False},
    "short lists": {"solver": "cheaper"},
    "row space": {"layout": "dense"},
}
# The part, the data, how many of its rows, and the model.
CASES = [
    ("float32", "20news:1", None, LinearSVC()),
    ("float32", "imdb50k:2", None, LinearSVC()),
    ("copy", "20news:2", None, LinearSVC()),
    ("copy", "imdb50k:2", None, LinearSVC()),
    ("lanes", "20news:1", None, LinearSVC()),
    ("lanes", "banking77:2", None, LinearSVC()),
    ("parts", "imdb50k:1", None, LinearSVC()),
    ("parts", "imdb50k:2", None, LinearSVC()),
    ("momentum", "wordnet:1", None, LinearSVC(C=10)),
    ("momentum", "imdb50k:1", None, LinearSVC(C=10, loss="hinge")),
    ("momentum", "banking77:2", None, LinearSVC(C=10, **CRAMMER_SINGER)),
    ("Newton", "a9a", None, LinearSVC()),
    ("Newton", "shuttle:raw", None, LinearSVC()),
    ("descent", "20news:1", None, LinearSVC()),
    ("descent", "imdb50k:1", None, LinearSVC()),
    ("sampling", "covtype", None, LinearSVC()),
    ("sampling", "ijcnn1", None, LinearSVC(loss="hinge")),
    ("sampling", "california_housing", None, LinearSVR()),
    ("short lists", "reddit_titles_1000:1", 200_000, LinearSVC(**CRAMMER_SINGER)),
    ("row space", "fashion_mnist", 190, LinearSVC()),
]


@pytest.mark.parametrize(
    ("part", "name", "rows", "model"), CASES, ids=[f"{case[0]}-{case[1]}" for case in CASES]
)
def test_plan(race, load, part, name, rows, model):
    X, y, _, _ = load(name)
    if rows:
        chosen = np.random.default_rng(0).permutation(len(y))[:rows]
        X, y = X[chosen], y[chosen]
    ours, _ = race.time(lambda: model.fit(X, y))
    with forcing(**WITHOUT[part]):
        without, _ = race.time(lambda: model.fit(X, y))
    race.report(ours, {"without": without}, "" if model.converged_ else "which did not converge")
