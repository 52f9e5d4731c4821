"""The public data sets, read from the folder given as --data."""

import lzma
from functools import cache
from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MinMaxScaler, StandardScaler, normalize

ON_DISK = joblib.Memory(Path(__file__).parents[1] / "build" / "corpora", verbose=0)
RANGES = {"letter": (-1, 1), "shuttle": (-1, 1), "covtype": (0, 1)}  # Others are standardised.


def read_texts(path):
    with lzma.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        header, *rows = (line.rstrip("\n").split("\t") for line in lines)
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    return columns["text"], np.array(columns["label"])


@cache
@ON_DISK.cache
def load(folder, name):
    """Return X, y, X_test, y_test.

    "20news:2" is that set's TF-IDF of word 1–2-grams, and "20news:text" its texts.
    "letter:raw" is unscaled.
    """
    if name.endswith(":raw"):
        with np.load(folder / "numeric" / f"{name.removesuffix(':raw')}.npz") as file:
            return tuple(file[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    if ":" in name:
        corpus, longest = name.split(":")
        (train, y), (test, y_test) = (
            read_texts(folder / "text" / f"{corpus}.{part}.tsv.xz") for part in ("train", "test")
        )
        if longest == "text":
            return list(train), y, list(test), y_test
        vectorizer = TfidfVectorizer(ngram_range=(1, int(longest)), sublinear_tf=True)
        classes, y = np.unique(y, return_inverse=True)
        X, X_test = vectorizer.fit_transform(train), vectorizer.transform(test)
        return X, y, X_test, np.searchsorted(classes, y_test)
    if name == "delicious":
        parts = []
        for part in ("train", "test"):
            with lzma.open(folder / "numeric" / f"{name}.{part}.svm.xz") as file:
                X, y = load_svmlight_file(file, multilabel=True, n_features=500)
            parts += [normalize(X), y]
        return tuple(parts)
    if name not in ("a9a", "ijcnn1"):
        X, y, X_test, y_test = load(folder, f"{name}:raw")
        scaler = MinMaxScaler(RANGES[name]) if name in RANGES else StandardScaler()
        X, X_test = scaler.fit_transform(X.astype(float)), scaler.transform(X_test.astype(float))
        if name == "california_housing":
            y, y_test = ((part - y.mean()) / y.std() for part in (y, y_test))
        if name == "covtype":
            y, y_test = y == 2, y_test == 2
        return np.ascontiguousarray(X), y, np.ascontiguousarray(X_test), y_test
    parts = []
    for part in ("train", "test"):
        with lzma.open(folder / "numeric" / f"{name}.{part}.svm.xz") as file:
            X, y = load_svmlight_file(file)
        parts += [X.toarray(), y]
    return tuple(parts)
