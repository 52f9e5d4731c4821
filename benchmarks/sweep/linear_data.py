"""The data of the linear fits. Each function takes `load` and returns X and y."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer


def public(name, rows=None):
    return lambda load: tuple(part[:rows] for part in load(name)[:2])


def counts(name):
    def make(load):
        texts, labels, *_ = load(f"{name}:text")
        X = CountVectorizer(dtype=float).fit_transform(texts)
        return X, np.unique(labels, return_inverse=True)[1]

    return make


def pixels(rows, largest):
    def make(load):
        X, y, *_ = load("fashion_mnist:raw")
        return X[:rows] * (largest / 255), y[:rows].astype(int)

    return make


def one_against_rest(make, positive):
    def rare(load):
        X, y = make(load)
        return X, (y == positive).astype(int)

    return rare


def as_csr(make):
    def compressed(load):
        X, y = make(load)
        return sparse.csr_matrix(X), y

    return compressed


def noisy_answers(scores, random):
    """The best of several noisy columns, or one noisy column itself."""
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    noisy = scores + random.normal(0, 0.5, scores.shape)
    return noisy[:, 0] if scores.shape[1] == 1 else noisy.argmax(axis=1)


def table(rows, classes, unscaled=True):
    """30 correlated columns. Unscaled, they are off centre and spread over four decades."""

    def make(_):
        random = np.random.default_rng(0)
        X = random.normal(size=(rows, 30)) @ (np.eye(30) + random.normal(0, 0.2, (30, 30)))
        y = noisy_answers(X @ random.normal(size=(30, classes)), random)
        return ((X + random.uniform(0, 3, 30)) * np.logspace(-1, 3, 30) if unscaled else X), y

    return make


def embeddings(rows, classes):
    """Unit vectors with a shared direction and a falling spectrum, as text encoders give."""

    def make(_):
        random = np.random.default_rng(0)
        X = random.normal(size=(rows, 768)) / np.sqrt(np.arange(768) + 10)
        y = noisy_answers(X @ random.normal(size=(768, classes)), random)
        X[:, 0] += 1.5
        X = X @ np.linalg.qr(random.normal(size=(768, 768))).Q
        return X / np.linalg.norm(X, axis=1, keepdims=True), y

    return make


def images(classes):
    """500 rows of 200,000 grey levels: a few smooth factors, and noise."""

    def make(_):
        random = np.random.default_rng(0)
        factors = random.normal(size=(500, 40)) / np.arange(1, 41)
        X = factors @ random.normal(0, 0.15, (40, 200_000))
        X += random.uniform(0.4, 0.6, X.shape)
        return X.clip(0, 1), noisy_answers(factors @ random.normal(size=(40, classes)), random)

    return make


def short_texts(rows, classes):
    """Unit rows of up to 20 words, drawn from 2²⁰ by Zipf's law."""

    def make(_):
        random = np.random.default_rng(0)
        columns = np.exp2(random.uniform(0, 20, 20 * rows)).astype(np.int32) - 1
        entries = np.log(columns + 2.0), columns, np.arange(0, 20 * rows + 1, 20)
        X = sparse.csr_matrix(entries, shape=(rows, 2**20))
        X.sum_duplicates()
        X.data /= np.repeat(sparse.linalg.norm(X, axis=1), np.diff(X.indptr))
        truth = random.normal(size=(2**20, classes)) / np.arange(1, 2**20 + 1)[:, None] ** 0.25
        return X, noisy_answers(X @ truth, random)

    return make


DATA = {
    **{name: public(name) for name in ["20news:1", "imdb50k:1", "banking77:2", "wordnet:1"]},
    "20news:1, 1,000 rows": public("20news:1", 1000),
    "20news counts": counts("20news"),
    "imdb50k counts": counts("imdb50k"),
    "wordnet:1, one class in 2,000": one_against_rest(public("wordnet:1"), 2),
    "a million short texts": short_texts(10**6, 2),
    "short texts, regression": short_texts(10**5, 1),
    "a9a": public("a9a"),
    "a9a as CSR": as_csr(public("a9a")),
    "letter": public("letter"),
    "shuttle": public("shuttle"),
    "california_housing": public("california_housing"),
    "fashion_mnist in [0, 1]": pixels(60_000, 1),
    "fashion_mnist in [0, 1], 10,000 rows": pixels(10_000, 1),
    "fashion_mnist in [0, 255], 10,000 rows": pixels(10_000, 255),
    "scaled table, 1,000 rows": table(1000, 2, unscaled=False),
    "scaled table, a million rows": table(10**6, 2, unscaled=False),
    "unscaled table, a million rows": table(10**6, 2),
    "unscaled table, 5 classes": table(10**5, 5),
    "unscaled table, regression": table(10**5, 1),
    "embeddings, 2 classes": embeddings(20_000, 2),
    "embeddings, 20 classes": embeddings(20_000, 20),
    "embeddings, regression": embeddings(20_000, 1),
    "images, 2 classes": images(2),
    "images, 10 classes": images(10),
}
