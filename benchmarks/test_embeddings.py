"""Dense float32 rows, as encoders give them, against one matrix product of the same shape."""

import numpy as np
import pytest

from softmargin import LinearSVC

ROWS = 20_000


def embeddings(columns, classes):
    random, y = np.random.default_rng(0), np.arange(ROWS) % classes
    X = random.normal(size=(classes, columns))[y] + 3 * random.normal(size=(ROWS, columns))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


@pytest.mark.parametrize("classes", [2, 5, 20, 77])
@pytest.mark.parametrize("columns", [384, 1536])
def test_dense_fit(race, columns, classes):
    X, y = embeddings(columns, classes)
    ours, _ = race.run(lambda: LinearSVC().fit(X, y))
    weights = np.ones((columns, classes), np.float32)
    theirs, _ = race.time(lambda: X @ weights)
    race.report(ours, {"one product": theirs}, f"{ours / theirs:.0f} products")


@pytest.mark.parametrize("classes", [2, 5, 20, 77, 1000])
@pytest.mark.parametrize("columns", [384, 1536])
def test_dense_scores(race, columns, classes):
    X, y = embeddings(columns, classes)
    model = LinearSVC().fit(X[:3000], y[:3000])
    weights = np.ascontiguousarray(model.coef_.T, np.float32)
    ours, scores = race.run(lambda: model.decision_function(X))
    theirs, products = race.time(lambda: X @ weights)
    np.testing.assert_allclose(scores.reshape(ROWS, -1), products + model.intercept_, atol=1e-4)
    race.report(ours, {"one product": theirs}, f"{ours / theirs:.2f} products")
