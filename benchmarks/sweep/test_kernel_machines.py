"""Kernel machines at tol = 1e-3. Peers get a 4 GB cache, and intelex either float width."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
import sklearn.svm
import sklearnex.svm
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss, r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier

import softmargin

PEERS = {
    "LIBSVM": (sklearn.svm, np.float64),
    "intelex float32": (sklearnex.svm, np.float32),
    "intelex float64": (sklearnex.svm, np.float64),
}
LIBSVM, INTELEX = ["LIBSVM"], ["intelex float32", "intelex float64"]
ONE_ROW = "predict one row"


@dataclass
class Case:
    estimator: str
    source: str
    rows: int
    settings: dict = field(default_factory=dict)
    calls: tuple = ("fit",)
    peers: tuple = tuple(PEERS)  # Left out is one that is far slower, or lacks the feature.
    form: str = ""  # "float32", "CSR" or "weights"
    test_rows: int = 4000

    def __str__(self):
        settings = [f"{key}={getattr(v, '__name__', v)}" for key, v in self.settings.items()]
        return ", ".join(filter(None, [self.source, f"{self.rows} rows", self.form, *settings]))


def laplacian(A, B):
    return np.exp(-0.5 * cdist(A, B, "cityblock"))


BOTH, ALL = ("fit", "predict"), ("fit", "predict", ONE_ROW)
SCORES, ODDS = ("fit", "decision_function"), ("fit", "predict_proba")
HOUSING, LINEAR = "california_housing", {"kernel": "linear"}
CASES = [
    Case("SVC", "a9a", 100, {}, ALL, test_rows=100),
    Case("SVC", "letter", 1000, {}, ("fit", ONE_ROW)),
    Case("SVC", "ijcnn1", 1000),
    Case("SVC", "ijcnn1", 10000, {"C": 0.01}),
    Case("SVC", "ijcnn1", 10000, {"C": 1000}),
    Case("SVC", "ijcnn1", 10000, {"kernel": "poly"}, BOTH),
    Case("SVC", "ijcnn1", 10000, {"kernel": "sigmoid", "gamma": 0.05}, BOTH),
    Case("SVC", "ijcnn1", 10000, {}, form="weights"),
    Case("SVC", "ijcnn1", 5000, {"probability": True}, ODDS),
    Case("SVC", "ijcnn1", 5000, {"kernel": "precomputed"}, BOTH, LIBSVM),
    Case("SVC", "ijcnn1", 3000, {"kernel": laplacian}, ALL, LIBSVM),
    Case("SVC", "ijcnn1", 1000, LINEAR | {"C": 1000}),
    Case("SVC", "a9a", 8000, {}, SCORES, INTELEX, "float32"),
    Case("SVC", "a9a", 5000, {}, BOTH, form="CSR"),
    Case("SVC", "a9a", 5000, LINEAR | {"C": 0.01}, BOTH, INTELEX),
    Case("SVC", "fashion_mnist", 4000, {"C": 10}, ALL, INTELEX, test_rows=2000),
    Case("SVC", "20news:counts", 1500, {"C": 100}, ALL, INTELEX, test_rows=500),
    Case("SVC", "banking77:1", 4000, {"C": 10}, ALL, LIBSVM, test_rows=1000),
    Case("SVC", "shuttle", 20000, {"C": 100, "class_weight": "balanced"}),
    Case("SVC", "letter", 3000, {"C": 10, "multi_class": "ovr"}, BOTH),
    Case("SVC", "letter", 3000, {"C": 10, "multi_class": "crammer_singer"}),
    Case("SVC", "two_clouds", 20000, {}, BOTH, test_rows=10**6),
    Case("SVC", "two_clouds", 10**6, {}, peers=LIBSVM),
    Case("NuSVC", "a9a", 5000, {"nu": 0.4}, SCORES, INTELEX),
    Case("NuSVC", "a9a", 3000, LINEAR | {"nu": 0.4}),
    Case("NuSVC", "imdb50k:1", 1500, {}, peers=INTELEX),
    Case("SVR", HOUSING, 100),
    Case("SVR", HOUSING, 5000, {"C": 0.01}, ALL),
    Case("SVR", HOUSING, 1500, {"C": 1000}, peers=INTELEX[:1]),
    Case("SVR", HOUSING, 3000, LINEAR),
    Case("NuSVR", HOUSING, 4000, {}, BOTH, form="weights"),
    Case("NuSVR", HOUSING, 3000, LINEAR),
    Case("NuSVR", HOUSING, 500, LINEAR | {"C": 100}),
    Case("OneClassSVM", "ijcnn1", 100, {}, peers=LIBSVM),
    Case("OneClassSVM", "ijcnn1", 8000, {"nu": 0.1}, SCORES, LIBSVM),
    Case("OneClassSVM", "20news:1", 1500, LINEAR, peers=LIBSVM),
]


def two_clouds():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2 * 10**6)
    X = rng.normal(size=(len(y), 4)) + 4 * y[:, None]
    return X[::2], y[::2], X[1::2], y[1::2]


def whole_set(source, load):
    if source == "two_clouds":
        return two_clouds()
    if not source.endswith(":counts"):
        return load(source)
    texts, y, test_texts, y_test = load(source.replace(":counts", ":text"))
    counter = CountVectorizer(dtype=np.float64)
    return (
        counter.fit_transform(texts[::4]),
        y[::4],
        counter.transform(test_texts[::8]),
        y_test[::8],
    )


def data_of(case, load):
    """X, y, weights, X_test and y_test."""
    X, y, X_test, y_test = whole_set(case.source, load)
    rng = np.random.default_rng(0)
    rows, test_rows = rng.permutation(len(y))[: case.rows], rng.permutation(len(y_test))
    X, y = X[rows], y[rows]
    X_test, y_test = X_test[test_rows[: case.test_rows]], y_test[test_rows[: case.test_rows]]
    if case.settings.get("kernel") == "precomputed":
        X, X_test = rbf_kernel(X, gamma=1), rbf_kernel(X_test, X, gamma=1)
    store = {"float32": np.float32, "CSR": sparse.csr_matrix}.get(case.form, lambda X: X)
    weights = rng.uniform(0.2, 5, len(y)) if case.form == "weights" else None
    return store(X), y, weights, store(X_test), y_test


def peer_of(case, module):
    """No peer has a kernel ranking machine, so that races one-against-all too."""
    settings = dict(case.settings)
    is_pairwise = settings.pop("multi_class", "ovo") == "ovo"
    peer = getattr(module, case.estimator)(cache_size=4000, **settings)
    return peer if is_pairwise else OneVsRestClassifier(peer)


def call_of(call, model, X, y, weights, X_test):
    if call == "fit":
        return partial(model.fit, X, y, **({} if weights is None else {"sample_weight": weights}))
    if call == ONE_ROW:
        return partial(model.predict, X_test[:1])
    return partial(getattr(model, call), X_test)


def quality(model, X, y):
    """Accuracy, R², or the share of rows inside the region."""
    if is_regressor(model):
        return r2_score(y, model.predict(X))
    return np.mean(model.predict(X) == (y if is_classifier(model) else 1))


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.estimator} {case}")
def test_kernel_machine(sweep, load, case):
    X, y, weights, X_test, y_test = data_of(case, load)
    ours = getattr(softmargin, case.estimator)(**case.settings)
    peers = {name: peer_of(case, PEERS[name][0]) for name in case.peers}
    inputs = {
        name: (X.astype(PEERS[name][1]), y, weights, X_test.astype(PEERS[name][1]))
        for name in peers
    }
    is_ranking = case.settings.get("multi_class") == "crammer_singer"
    for call in case.calls:
        note = "the peer trains one-against-all" if is_ranking else ""
        if callable(case.settings.get("kernel")):
            note = "both wait for the same calls of the kernel"
        if call == "predict_proba":
            models = [ours, *peers.values()]
            loss, *others = (log_loss(y_test, model.predict_proba(X_test)) for model in models)
            note = f"log loss {loss:.3f}, the best peer's {min(others):.3f}"
        sweep.race(
            case.estimator,
            call,
            str(case),
            call_of(call, ours, X, y, weights, X_test),
            {name: call_of(call, peer, *inputs[name]) for name, peer in peers.items()},
            note,
        )

    X_test, y_test = X_test[:1000], y_test[:1000]
    assert ours.converged_
    for name, peer in peers.items():
        theirs = X_test.astype(PEERS[name][1])
        assert quality(ours, X_test, y_test) >= quality(peer, theirs, y_test) - 0.005
