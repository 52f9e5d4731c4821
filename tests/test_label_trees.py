"""Label trees, against a plain beam search and against machines that are trained apart."""

import pickle

import numpy as np
import pytest
from interrupts import interrupt_within
from numpy.testing import assert_allclose, assert_array_equal
from problems import INTERCEPTS, blobs, each, tagged_rows
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from test_many_classes import topical_rows

import softmargin
from softmargin import LinearSVC

OUTSIDE = -3


def tree(**options):
    return LinearSVC(multi_class="tree", **options)


def children(machines, node):
    return range(*machines.first_child[node : node + 2])


def labels_under(machines, node):
    if machines.node_labels[node] >= 0:
        return [machines.node_labels[node]]
    return [label for child in children(machines, node) for label in labels_under(machines, child)]


def plain_scores(machines, X):
    by_node = (X @ machines.nodes.weights.array().astype(float)).toarray()
    result = np.full((X.shape[0], len(machines.intercepts)), float(OUTSIDE))
    for row, scores in zip(result, by_node + machines.nodes.intercepts, strict=True):
        reached = {}
        for root in range(machines.trees):
            beam = [(0, -np.inf, root)]
            while beam:
                paths = [
                    (loss + max(1 - scores[child], 0) ** 3, max(doubt, -scores[child]), child)
                    for loss, doubt, node in beam
                    for child in children(machines, node)
                ]
                for loss, doubt, node in paths:
                    reached.setdefault(machines.node_labels[node], []).append((loss, -doubt))
                beam = sorted(path for path in paths if machines.node_labels[path[2]] < 0)
                beam = beam[: machines.beam_width]
        reached.pop(-1, None)
        for label, paths in reached.items():
            losses, least_scores = np.transpose(paths)
            loss = -np.log(np.exp(-losses).sum() / machines.trees)
            row[label] = max(1 - np.cbrt(loss), -2.9) if loss > 0 else least_scores.mean()
    return result


@pytest.fixture(scope="module")
def tagged():
    return tagged_rows(3000, 400, 3000)


@pytest.mark.parametrize(("n_trees", "beam_width"), [(1, 1), (1, 3), (3, 2), (2, 100)])
def test_scores_are_those_of_a_plain_beam_search(tagged, n_trees, beam_width):
    X, Y = tagged
    model = tree(n_trees=n_trees, beam_width=beam_width).fit(X[:2900], Y[:2900])
    scores = model.decision_function(X[2850:])
    assert_allclose(scores, plain_scores(model._fit.machines, X[2850:]), atol=1e-5)
    assert (scores == OUTSIDE).any() == (beam_width < 100) or not Y[:2900].sum(axis=0).all()
    labels, best = model.top_k(X[2850:], 1000)
    assert_array_equal(best, -np.sort(-scores))
    assert_array_equal(np.take_along_axis(scores, labels, 1), best)
    assert_array_equal(np.sort(labels), np.tile(np.arange(400), (150, 1)))
    assert_array_equal(model.predict(X[2850:]).toarray(), scores > 0)


@each("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_each_node_is_within_its_gap_of_a_machine_trained_apart(tagged, loss, intercept):
    X, Y = tagged
    weights = np.arange(3000) % 3
    model = tree(loss=loss, least_weight=0, **intercept).fit(X, Y, weights)
    machines, power = model._fit.machines, 2 if loss == "squared_hinge" else 1
    assert model.converged_

    def objective(rows, signs, w, b):
        slack = np.maximum(1 - signs * (X[rows] @ w + b), 0)
        penalty = (b / model.intercept_scaling) ** 2 if model.intercept_scaling else 0
        return (w @ w + penalty) / 2 + weights[rows] @ slack**power

    for parent in (0, 1, 2):
        has_label = Y[:, labels_under(machines, parent)].sum(axis=1) > 0
        rows = np.flatnonzero(has_label | (parent == 0))
        for node in children(machines, parent)[::17]:
            signs = np.where(Y[rows][:, labels_under(machines, node)].sum(axis=1) > 0, 1, -1)
            apart = LinearSVC(loss=loss, tol=1e-7, **intercept).fit(X[rows], signs, weights[rows])
            w = machines.nodes.weights.array()[:, [node]].toarray().ravel().astype(float)
            reached = objective(rows, signs, w, machines.nodes.intercepts[node])
            best = objective(rows, signs, apart.coef_[0], apart.intercept_[0])
            assert (1 - model.dual_gap_) * reached <= best <= reached * (1 + 1e-6)


@pytest.mark.large
def test_a_deep_tree_has_each_label_once_and_gathers_similar_ones():
    X, Y = tagged_rows(12_000, 6000, 20_000)
    machines = tree(tol=0.1).fit(X, Y)._fit.machines
    assert sorted(labels_under(machines, 0)) == np.flatnonzero(Y.sum(axis=0)).tolist()
    assert np.diff(machines.first_child).max() <= 128
    clusters = [labels_under(machines, child) for child in children(machines, 0)]
    cluster_of = {label: at for at, cluster in enumerate(clusters) for label in cluster}
    neighbours = [(k, k + 1) for k in range(0, 6000, 10) if {k, k + 1} <= cluster_of.keys()]
    assert np.mean([cluster_of[a] == cluster_of[b] for a, b in neighbours]) > 0.7


@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e3])
def test_dropping_small_weights_costs_little_at_any_scale(C, scale):
    X, y = topical_rows(4000, 200, 2000)
    models = [
        tree(C=C / scale**2, least_weight=least).fit(scale * X[:3000], y[:3000])
        for least in (0.12, 0)
    ]
    pruned, whole = (model.score(scale * X[3000:], y[3000:]) for model in models)
    assert pruned > whole - 0.02 > 0.2
    assert (
        models[0]._fit.machines.nodes.weights.nbytes < models[1]._fit.machines.nodes.weights.nbytes
    )


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [3, 150])
def test_dense_rows_are_nearly_as_accurate_as_one_against_all(storage, classes):
    X, y = blobs(3000, 30, classes, spread=1.5)
    X, y = storage(X + 5), np.array([f"c{k}" for k in y])
    model = tree().fit(X[:2400], y[:2400])
    exact = LinearSVC().fit(X[:2400], y[:2400])
    assert model.score(X[2400:], y[2400:]) > exact.score(X[2400:], y[2400:]) - 0.04
    assert_array_equal(model.predict(X), model.classes_[model.decision_function(X).argmax(axis=1)])


