"""Ctrl-C, time limits and progress."""

from functools import partial

import numpy as np
import pytest
from interrupts import interrupt_within, slow_fit
from jobs import texts
from problems import CLASSIFIERS, blobs, documents, each, each_classifier
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from softmargin import SVC, SVR, LinearSVC, TextClassifier
from softmargin.selection import PathSearchCV
from softmargin.text import HashingVectorizer, TfidfVectorizer

SLOW = {name: CLASSIFIERS[name] for name in ("hinge", "ranking", "linear_kernel")}
SLOW_TO_STOP = SLOW | {
    "squared_hinge": LinearSVC,
    "l1": partial(LinearSVC, penalty="l1"),
    "calibration": partial(LinearSVC, loss="hinge", probability=True),
    "smo": partial(SVC, kernel="poly", degree=1),
    "rbf_ranking": CLASSIFIERS["rbf_ranking"],
}


@each("make", SLOW_TO_STOP)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_stops_a_fit(make, n_jobs):
    model, X, y = slow_fit(make, n_jobs=n_jobs)
    interrupt_within("train", lambda: model.fit(X, y))
    assert not hasattr(model, "classes_")
    assert make().fit(*blobs()).converged_


def test_ctrl_c_stops_a_search():
    model, X, y = slow_fit(CLASSIFIERS["hinge"], n_jobs=3)
    search = PathSearchCV(model, {"C": [1e3, 1e4]}, cv=3)
    interrupt_within("train", lambda: search.fit(X, y))
    assert not hasattr(search, "best_params_")


def test_ctrl_c_stops_a_kernel_prediction():
    X, y = blobs(2000, 100)
    model, many = SVR().fit(X, y), sparse.csr_array((5_000_000, 100))
    before = model.predict(X[:9])
    interrupt_within("scores", lambda: model.predict(many))
    assert (model.predict(X[:9]) == before).all()


def test_ctrl_c_stops_a_linear_prediction():
    model = LinearSVC(C=1e-3).fit(*blobs(512, 50, 256))
    # Each row holds every column many times over.
    columns = np.tile(np.arange(50, dtype=np.int32), 600_000)
    offsets = np.arange(0, columns.size + 1, 5000, dtype=np.int32)
    many = sparse.csr_array((np.ones(columns.size, np.float32), columns, offsets))
    interrupt_within("scores", lambda: model.decision_function(many))


@pytest.mark.parametrize("make", [TfidfVectorizer, HashingVectorizer])
@pytest.mark.parametrize("rows", [1, 10_000])
def test_ctrl_c_stops_a_vectorizer(make, rows):
    vectorizer = make(analyzer="char", ngram_range=(1, 9))
    corpus = ["Café crème, " * (1_000_000 // rows)] * rows
    interrupt_within("count", lambda: vectorizer.fit_transform(corpus))
    assert vectorizer.fit_transform(["ab"]).nnz == 3


def test_ctrl_c_stops_a_text_prediction():
    rows, y = texts(60)
    model = TextClassifier(C=1).fit(rows, y)
    before = model.decision_function(rows)
    interrupt_within("scores", lambda: model.predict([" ".join(rows)] * 20_000))
    assert (model.decision_function(rows) == before).all()


@each("make", SLOW)
def test_max_time_returns_the_model_so_far(make):
    model, X, y = slow_fit(make, max_time=0.3)
    with pytest.warns(ConvergenceWarning, match=r"is [\d.e+-]+, above tol.*max_time ran out"):
        model.fit(X, y)
    assert not model.converged_
    assert np.isfinite(model.decision_function(X)).all()


@each_classifier
def test_no_machine_is_left_untrained_when_time_is_short(make):
    X, y = documents(2000, classes=40)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9, tol=1e-10).fit(X, y)
    assert np.isfinite(model.margin_).all()
    assert model.score(X, y) > 0.5


@pytest.mark.parametrize("make", [LinearSVC, SVC])
def test_progress_bar_is_shown_only_on_request(make, capfd):
    make().fit(*blobs())
    assert capfd.readouterr() == ("", "")
    make(verbose=True).fit(*blobs())
    out, err = capfd.readouterr()
    assert not out
    assert "100%" in err


def test_progress_is_reported_during_a_fit(monkeypatch):
    from rich.progress import Progress

    shares = []
    monkeypatch.setattr(Progress, "update", lambda *_, completed, **__: shares.append(completed))
    model, X, y = slow_fit(CLASSIFIERS["hinge"], max_time=0.5, verbose=True, multi_class="ovo")
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)
