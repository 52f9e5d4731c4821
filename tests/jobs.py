"""One job for each path through the core, for the tests of threads and memory.

job(rows, folder) prepares the data and returns call(n_jobs), which does the work.
"""

from functools import partial

import numpy as np
from problems import blobs, documents, tagged_rows
from sklearn.utils import _safe_indexing

from softmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, TextClassifier, load
from softmargin.io import DiskMatrix, read_svmlight, write_svmlight
from softmargin.selection import PathSearchCV
from softmargin.text import HashingVectorizer, TfidfVectorizer


def texts(rows):
    X, y = documents(rows, classes=3)
    return [" ".join(f"é{word}" for word in row) for row in np.split(X.indices, X.indptr[1:-1])], y


def two_classes(rows):
    return documents(5 * rows, classes=2)


def few_classes(rows):
    return documents(rows, classes=3)


def many_classes(rows):
    return documents(rows, classes=min(rows // 3, 70))


def very_many_classes(rows):
    return documents(rows**2 // 40, 300, rows * 9 // 10, length=4)


def many_labels(rows):
    return tagged_rows(rows, 150, 2000)


def few_wide_rows(rows):
    X, y = blobs(rows // 10 + 6, 3 * rows, 3, spread=0.1)
    return X + 1, y


def tall(rows):
    return blobs(4 * rows, 12, 3)


def wide(rows):
    return blobs(rows, 100, 3, spread=0.2)


def many_narrow_rows(rows):
    return blobs(6000 + rows, 2, 2, spread=3)


def scores(model, X):
    return (getattr(model, "decision_function", None) or model.predict)(X)


def fitting(make, data, rows, folder):
    X, y = data(rows)
    return lambda n_jobs: scores(make(n_jobs=n_jobs).fit(X, y), X[:9])


def predicting(make, data, rows, folder):
    X, y = data(rows)
    model, many = make().fit(X, y), _safe_indexing(X, np.tile(np.arange(rows), 8))
    return lambda n_jobs: scores(model.set_params(n_jobs=n_jobs), many)


def vectorizing(make, rows, folder):
    corpus, _ = texts(rows)
    return lambda n_jobs: make(n_jobs=n_jobs).fit_transform(corpus).data


def fitting_from_disk(rows, folder):
    X, y = many_classes(rows)

    def call(n_jobs):
        with DiskMatrix(folder=folder) as stored:
            stored.append(X)
            return scores(LinearSVC(n_jobs=n_jobs, C=0.1, tol=0.1).fit(stored, y), X[:9])

    return call


def copying_svmlight(rows, folder):
    X, y = few_classes(4 * rows)

    def call(n_jobs):
        write_svmlight(X, y, folder / "rows", n_jobs=n_jobs)
        return read_svmlight(folder / "rows", n_jobs=n_jobs)[0].data

    return call


def copying_a_model(rows, folder):
    X, y = many_classes(rows)
    model = LinearSVC().fit(X, y)

    def call(n_jobs):
        model.save(folder / "model")
        return scores(load(folder / "model"), X[:9])

    return call


def search(n_jobs):
    return PathSearchCV(SVC(n_jobs=n_jobs), {"C": [0.5, 1]}, cv=2)


FITS = {
    "one_against_all": (LinearSVC, many_classes),
    "halved_sweeps": (LinearSVC, two_classes),
    "pairwise_hinge": (partial(LinearSVC, loss="hinge", multi_class="ovo"), few_classes),
    "ranking": (partial(LinearSVC, multi_class="crammer_singer"), few_classes),
    "short_lists": (partial(LinearSVC, multi_class="crammer_singer", tol=0.3), very_many_classes),
    "label_trees": (partial(LinearSVC, multi_class="tree", n_trees=2, tol=0.3), many_labels),
    "row_space": (LinearSVC, few_wide_rows),
    "newton": (LinearSVC, tall),
    "l1": (partial(LinearSVC, penalty="l1"), few_classes),
    "linear_regression": (LinearSVR, few_classes),
    "calibration": (partial(LinearSVC, probability=True), few_classes),
    "rbf": (SVC, wide),
    "rbf_tiles": (SVC, many_narrow_rows),
    "rbf_sparse": (NuSVC, few_classes),
    "rbf_ranking": (partial(SVC, multi_class="crammer_singer"), wide),
    "rbf_regression": (SVR, wide),
    "one_class": (OneClassSVM, wide),
    "search": (search, wide),
    "text_classifier": (partial(TextClassifier, C=1, characters=None), texts),
}
JOBS = {name: partial(fitting, *fit) for name, fit in FITS.items()} | {
    "from_disk": fitting_from_disk,
    "linear_predict": partial(predicting, LinearSVC, many_classes),
    "tree_predict": partial(predicting, *FITS["label_trees"]),
    "kernel_predict": partial(predicting, SVC, wide),
    "text_predict": partial(predicting, *FITS["text_classifier"]),
    "tfidf": partial(vectorizing, partial(TfidfVectorizer, ngram_range=(1, 2), min_df=2)),
    "hashing": partial(vectorizing, partial(HashingVectorizer, analyzer="char_wb")),
    "svmlight": copying_svmlight,
    "model_file": copying_a_model,
}
