"""Scores, winners and probabilities for any shape and format, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import FORMATS, each
from scipy import sparse, special

from softmargin import LinearSVC
from softmargin.models.calibration import Calibration, Evidence


def model_with(weights, intercepts):
    outputs, features = weights.shape
    classes = max(2, outputs)
    model = LinearSVC(tol=1e9).fit(np.eye(classes, features), np.arange(classes))
    model.coef_, model.intercept_ = weights, intercepts
    return model


@each("convert", FORMATS)
@pytest.mark.parametrize(("features", "outputs"), [(3, 1), (45, 1), (5, 3), (1100, 31)])
def test_scores_and_winners_are_numpys(convert, features, outputs):
    # Small whole numbers make every sum exact, and many scores tie.
    random = np.random.default_rng(0)
    X, weights = (random.integers(-1, 2, (rows, features)) for rows in (47, outputs))
    intercepts = random.integers(-1, 2, outputs)
    scores = X @ weights.T + intercepts
    winners = scores[:, 0] > 0 if outputs == 1 else scores.argmax(axis=1)
    for stored in (weights.astype(np.float32), 1.0 * weights, sparse.csr_array(1.0 * weights)):
        model = model_with(stored, intercepts)
        assert_array_equal(model.decision_function(convert(1.0 * X)), scores.squeeze())
        assert_array_equal(model.predict(convert(1.0 * X)), winners)


@pytest.mark.parametrize("outputs", [1, 20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rows_scores_do_not_depend_on_its_batch_or_the_threads(outputs, dtype):
    random = np.random.default_rng(0)
    X, weights = (random.normal(size=(rows, 500)).astype(dtype) for rows in (5001, outputs))
    model = model_with(weights, random.normal(size=outputs))
    scores = model.set_params(n_jobs=3).decision_function(X)
    assert_array_equal(model.set_params(n_jobs=1).decision_function(X[7:]), scores[7:])
    assert_array_equal(model.decision_function(X[9:10]), scores[9:10])
    expected = X.astype(float) @ weights.T.astype(float) + model.intercept_
    assert_allclose(scores, expected.squeeze(), atol=2000 * np.finfo(dtype).eps)


def test_a_score_that_overflows_float32_is_refused():
    X = np.random.default_rng(0).normal(size=(2000, 40)).astype(np.float32) / 10
    model = LinearSVC().fit(X, X[:, :3].argmax(axis=1))
    with pytest.raises(ValueError, match="out of range"):
        model.predict(np.full((1, 40), 3e38, np.float32))


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outputs", [1, 3])
def test_bad_value_is_found_where_it_has_no_weight(storage, stored, outputs):
    X, model = np.ones((20_000, 40)), model_with(stored(np.eye(outputs, 40)), 0)
    X[19_998, 39] = np.inf
    for call in (model.predict, model.decision_function, model.top_k):
        with pytest.raises(ValueError, match="infinity, first in row 19998"):
            call(storage(X))


@pytest.mark.parametrize("classes", [2, 7, 45])
def test_probabilities_are_the_softmax_of_the_features(classes):
    random = np.random.default_rng(0)
    is_possible = np.arange(classes) != 3
    margins = np.where(is_possible, random.normal(0, 2, (3000, classes)), -1e30)
    evidence = Evidence(np.exp(margins / 9), margins, are_votes=True)
    calibration = Calibration(random.uniform(0.5, 2, 5), is_possible)
    logits = np.tensordot(calibration.factors, evidence.features(), 1)
    expected = np.maximum(special.log_softmax(logits, axis=1), -700)
    found = calibration.log_probabilities(evidence, threads=2)
    assert_allclose(found[:, is_possible], expected[:, is_possible], atol=1e-12)
    assert (found[:, ~is_possible] <= -700).all()
