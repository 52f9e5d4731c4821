"""A thousand classes. Each of our runs has a process of its own, whose whole peak is reported."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from recipes import FastText

from softmargin import LinearSVC, TextClassifier
from softmargin.text import TfidfVectorizer

CORPUS = "reddit_titles_1000"
EVERY = 50  # th class is given to LIBLINEAR


def gigabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1e6


def measured(call):
    """Seconds, the process's peak, how far the peak rose, and the result."""
    Path("/proc/self/clear_refs").write_text("5")
    before, started = gigabytes("VmRSS"), time.perf_counter()
    result = call()
    return time.perf_counter() - started, gigabytes("VmHWM"), gigabytes("VmHWM") - before, result


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fit_linear(X, y, settings):
    seconds, peak, _, model = measured(lambda: LinearSVC(**settings).fit(X, y))
    assert model.converged_
    return seconds, peak, model.coef_[::EVERY].toarray()


def fit_text(texts, y, test, path):
    seconds, peak, _, model = measured(lambda: TextClassifier().fit(texts, y))
    model.save(path)
    return seconds, peak, model.predict(test)


def stages(texts, y):
    vectorizing = measured(lambda: TfidfVectorizer(sublinear_tf=True).fit_transform(texts))
    X = vectorizing[-1]
    fitting = measured(lambda: LinearSVC().fit(X, y))
    predicting = measured(lambda: fitting[-1].predict(X))
    return [(seconds, rise) for seconds, _, rise, _ in (vectorizing, fitting, predicting)]


@pytest.mark.parametrize("name", [f"{CORPUS}:1"])
def test_thousand_classes(race, load, name):
    from linear_peers import LIBLINEAR_SOLVERS, TOLERANCES, Problem

    X, y, _, _ = load(name)
    ours, peak, weights = apart(fit_linear, X, y, {"fit_intercept": False})
    problem = Problem(X, np.where(y % EVERY == 0, y // EVERY, -1), "squared_hinge")
    good_enough, times = 1.001 * problem.objectives(weights), {}
    for solver, number in LIBLINEAR_SOLVERS["squared_hinge"].items():
        train = partial(problem.liblinear, problem.for_liblinear, f"-s {number}", 1)
        for tol in TOLERANCES:
            seconds, *_, found = measured(partial(train, tol))
            if (problem.objectives(found) <= good_enough).all():
                times[f"LIBLINEAR {solver}"] = EVERY * seconds
                break
    race.report(ours, times, f"peak {peak:.2f} GB")

    default, peak, _ = apart(fit_linear, X, y, {})
    race.report(default, times, f"peak {peak:.2f} GB", " with intercept")
    ranking, peak, _ = apart(fit_linear, X, y, {"multi_class": "crammer_singer"})
    race.report(ranking, {"one-against-all": default}, f"peak {peak:.2f} GB", " ranking")


@pytest.mark.parametrize("corpus", [CORPUS])
def test_thousand_classes_from_text(race, load, corpus, tmp_path):
    texts, y, test, y_test = load(f"{corpus}:text")
    ours, peak, guesses = apart(fit_text, texts, y, test, tmp_path / "model")

    peer = FastText(tmp_path / "train.txt", texts, y, lr=0.5)
    theirs, *_ = measured(lambda: peer.fit(texts, y))
    peer_guesses = peer.predict(test)
    note = (
        f"{(guesses == y_test).mean():.1%}, peer {(peer_guesses == y_test).mean():.1%}; "
        f"peak {peak:.2f} GB; file {(tmp_path / 'model').stat().st_size / 1e6:.0f} MB"
    )
    race.report(ours, {"fastText": theirs}, note)


@pytest.mark.parametrize("corpus", [CORPUS])
def test_growth(race, load, corpus):
    """A tenth of the classes keeps every row, and merges the classes in tens."""
    texts, labels, _, _ = load(f"{corpus}:text")
    y = np.unique(labels, return_inverse=True)[1]
    whole = apart(stages, texts, y)
    for part, data in {"rows": (texts[::10], y[::10]), "classes": (texts, y // 10)}.items():
        pairs = zip(("vectorize", "fit", "predict"), apart(stages, *data), whole, strict=True)
        for stage, (seconds, rise), (all_seconds, all_rise) in pairs:
            note = f"{rise:.3f} GB, all {all_rise:.3f} GB"
            race.report(seconds, {"all": all_seconds}, note, f" {stage}, a tenth of the {part}")
