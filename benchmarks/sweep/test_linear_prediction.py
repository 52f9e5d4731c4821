"""Linear prediction. scikit-learn gets our weights, in the layout that its own fit gives them."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pytest
from linear_peers import THREADS, snapml
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV

from softmargin import LinearSVC, LinearSVR

SHAPES = {"tall": (1_000_000, 20), "embeddings": (30_000, 768), "images": (200, 200_000)}


@lru_cache(maxsize=1)
def table(shape):
    return np.random.default_rng(0).random(SHAPES[shape]) - 0.5


def twin_of(model):
    twin = getattr(svm, type(model).__name__)()
    twin.coef_, twin.intercept_ = np.asfortranarray(model.coef_), model.intercept_
    for name in ("classes_", "n_features_in_", "feature_names_in_"):
        if hasattr(model, name):
            setattr(twin, name, getattr(model, name))
    return twin


def race(sweep, call, case, model, arguments, peers=None, note=""):
    """The default peer must give the same answers."""
    subject, own = type(model).__name__, getattr(model, call)
    rivals = peers or {"scikit-learn": twin_of(model)}
    is_binary = len(getattr(model, "classes_", ())) == 2
    is_plain = not peers and call != "score" and not hasattr(model, "feature_names_in_")
    if snapml and is_binary and is_plain:
        rival = snapml.SupportVectorMachine(n_jobs=THREADS, fit_intercept=True, max_iter=5)
        rivals["Snap ML"] = rival.fit(arguments[0][[0, -1]], np.arange(2))
    calls = {name: lambda r=r: getattr(r, call)(*arguments) for name, r in rivals.items()}
    ours, theirs = sweep.race(subject, call, case, lambda: own(*arguments), calls, note)
    if not peers and np.asarray(ours).dtype.kind == "f":
        is_single = getattr(arguments[0], "dtype", None) == np.float32
        assert_allclose(ours, theirs["scikit-learn"], atol=1e-4 if is_single else 1e-9)
    elif not peers:  # Rounding in float32 can turn a near tie.
        assert np.mean(np.asarray(ours) != theirs["scikit-learn"]) < 1e-4
    return ours, theirs


def fitted(X, classes, **parameters):
    rows = 100 if X.shape[1] > 10_000 else 1000
    return LinearSVC(tol=0.5, **parameters).fit(X[:rows], np.resize(classes, rows))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("classes", [2, 20])
@pytest.mark.parametrize("shape", SHAPES)
def test_dense(sweep, shape, classes, dtype):
    X = table(shape).astype(dtype, copy=False)
    model = fitted(X, np.arange(classes))
    case = f"{X.shape[0]:,} × {X.shape[1]:,} {dtype}, {classes} classes"
    race(sweep, "predict", case, model, [X])
    if dtype == "float64" and shape == "tall":
        race(sweep, "decision_function", case, model, [X])
    if dtype == "float64" and shape != "tall":
        race(sweep, "predict", f"1 × {X.shape[1]:,}, {classes} classes", model, [X[:1]])


def test_tall_table(sweep):
    X = table("tall")
    frame = pd.DataFrame(X).add_prefix("x")
    race(sweep, "predict", "1,000,000 × 20 data frame", fitted(frame, [0, 1]), [frame])
    frame = pd.DataFrame(table("embeddings")).add_prefix("x")
    race(sweep, "predict", "30,000 × 768 data frame, 20 classes", fitted(frame, range(20)), [frame])
    names = np.array([f"class {number}" for number in range(5)], object)
    model, y = fitted(X, names), np.resize(names, 100_000)
    race(sweep, "predict", "1,000,000 × 20, 5 string classes", model, [X])
    race(sweep, "score", "100,000 × 20, 5 string classes", model, [X[: len(y)], y])
    y = (X[:, 0] > 0).astype(int)
    race(sweep, "score", "1,000,000 × 20, 2 classes", fitted(X, [0, 1]), [X, y])
    model = LinearSVR().fit(X[:1000], y[:1000])
    race(sweep, "predict", "1,000,000 × 20", model, [X])
    race(sweep, "score", "1,000,000 × 20", model, [X, y + X[:, 1]])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("classes", [2, 20])
def test_text(sweep, load, classes, dtype):
    X, y, _, _ = load("20news:1")
    X = X.astype(dtype)
    model = LinearSVC(tol=0.1).fit(X, y % classes)
    race(sweep, "predict", f"20news:1 {dtype}, {classes} classes", model, [X])
    if dtype == "float64":
        race(sweep, "decision_function", f"20news:1, {classes} classes", model, [X])
        race(sweep, "predict", f"1 row of 20news:1, {classes} classes", model, [X[:1]])


def test_short_texts(sweep, load):
    X, y, _, _ = load("banking77:2")
    many = sparse.vstack([X] * 100, "csr")
    race(sweep, "predict", "1,000,000 short texts, 2 classes", LinearSVC().fit(X, y % 2), [many])
    race(sweep, "predict", "banking77:2, 77 classes", LinearSVC().fit(X, y), [X])


def test_pairwise(sweep, load):
    X, y, X_test, _ = load("banking77:2")
    X, y = X[::5], y[::5]
    model = LinearSVC(multi_class="ovo", loss="hinge").fit(X, y)
    peers = {"scikit-learn SVC": svm.SVC(kernel="linear").fit(X, y)}
    for case, rows in {"banking77:2": X_test, "1 row of banking77:2": X_test[:1]}.items():
        ours, theirs = race(sweep, "predict", f"{case}, 77 classes pairwise", model, [rows], peers)
        assert (ours == theirs["scikit-learn SVC"]).mean() > 0.95


def test_sparse_weights(sweep):
    """Common words have a weight for most classes, and rare ones for few."""
    random, words, classes = np.random.default_rng(0), 20_000, 1000
    shares = np.minimum(1, 500 / np.arange(1, words + 1))
    weights = random.normal(size=(words, classes))
    weights[random.random(weights.shape) > shares[:, None]] = 0
    columns = (words ** random.random(200_000)).astype(np.int32)
    X = sparse.csr_matrix((np.ones(len(columns)), columns, np.arange(20_001) * 10), (20_000, words))
    model = LinearSVC(tol=0.5).fit(X[:classes], np.arange(classes))
    model.coef_ = weights.astype(np.float32).T
    peers = {"scikit-learn": twin_of(model), "scikit-learn, sparsified": twin_of(model).sparsify()}
    case = "20,000 short texts, 1,000 classes, sparse weights"
    ours, theirs = race(sweep, "predict", case, model.sparsify(), [X], peers)
    assert_array_equal(ours, theirs["scikit-learn"])


@pytest.mark.parametrize("classes", [2, 20])
def test_probabilities(sweep, classes):
    X = table("tall")[: 2_000_000 // classes]
    y = X[:1000, :classes].argmax(axis=1)
    model = LinearSVC(probability=True).fit(X[:1000], y)
    peers = {
        f"CalibratedClassifierCV, {method}": CalibratedClassifierCV(
            svm.LinearSVC(), method=method, ensemble=False, cv=2
        ).fit(X[:1000], y)
        for method in ("sigmoid", "temperature")
    }
    for rows in (1, len(X)):
        race(sweep, "predict_proba", f"{rows:,} × 20, {classes} classes", model, [X[:rows]], peers)
