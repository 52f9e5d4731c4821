"""`LinearSVC` on a 0/1 matrix trains the machine that each column would get alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import INTERCEPTS, each, tagged_rows
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from test_certificates import on_disk

import softmargin
from softmargin import LinearSVC
from softmargin.selection import PathSearchCV

X, Y = tagged_rows(300, 20, 300)


@each("intercept", INTERCEPTS)
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"penalty": "l1", "C": 3}], ids=str)
@pytest.mark.parametrize("labels", [2, 20])
def test_each_label_gets_its_own_machine(labels, options, intercept):
    weights, model = np.arange(300) % 3, LinearSVC(tol=1e-8, **options, **intercept)
    alone = [model.fit(X, y, weights).decision_function(X) for y in Y.toarray().T[:labels]]
    scores = model.fit(X, Y[:, :labels], weights).decision_function(X)
    assert_allclose(scores, np.transpose(alone), atol=5e-3)
    assert model.coef_.shape == (labels, 300)


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.csc_matrix, sparse.coo_array]
)
def test_the_answer_is_sparse_if_y_was(form):
    y = form(Y.toarray().astype(bool))
    model = LinearSVC().fit(X, y)
    answer = model.predict(X)
    assert sparse.issparse(answer) == sparse.issparse(y)
    marks = answer.toarray() if sparse.issparse(y) else answer
    assert_array_equal(marks, model.decision_function(X) > 0)
    assert model.score(X, y) == (marks == Y.toarray()).all(axis=1).mean() > 0.5
    assert_array_equal(model.top_k(X, 1)[0][:, 0], model.decision_function(X).argmax(axis=1))


def test_a_label_of_every_row_or_of_none_is_a_constant():
    y = np.column_stack([np.ones(300), np.zeros(300), Y.toarray()[:, 0]])
    for options in ({}, {"penalty": "l1"}):
        assert_array_equal(LinearSVC(**options).fit(X, y).predict(X)[:, :2], y[:, :2])
    assert_array_equal(LinearSVC().fit(X, y[:, :2]).predict(X), y[:, :2])


def test_rows_on_disk_give_the_same_machines():
    model = LinearSVC(tol=1e-6)
    expected = model.fit(X, Y).decision_function(X)
    assert_allclose(model.fit(on_disk(X), Y).decision_function(X), expected, atol=1e-2)
    assert (model.predict(on_disk(X)) != model.predict(X)).nnz == 0


def test_a_stored_model_resumes_and_can_return_to_classes(tmp_path):
    model = LinearSVC(warm_start=True, probability=True).fit(X, Y[:, :2])
    model.save(tmp_path / "model")
    for copy in (softmargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert copy.fit(X, Y[:, :2]).n_iter_ == 0
        assert copy.fit(X, np.arange(300) % 2).predict(X).shape == (300,)
    with pytest.raises(NotFittedError, match="probability=False"):
        LinearSVC().fit(X, Y).set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("method", ["ovr", "tree"])
@pytest.mark.parametrize("y", [Y, Y.toarray()], ids=["sparse", "dense"])
def test_a_path_search_scores_as_a_grid_search_does(method, y):
    model, grid = LinearSVC(multi_class=method, tol=1e-6, least_weight=0), {"C": [0.3, 3]}
    ours, theirs = (
        search(model, grid, cv=3, scoring="f1_micro").fit(X, y).cv_results_["mean_test_score"]
        for search in (PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, 2 * Y, "0/1 matrix of labels, but it holds 2"),
        ({}, np.where(Y.toarray(), np.nan, 0), "holds nan"),
        ({}, Y.toarray().astype(str), "holds '"),
        ({}, 0 * Y, "no row has any"),
        ({}, Y[1:], "300 rows, y has 299"),
        ({}, Y[:, :1], "a column for each label"),
        ({"multi_class": "ovo"}, Y, "needs one class for each row"),
        ({"class_weight": "balanced"}, Y, "Use sample_weight"),
    ],
)
def test_what_makes_no_sense_is_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        LinearSVC(**options).fit(X, y)
