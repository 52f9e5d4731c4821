"""How much slower a job gets on two cores when other processes want them too."""

import os
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import pytest

from softmargin import SVC, LinearSVC
from softmargin.text import TfidfVectorizer

MAX_SLOWDOWN = 3
SECONDS = 0.5  # for each measurement
# The estimator, its method, the data set, and how many of its rows.
CASES = {
    "binary": (LinearSVC(), "fit", "imdb50k:1", None),
    "one-against-all": (LinearSVC(), "fit", "20news:1", None),
    "ranking": (LinearSVC(multi_class="crammer_singer"), "fit", "20news:1", None),
    "newton": (LinearSVC(), "fit", "ijcnn1", None),
    "small fit": (LinearSVC(), "fit", "shuttle", 100),
    "linear predict": (LinearSVC(), "predict", "20news:1", None),
    "rbf fit": (SVC(gamma=0.05), "fit", "a9a", 12_000),
    "rbf predict": (SVC(gamma=0.05), "predict", "a9a", 6000),
    "vectorizer": (TfidfVectorizer(), "fit_transform", "20news:text", None),
}


@pytest.fixture
def two_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield
    os.sched_setaffinity(0, allowed)


@contextmanager
def busy_loops(count):
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def mean_time(call):
    """The best time would be that of a lucky run."""
    started, runs = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < SECONDS or runs < 3:
        call()
        runs += 1
    return spent / runs


@pytest.mark.usefixtures("two_cores")
@pytest.mark.parametrize("case", CASES)
def test_busy_cores_slow_a_job_by_little(case, load, capsys):
    model, method, name, rows = CASES[case]
    X, y = (part[:rows] for part in load(name)[:2])
    model.fit(X, y)
    call = partial(getattr(model, method), *((X,) if method == "predict" else (X, y)))
    alone, slowdowns = mean_time(call), []
    for count in (1, 2):
        with busy_loops(count):
            slowdowns.append(mean_time(call) / alone)
    with capsys.disabled():
        print(
            f"\n{case}: {alone:.3g} s alone,",
            "{:.1f}× and {:.1f}× beside one and two".format(*slowdowns),
            end=" ",
        )
    assert max(slowdowns) <= MAX_SLOWDOWN
