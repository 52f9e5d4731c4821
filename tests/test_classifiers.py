"""What every classifier promises about weights, classes and scores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents, each_classifier, each_formulation
from reference import dense
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from softmargin import SVC, LinearSVC
from softmargin.models import machines


@each_classifier
def test_pipeline_search_clone_and_pickle(make):
    texts = ["late parcel", "lost parcel", "card refused", "card stolen", "app froze", "app hung"]
    labels = ["post", "post", "bank", "bank", "tech", "tech"]
    pipeline = make_pipeline(TfidfVectorizer(), make())
    grid = {f"{pipeline.steps[1][0]}__C": [1, 10]}
    search = GridSearchCV(clone(pipeline), grid, cv=2).fit(texts * 2, labels * 2)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert restored.predict(["my parcel", "the app"]).tolist() == ["post", "tech"]
    assert_array_equal(restored.decision_function(texts), search.decision_function(texts))


@each_classifier
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize(
    ("X", "y", "counts"),
    [
        (np.arange(4.0)[:, None], np.array([0, 1, 0, 1]), [3, 1, 1, 2]),
        (*blobs(), np.random.default_rng(0).integers(0, 4, 60)),
    ],
)
def test_weights_are_repeats(make, class_weight, X, y, counts):
    weighted = make(tol=1e-11, class_weight=class_weight).fit(X, y, counts)
    repeated = make(tol=1e-11, class_weight=class_weight).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("multi_class", ["ovr", "ovo", "crammer_singer"])
def test_class_weights_are_row_weights(multi_class):
    X, y = blobs()
    by_class = LinearSVC(multi_class=multi_class, class_weight={0: 3, 2: 0.5}).fit(X, y)
    by_row = LinearSVC(multi_class=multi_class).fit(X, y, np.array([3, 1, 0.5])[y])
    assert_array_equal(by_class.coef_, by_row.coef_)


@each_classifier
@pytest.mark.parametrize("C", [1, np.inf])
def test_class_without_weight_keeps_its_column_and_never_wins(make, C):
    X, y = np.array([[0.0], [1], [4], [5], [8], [9]]), [0, 0, 1, 1, 2, 2]
    model = make(C=C).fit(X, y, [0, 0, 1, 1, 1, 1])
    far = np.vstack([X, [[-1e6], [1e6]]])
    scores = model.decision_function(far)
    assert model.predict(X[2:]).tolist() == [1, 1, 2, 2]
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.isfinite(scores).all()
    assert_array_equal(model.predict(far), scores.argmax(axis=1))
    assert 0 not in model.predict(far)
    assert model.support_.min() >= 2
    if isinstance(model, SVC):
        assert_array_equal(X[model.support_], model.support_vectors_)


@each_classifier
def test_offset_feature_has_its_boundary_in_the_middle(make):
    model = make().fit([[100], [101], [103], [104]], [0, 0, 1, 1])
    assert model.predict([[101.99], [102.01]]).tolist() == [0, 1]


@each_classifier
@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "c"],
        pd.Series(["b", "a", "c"]),
        pd.Categorical(["b", "a", "c"]),
        np.array(["b", "a", "c"], np.dtypes.StringDType()),
        np.array([7, -1, 2], object),
        [7.0, -1.0, 2.0],
        [True, False, True],
    ],
)
def test_labels_come_back_as_given(make, labels):
    X, y = blobs(spread=6)
    named = labels.take(y) if hasattr(labels, "take") else [labels[k] for k in y]
    assert make().fit(X, named).predict(X).tolist() == list(named)


@each_classifier
def test_predict_is_the_argmax_in_any_chunks(make, monkeypatch):
    X, y = blobs(300, classes=6, spread=0.3)
    model = make().fit(X, y)
    scores = model.decision_function(X)
    monkeypatch.setattr("softmargin.models.outputs.SCORES_AT_A_TIME", 100)
    for rows in (X, sparse.csr_array(X)):
        assert_allclose(model.decision_function(rows), scores, atol=1e-10)
        assert_array_equal(model.predict(rows), scores.argmax(axis=1))


@each_formulation
@pytest.mark.parametrize("classes", [2, 3, 7, 37])
def test_linear_scores_follow_from_the_coefficients(formulation, classes):
    X, y = documents(classes=classes)
    model = LinearSVC(**formulation).fit(X, y)
    expected = X @ model.coef_.T + model.intercept_
    if model.multi_class == "ovo" and classes > 2:
        first, second = (np.eye(classes)[side] for side in np.triu_indices(classes, 1))
        margins = expected @ (first - second)
        votes = (expected >= 0) @ first + (expected < 0) @ second
        expected = votes + margins / (3 * (np.abs(margins) + 1))
    assert_allclose(model.decision_function(X), expected.squeeze(), atol=1e-10)
    assert_allclose(model.decision_function(X[:9].toarray()), expected.squeeze()[:9], atol=1e-10)


def test_coefficients_too_large_to_be_dense_are_sparse(monkeypatch):
    model = LinearSVC(multi_class="ovo").fit(*documents())
    expected = model.coef_
    monkeypatch.setattr(machines, "LARGEST_DENSE_COEFFICIENTS", 1000)
    assert sparse.issparse(model.coef_)
    assert_array_equal(dense(model.coef_), expected)


def test_coefficients_can_be_replaced_but_not_edited_in_vain():
    X, y = blobs()
    model = LinearSVC().fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0] = 0
    with pytest.raises(ValueError, match=r"must have shape \(3, 5\)"):
        model.coef_ = np.ones((3, 4))
    model.coef_, model.intercept_ = np.eye(3, 5), 2
    assert_allclose(model.decision_function(X), X[:, :3] + 2)
    assert sparse.issparse(model.sparsify().coef_)
    assert_allclose(model.decision_function(X), X[:, :3] + 2)
    assert_array_equal(model.densify().coef_, np.eye(3, 5))


@each_classifier
@pytest.mark.parametrize(
    ("X", "y"),
    [
        blobs(200, 2, 3, 0.5),
        blobs(1500, 3, 2, 0.5),
        ([[1, 2], [1, 2], [0, 0], [3, 3]], [0, 1, 0, 2]),
        (np.zeros((4, 200)), [0, 1, 0, 1]),
    ],
    ids=["overlap", "many_rows", "twins", "zeros"],
)
@pytest.mark.large
def test_hard_margin_refuses_inseparable_classes(make, X, y):
    model = make(C=np.inf)
    if model.get_params().get("kernel") == "rbf":
        X, y = np.vstack([X, X[:1]]), [*y, y[1]]  # The RBF separates any distinct rows.
    with pytest.raises(ValueError, match="not separable"):
        model.fit(X, y)


@pytest.mark.parametrize("model", [LinearSVC(C=np.inf), SVC(C=np.inf, kernel="linear")])
def test_hard_margin_limit_is_a_millionth_of_the_radius(model):
    y = [0, 0, 1, 1]
    assert model.fit([[-1], [-1e-5], [1e-5], [1]], y).margin_ == pytest.approx(2e-5, rel=1e-2)
    with pytest.raises(ValueError, match="narrower than 1e-6 of the data's radius"):
        model.fit([[-1], [-1e-7], [1e-7], [1]], y)
