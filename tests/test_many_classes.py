"""Time, memory and files follow the non-zero weights, whatever the number of classes."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from test_certificates import on_disk

import softmargin
from softmargin import SVC, LinearSVC, TextClassifier
from softmargin.system import resources
from softmargin.training import plan, size
from softmargin.tuning import validation


@pytest.fixture
def short_lists():
    with plan.forcing(solver="short_lists"):
        yield


def topical_rows(rows, classes, columns, seed=0):
    """Three common words and three of the class's own, some of them shared with its neighbours."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    own = 200 + (7 * y[:, None] + rng.zipf(1.5, (rows, 3))) % (columns - 200)
    indices = np.hstack([rng.integers(200, size=(rows, 3)), own]).ravel()
    X = sparse.csr_array(
        (np.full(6 * rows, 0.4), indices, np.arange(rows + 1) * 6), (rows, columns)
    )
    X.sum_duplicates()
    return X, y


def ranking_gap(model, X, y, costs):
    """Recomputed from the weights and, apart from them, the duals."""
    scores, rows = model.decision_function(X), np.arange(len(y))
    shortfalls = 1 + scores - scores[rows, y][:, None]
    shortfalls[rows, y] = 0
    duals = model._fit.duals.array().T.toarray().astype(float)
    assert (duals[rows, y] <= costs * (1 + 1e-6)).all()
    assert np.abs(duals.sum(axis=1)).max() < 1e-5
    assert ((duals > 0).sum(axis=1) <= 1).all()
    if model.fit_intercept:
        assert np.abs(duals.sum(axis=0)).sum() < 1e-2 * duals[rows, y].sum()
    primal = np.square(model.coef_).sum() / 2 + costs @ shortfalls.max(axis=1)
    dual = duals[rows, y].sum() - np.square(X.T @ duals).sum() / 2
    return (primal - dual) / primal


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"tol": 1e-5, "C": 0.3}])
@pytest.mark.usefixtures("short_lists")
def test_short_lists_close_the_gap(options):
    X, y = topical_rows(9000, 250, 8000)
    weights = np.where(y == 3, 0, 1 + y % 2)
    model = LinearSVC(multi_class="crammer_singer", **options).fit(X, y, weights)
    assert abs(ranking_gap(model, X, y, model.C * weights)) <= model.tol * 1.1
    assert 3 not in model.predict(X)


@pytest.mark.parametrize("C", [1e-3, 1e-5])
@pytest.mark.usefixtures("short_lists")
def test_short_lists_converge_with_a_small_c(C):
    X, y = topical_rows(9000, 250, 6000)
    model = LinearSVC(multi_class="crammer_singer", C=C, max_iter=60).fit(X, y)
    assert model.converged_
    assert abs(ranking_gap(model, X, y, np.full(9000, C))) <= model.tol * 1.1


@pytest.mark.usefixtures("short_lists")
def test_short_lists_resume_stop_and_ignore_threads():
    X, y = topical_rows(9000, 250, 8000)
    model = LinearSVC(multi_class="crammer_singer", warm_start=True, n_jobs=1).fit(X, y)
    threaded = LinearSVC(multi_class="crammer_singer", n_jobs=3).fit(X, y)
    np.testing.assert_array_equal(model.coef_, threaded.coef_)
    assert model.fit(X, y).n_iter_ == 0
    assert ranking_gap(model.set_params(C=0.5).fit(X, y), X, y, np.full(9000, 0.5)) <= 1.1e-3
    with pytest.warns(UserWarning, match="limit on iterations"):
        assert LinearSVC(multi_class="crammer_singer", max_iter=2).fit(X, y).n_iter_ == 2


@pytest.mark.parametrize("method", ["ovr", "crammer_singer"])
@pytest.mark.parametrize(("rows", "classes"), [(9000, 250), (600, 40)])
def test_sparse_weights_are_the_dense_ones(method, rows, classes, monkeypatch):
    X, y = topical_rows(rows, classes, 2**17)
    models = []
    for may_be_sparse in (True, False):
        monkeypatch.setattr(plan, "_may_be_sparse", lambda *_, answer=may_be_sparse: answer)
        models.append(LinearSVC(multi_class=method).fit(X, y))
        assert models[-1]._fit.machines.weights.is_sparse == may_be_sparse
    np.testing.assert_allclose(*(model.decision_function(X) for model in models), atol=1e-5)