def test_two_classes_get_the_usual_machine():
    X, y = blobs(classes=2)
    assert_array_equal(tree().fit(X, y).coef_, LinearSVC().fit(X, y).coef_)


def test_awkward_labels_and_rows():
    X, y = topical_rows(600, 300, 1000)
    same = sparse.vstack([X[:1]] * 600, format="csr")
    for rows in (same, 0 * X):
        assert tree().fit(rows, y).converged_
    model = tree(class_weight={7: 0}).fit(X, y)
    assert (model.decision_function(X)[:, 7] == OUTSIDE).all()
    Y = np.column_stack([np.ones(600), np.zeros(600), y % 2])
    assert_array_equal(tree().fit(X, Y).predict(X)[:, :2], Y[:, :2])


def test_probabilities_are_true_to_fresh_rows(tagged):
    X, Y = tagged
    chances = tree(probability=True).fit(X[:2400], Y[:2400]).predict_proba(X[2400:])
    assert chances.sum() == pytest.approx(Y[2400:].sum(), rel=0.1)
    X, y = topical_rows(8000, 200, 700)
    model = tree(probability=True, beam_width=2).fit(X[:6000], y[:6000])
    chances = model.predict_proba(X[6000:])
    assert_allclose(chances.sum(axis=1), 1)
    assert chances.max(axis=1).mean() == pytest.approx(model.score(X[6000:], y[6000:]), abs=0.05)


@pytest.mark.parametrize("is_multilabel", [True, False])
def test_a_stored_tree_answers_as_before(tagged, is_multilabel, tmp_path):
    X, y = tagged if is_multilabel else topical_rows(2000, 200, 2000)
    model = tree(n_trees=2, probability=True).fit(X, y)
    model.save(tmp_path / "model")
    for copy in (softmargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert (copy.dual_gap_, type(copy.predict(X))) == (model.dual_gap_, type(model.predict(X)))
        assert_array_equal(copy.predict_proba(X[:50]), model.predict_proba(X[:50]))


def test_threads_change_nothing_but_the_seed_does(tagged):
    model = tree(n_trees=2, n_jobs=1)
    scores = [
        clone(model).set_params(**change).fit(*tagged).decision_function(tagged[0][:99])
        for change in ({}, {"n_jobs": 5}, {"random_state": 1})
    ]
    assert_array_equal(scores[0], scores[1])
    assert (scores[0] != scores[2]).any()


def test_limits_and_bad_input_are_named(tagged):
    X, Y = tagged
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = tree(max_time=1e-6).fit(X, Y)
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "support_")
    holed = X[:3].copy()
    holed.data[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.top_k(holed)
    for options in ({"penalty": "l1"}, {"C": np.inf}):
        with pytest.raises(ValueError, match="'tree' needs"):
            tree(**options).fit(X, Y)


def test_ctrl_c_stops_a_fit_and_verbose_shows_it(tagged, capsys):
    model = tree(n_trees=100, tol=1e-9, loss="hinge", C=100)
    interrupt_within("train_forest", lambda: model.fit(*tagged))
    assert not hasattr(model, "classes_")
    tree(verbose=1).fit(*tagged)
    assert "Training label trees" in capsys.readouterr().err


def test_long_rows_keep_their_many_small_weights():
    rng = np.random.default_rng(0)
    topics, y = rng.random((20, 20_000)) < 0.1, np.arange(600) % 20
    X = sparse.csr_array(rng.random((600, 20_000)) < np.where(topics[y], 0.12, 0.04), dtype=float)
    X /= np.sqrt(X.sum(axis=1))[:, None]
    X = sparse.csr_array(X)
    whole, pruned = (
        tree(**options).fit(X[:200], y[:200]).score(X[200:], y[200:])
        for options in ({"least_weight": 0}, {})
    )
    assert pruned > whole - 0.08 > 0.4


def test_labels_may_be_a_nullable_frame():
    pd = pytest.importorskip("pandas")
    X, Y = np.eye(4), np.array([[1, 0], [0, 1], [1, 1], [1, 0]])
    frame = pd.DataFrame(Y).convert_dtypes()
    assert_array_equal(LinearSVC().fit(X, frame).coef_, LinearSVC().fit(X, Y).coef_)
    frame.iloc[0, 0] = pd.NA
    with pytest.raises(ValueError, match="holds nan"):
        LinearSVC().fit(X, frame)
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        LinearSVC().fit(X, [[0, 1], [2], [1], [0]])
