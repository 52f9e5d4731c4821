"""How much sooner a call ends on more threads, up to this computer's cores."""

from functools import partial

import numpy as np
import pytest
from projection import projected_speed_up
from timing import RESULTS

from softmargin import SVC, LinearSVC, TextClassifier
from softmargin.selection import PathSearchCV
from softmargin.system.resources import thread_count
from softmargin.text import TfidfVectorizer

THREADS = [count for count in (1, 2, 4, 8, 16, 32, 64) if count <= thread_count(None)]
TITLES = "reddit_titles_1000"


def fit(model, X, y):
    return lambda threads: model.set_params(n_jobs=threads).fit(X, y)


def predict(model, X, y, X_test):
    model.fit(X, y)
    return lambda threads: model.set_params(n_jobs=threads).predict(X_test)


def titles(load, rows, classes):
    """The classes are merged into so many."""
    X, y, _, _ = load(f"{TITLES}:1")
    return X[:rows], y[:rows] % classes


def texts(load, rows):
    all_texts, y, _, _ = load(f"{TITLES}:text")
    return all_texts[:rows], y[:rows]


def texts_of_few_classes(load, classes):
    all_texts, y = texts(load, None)
    rows = np.flatnonzero(np.isin(y, np.unique(y)[:classes]))
    return [all_texts[row] for row in rows], y[rows]


def clothes(load, classes, rows=None):
    X, y, _, _ = load("fashion_mnist")
    chosen = np.flatnonzero(np.isin(y, classes))[:rows]
    return SVC(C=10, gamma=1 / 784), X[chosen], y[chosen]


CALLS = {
    "RBF, 2 classes": lambda load: fit(*clothes(load, [0, 6])),
    "RBF, 3 classes": lambda load: fit(*clothes(load, [0, 2, 6])),
    "RBF, 10 classes": lambda load: fit(*clothes(load, range(10), 30_000)),
    "RBF, narrow rows": lambda load: fit(
        SVC(C=32, gamma=32), *(part[:50_000] for part in load("covtype")[:2])
    ),
    "RBF predict": lambda load: predict(
        *clothes(load, range(10), 30_000), load("fashion_mnist")[2]
    ),
    "linear, 2 classes": lambda load: fit(LinearSVC(), *titles(load, 500_000, 2)),
    "linear, 20 classes": lambda load: fit(LinearSVC(), *titles(load, 500_000, 20)),
    "ranking, 20 classes": lambda load: fit(
        LinearSVC(multi_class="crammer_singer"), *titles(load, 500_000, 20)
    ),
    "linear, 1,000 classes": lambda load: fit(LinearSVC(), *titles(load, 100_000, 1000)),
    "linear predict": lambda load: predict(
        LinearSVC(), *titles(load, 100_000, 1000), titles(load, 200_000, 1000)[0]
    ),
    "vectorizer": lambda load: fit(TfidfVectorizer(ngram_range=(1, 2)), *texts(load, 500_000)),
    "TextClassifier": lambda load: fit(TextClassifier(), *texts_of_few_classes(load, 63)),
    "PathSearchCV": lambda load: fit(
        PathSearchCV(LinearSVC(), {"C": [0.125, 0.25, 0.5, 1]}), *titles(load, 100_000, 20)
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_cores(race, load, name):
    call = CALLS[name](load)
    seconds = {count: race.time(partial(call, count), patience=2)[0] for count in THREADS}
    gains = ", ".join(f"{seconds[1] / seconds[count]:.1f} on {count}" for count in THREADS[1:])
    race.report(seconds[THREADS[-1]], {"one thread": seconds[1]}, gains)


@pytest.mark.parametrize("name", CALLS)
def test_projection(load, name):
    speed_up = projected_speed_up(CALLS[name](load), 16)
    RESULTS.append([f"projection {name}", f"{speed_up:.1f} on 16 cores"])
