import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import CLASSIFIERS, blobs, each, each_classifier
from reference import kernel_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from softmargin import SVC, LinearSVC, NuSVC

each_kind = each("make", CLASSIFIERS | {"nu": NuSVC})


def assert_coherent(model, X):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (len(X), len(model.classes_))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.log(probabilities), model.predict_log_proba(X), atol=1e-12)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))


@each_kind
@pytest.mark.parametrize("sizes", [(2, 2, 2), (1, 1), (3, 3, 1), (60, 60), (30,) * 7])
def test_predicted_class_is_the_most_probable(make, sizes):
    y = np.repeat(range(len(sizes)), sizes)
    random = np.random.default_rng(0)
    X = random.normal(size=(len(y), 8)) + np.eye(8)[y]
    model = make(probability=True).fit(X, y)
    assert_coherent(model, np.vstack([X, random.normal(size=(500, 8)), 1e4 * X, 0 * X]))
    assert_array_equal(model.decision_function(X), make().fit(X, y).decision_function(X))


@each_classifier
@pytest.mark.parametrize("classes", [2, 6])
def test_log_loss_is_near_that_of_calibrated_cross_validation(make, classes):
    X, y = blobs(5000, 8, classes, spread=0.8)
    ours = make(probability=True).fit(X[:1500], y[:1500])
    theirs = CalibratedClassifierCV(make()).fit(X[:1500], y[:1500])
    losses = [log_loss(y[1500:], model.predict_proba(X[1500:])) for model in (ours, theirs)]
    assert losses[0] <= 1.03 * losses[1]


@pytest.mark.parametrize("model", [LinearSVC(C=100, warm_start=True), SVC(C=100, gamma=1)])
def test_memorised_noise_is_not_mistaken_for_confidence(model):
    X, y = blobs(300, 400, 2, spread=0)
    model.set_params(probability=True).fit(X, y).fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict_proba(blobs(300, 400, 2, 0, seed=1)[0]).max() < 0.8


@each_classifier
def test_class_without_weight_is_impossible(make):
    X, y = blobs()
    model = make(probability=True).fit(X, y, y != 1)
    assert_coherent(model, X)
    assert model.predict_proba(X)[:, 1].max() < 1e-300


def test_precomputed_kernel():
    X, y = blobs()
    K = kernel_matrix(X, X, gamma=0.2)
    expected = SVC(gamma=0.2, probability=True, tol=1e-8).fit(X, y).predict_proba(X)
    model = SVC(kernel="precomputed", probability=True, tol=1e-8).fit(K, y)
    assert_allclose(model.predict_proba(K), expected, atol=1e-4)


@pytest.mark.parametrize("make", [LinearSVC, SVC, NuSVC])
def test_probabilities_need_asking_for(make):
    X, y = blobs()
    model = make().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
