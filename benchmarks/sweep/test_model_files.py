"""Saving and loading, against pickle and joblib on scikit-learn's model of the same data."""

import os
import pickle

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.feature_extraction import text as peer_text
from sklearn.pipeline import make_pipeline

import softmargin
from softmargin import text

PICKLERS = {
    "pickle": (lambda model, file: pickle.dump(model, file, protocol=5), pickle.load),
    "joblib": (joblib.dump, joblib.load),
}


def write_safely(path, write):
    """As `save` does: into a draft that is synced, and renamed for good."""
    with open(draft := path.with_suffix(".draft"), "wb") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def read(path, load):
    with open(path, "rb") as file:
        return load(file)


def race(sweep, folder, case, ours, theirs):
    path, subject = folder / "ours", type(ours).__name__
    saves, loads = {}, {}
    for name, (dump, load) in PICKLERS.items():
        if name == "joblib" and "Vectorizer" in repr(theirs):
            continue  # It takes seconds over a vocabulary.
        own = folder / name
        saves[name] = lambda own=own, dump=dump: write_safely(own, lambda file: dump(theirs, file))
        loads[name] = lambda own=own, load=load: read(own, load)

    seconds, _ = sweep.time(lambda: ours.save(path))
    content = path.read_bytes()
    raw, _ = sweep.time(lambda: write_safely(folder / "raw", lambda file: file.write(content)))
    note = f"{len(content) / 1e6:.3g} MB; the peer syncs too; a raw write takes {raw:.3g} s"
    peers = {name: sweep.time(save)[0] for name, save in saves.items()}
    sweep.add(subject, "save", case, seconds, peers, note)

    raw, _ = sweep.time(lambda: np.fromfile(path, np.uint8))
    note = f"the peer checks nothing; a raw read takes {raw:.3g} s"
    if len(content) > 10**7:  # A virtual machine is ten times slower on memory not used lately.
        for load in [*loads.values(), lambda: softmargin.load(path)] * 2:
            sweep.time(load)
    return sweep.race(subject, "load", case, lambda: softmargin.load(path), loads, note)[0]


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR", "SVC", "SVR", "OneClassSVM"])
def test_small_model(sweep, tmp_path, name):
    X = np.random.default_rng(0).normal(size=(100, 10))
    ours, theirs = (getattr(module, name)().fit(X, X[:, 0] > 0) for module in (softmargin, svm))
    loaded = race(sweep, tmp_path, "100 × 10", ours, theirs)
    assert np.array_equal(loaded.predict(X), ours.predict(X))


def test_many_weights(sweep, tmp_path):
    X, y = sparse.eye(40, 2**19, format="csr"), np.arange(40)
    ours, theirs = softmargin.LinearSVC().fit(X, y), svm.LinearSVC(max_iter=1).fit(X, y)
    # A fit of this size stores them in single precision, and scikit-learn's in double.
    ours.coef_ = np.random.default_rng(0).random(X.shape[::-1], np.float32).T
    theirs.coef_ = np.array(ours.coef_)
    loaded = race(sweep, tmp_path, "40 classes × 524,288 features", ours, theirs)
    assert np.array_equal(loaded.coef_, ours.coef_)


def test_many_support_vectors(sweep, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(1000, 2000)), np.arange(1000) % 2
    race(sweep, tmp_path, "1,000 × 2,000", softmargin.SVC().fit(X, y), svm.SVC().fit(X, y))


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
def test_vectorizer(sweep, load, tmp_path, name):
    posts = load("20news:text")[0][: 1000 if name == "TfidfVectorizer" else 10]
    models = (getattr(module, name)(ngram_range=(1, 2)).fit(posts) for module in (text, peer_text))
    race(sweep, tmp_path, f"bigrams of {len(posts):,} posts", *models)


def test_text_classifier(sweep, load, tmp_path):
    texts, y = (part[::5] for part in load("banking77:text")[:2])
    same = {"punctuation": False, "word_ngrams": 2, "characters": None, "weighting": "idf"}
    ours = softmargin.TextClassifier(loss="squared_hinge", C=1, **same).fit(texts, y)
    theirs = make_pipeline(peer_text.TfidfVectorizer(ngram_range=(1, 2)), svm.LinearSVC())
    race(sweep, tmp_path, "2,000 texts, 77 classes", ours, theirs.fit(texts, y))