@pytest.mark.parametrize("method", ["ovr", "crammer_singer"])
@pytest.mark.large
def test_two_thousand_classes_and_four_million_columns(method, tmp_path):
    X, y = topical_rows(4000, 2000, 2**22)
    model = LinearSVC(multi_class=method).fit(X, y)
    model.save(tmp_path / "model")
    assert sparse.issparse(model.coef_)
    assert (tmp_path / "model").stat().st_size < 40e6 + 16 * model.coef_.nnz < 500e6
    assert softmargin.load(tmp_path / "model").score(X[:500], y[:500]) > 0.9


@pytest.mark.parametrize(
    "model", [SVC(), LinearSVC(multi_class="ovo"), LinearSVC(multi_class="crammer_singer")]
)
def test_what_cannot_fit_is_refused_with_its_size(model):
    X, y = topical_rows(300_000, 300_000, 2**20)
    with pytest.raises(ValueError, match=r"300,000 classes needs at least [\d,.]+ GB.*'ovr'"):
        model.fit(X, y)


def test_ranking_is_not_refused_for_tables_that_it_does_not_hold(monkeypatch):
    monkeypatch.setattr(size, "SMALL", 0)
    monkeypatch.setattr(resources, "memory_limit", lambda: 4_000_000)
    rng = np.random.default_rng(0)
    X, y = sparse.csr_array(1.0 * (rng.random((3000, 100)) < 0.08)), np.arange(3000) % 1000
    model = LinearSVC(multi_class="crammer_singer", tol=0.5)
    with pytest.raises(ValueError, match="Crammer–Singer training on 1,000 classes"):
        model.fit(X, y)
    assert model.set_params(fit_intercept=False).fit(X, y).converged_


def test_lists_of_labels_are_sized_by_labels_and_not_by_their_combinations(monkeypatch):
    monkeypatch.setattr(size, "SMALL", 0)
    monkeypatch.setattr(resources, "memory_limit", lambda: 8_000)
    members = np.random.default_rng(0).random((300, 12)) < 0.5
    labels = [[f"w{k}" for k in np.flatnonzero(row)] for row in members]
    texts = [" ".join(own) for own in labels]
    model = TextClassifier(punctuation=False, characters=None, weighting="idf", C=1)
    assert model.fit(texts, labels).score(texts, labels) > 0.9


def test_a_large_text_model_is_pruned_as_far_as_validation_allows(monkeypatch):
    X, y = topical_rows(12_000, 200, 8000)
    texts = [" ".join(f"w{column}" for column in row) for row in X.tolil().rows]
    settings = {"punctuation": False, "characters": None, "weighting": "idf", "C": 1}
    monkeypatch.setattr(plan, "_may_be_sparse", lambda *_: True)
    whole = TextClassifier(**settings).fit(texts[:9000], y[:9000])
    monkeypatch.setattr(validation, "LARGE_MODEL", 0)
    pruned = TextClassifier(**settings).fit(texts[:9000], y[:9000])
    assert "validation score" in pruned.notes_[-1]
    sizes = [model._fit.model.machines.weights.nbytes for model in (whole, pruned)]
    assert sizes[1] < sizes[0] / 2
    assert pruned.score(texts[9000:], y[9000:]) > whole.score(texts[9000:], y[9000:]) - 0.005


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVC(multi_class="ovo"), SVC()])
def test_top_k_follows_the_scores(model):
    X, y = topical_rows(300, 20, 1000)
    labels, scores = model.fit(X, y).top_k(X, 4)
    np.testing.assert_array_equal(labels[:, 0], model.predict(X))
    np.testing.assert_array_equal(scores, -np.sort(-model.decision_function(X))[:, :4])


def test_top_k_holds_no_score_for_every_class():
    X, y = topical_rows(2000, 1000, 8000)
    model, many = LinearSVC().fit(X, y), sparse.vstack([X] * 25)
    tracemalloc.start()
    model.top_k(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000 * many.shape[0] / 4


def test_a_batch_gets_the_very_scores_of_its_rows_from_sparse_weights():
    X, y = topical_rows(3000, 101, 3000)
    X.data *= np.random.default_rng(0).random(X.nnz)
    model = LinearSVC().fit(X, y).sparsify()
    alone = [model.decision_function(X[at : at + 100]) for at in range(0, 3000, 100)]
    np.testing.assert_array_equal(model.decision_function(X), np.vstack(alone))


def test_weights_from_disk_are_sparse_where_that_is_smaller():
    X, y = topical_rows(300, 30, 2**16)
    model = LinearSVC().fit(on_disk(X), y)
    assert model._fit.machines.weights.nbytes < 2**16 * 30 / 10
    assert model.score(X, y) > 0.95
