"""Seeded data, and the estimators and matrix formats that many tests run over."""

import numpy as np
import pytest
from scipy import sparse

from softmargin import SVC, LinearSVC

FORMULATIONS = {
    "squared_hinge": {},
    "hinge": {"loss": "hinge"},
    "pairwise": {"multi_class": "ovo"},
    "pairwise_hinge": {"multi_class": "ovo", "loss": "hinge"},
    "ranking": {"multi_class": "crammer_singer"},
}
INTERCEPTS = {"free": {}, "none": {"fit_intercept": False}, "penalised": {"intercept_scaling": 2.0}}
CONVEX_KERNELS = {
    "linear": {"kernel": "linear"},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "poly": {"kernel": "poly", "gamma": 0.2, "coef0": 1.0, "degree": 3},
}
CLASSIFIERS = {
    "ovr": lambda **more: LinearSVC(**more),
    "hinge": lambda **more: LinearSVC(loss="hinge", **more),
    "ovo": lambda **more: LinearSVC(multi_class="ovo", **more),
    "ranking": lambda **more: LinearSVC(multi_class="crammer_singer", **more),
    "rbf": lambda **more: SVC(**more),
    "rbf_ovr": lambda **more: SVC(multi_class="ovr", **more),
    "rbf_ranking": lambda **more: SVC(multi_class="crammer_singer", **more),
    "linear_kernel": lambda **more: SVC(kernel="linear", **more),
}


def each(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table)


each_formulation = each("formulation", FORMULATIONS)
each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
each_classifier = each("make", CLASSIFIERS)


def blobs(rows=60, features=5, classes=3, spread=1.5, seed=0):
    """Overlapping classes, unless `spread` sets their centres far apart."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centres = spread * random.normal(size=(classes, features))
    return centres[y] + random.normal(size=(rows, features)), y


def curve(rows=60, features=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    return X, 3 + X[:, 0] + np.sin(2 * X[:, -1]) + 0.3 * random.normal(size=rows)


def documents(rows=1500, words=6000, classes=5, length=50, seed=0):
    """Unit rows of Zipf-distributed words, some of which follow the class."""
    random = np.random.default_rng(seed)
    y = random.permutation(rows) % classes
    columns = (words ** random.random((rows, length))).astype(int) - 1
    topical = random.random((rows, length)) < 0.15
    columns = np.where(topical, (columns + 97 * y[:, None]) % words, columns).astype(np.int32)
    offsets = np.arange(0, columns.size + 1, length, dtype=np.int32)
    X = sparse.csr_array((np.log(2.0 + columns.ravel()), columns.ravel(), offsets), (rows, words))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X, y


def with_long_indices(X):
    X = sparse.csr_array(X, copy=True)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_unsorted_indices(X):
    X = sparse.csr_array(X)[::-1]
    flipped = (X.data[::-1].copy(), X.indices[::-1].copy(), X.nnz - X.indptr[::-1])
    return sparse.csr_array(flipped, X.shape)


def with_split_entries(X):
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)


def arrays_of(X):
    return (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)


def frozen(X):
    for array in arrays_of(X):
        array.flags.writeable = False
    return X


FORMATS = {
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big_endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "integer": lambda X: X.astype(int),
    "read_only": lambda X: frozen(X.copy()),
    "csr_matrix": sparse.csr_matrix,
    "csr_float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "csr_integer": lambda X: frozen(sparse.csr_array(X.astype(np.int8))),
    "csr_long": with_long_indices,
    "csr_unsorted": lambda X: frozen(with_unsorted_indices(X)),
    "csr_duplicates": lambda X: frozen(with_split_entries(X)),
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "lil": sparse.lil_matrix,
}


def tagged_rows(rows, labels, words):
    """A sparse 0/1 matrix of labels. Each ten of them share a topic's words and often a row."""
    rng = np.random.default_rng(0)
    first = rng.integers(labels, size=rows)
    tags = np.column_stack([first, (first - first % 10 + rng.integers(10, size=rows)) % labels])
    topical = (first[:, None] // 10 * 131 + rng.integers(5, size=(rows, 4))) % words
    own = (tags.repeat(2, axis=1) * 37 + rng.integers(2, size=(rows, 4))) % words
    columns = np.hstack([topical, own, rng.integers(words, size=(rows, 2))])

    def marked(places, width):
        cells = np.arange(rows).repeat(places.shape[1]), places.ravel()
        return (sparse.csr_array((np.ones(places.size), cells), (rows, width)) > 0).astype(int)

    return marked(columns, words) / 3, marked(tags, labels)
