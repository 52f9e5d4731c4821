"""Against a real scheduler and two worker processes, on loopback."""

import os
import signal
import time
import tracemalloc
import warnings
from contextlib import contextmanager
from contextvars import Context
from itertools import pairwise

import awkward
import cloudpickle
import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from commands import run
from dask import delayed
from distributed import Client, LocalCluster, WorkerPlugin
from distributed.comm import CommClosedError
from encoders import Meanings, messages, onnx_folder
from problems import INTERCEPTS, blobs, documents, each, tagged_rows
from reference import dense, machines_of
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from test_awkward_linear import one_against_all, outcome_of
from texts import tagged, tickets

import softmargin
from softmargin import SVC, LinearSVC, NuSVC, TableClassifier, TableRegressor, TextClassifier
from softmargin import dask as cluster
from softmargin._core.arguments import Matrix, Supervision
from softmargin.dask import shard
from softmargin.dask.spreading import Workers
from softmargin.io import write_svmlight
from softmargin.selection import PathSearchCV
from softmargin.system import budget
from softmargin.text import HashingVectorizer


@contextmanager
def connected(workers, **scheduler_options):
    dashboard = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        # The cluster would give up on a killed worker that takes 15 s to restart on busy cores.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=dashboard | scheduler_options,
            silence_logs=100,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def connection():
    with connected(2) as client:
        yield client


@pytest.fixture
def client(connection):
    connection.wait_for_workers(2, timeout=120)
    return connection


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def in_blocks(X, count=3):
    edges = np.linspace(0, X.shape[0], count + 1).astype(int)
    blocks = [X[start:stop] for start, stop in pairwise(edges)]
    return da.concatenate([da.from_delayed(delayed(b), b.shape, meta=b[:0]) for b in blocks])


def assert_same_model(model, local, X):
    for name in ("coef_", "dual_coef_", "intercept_", "support_", "n_iter_", "dual_gap_"):
        if hasattr(local, name):
            assert (dense(getattr(model, name)) == dense(getattr(local, name))).all(), name
    assert (model.decision_function(X) == local.decision_function(X)).all()


def assert_certified(model, X, y, sample_weight=None):
    assert model.converged_
    assert model.dual_gap_ <= model.tol
    for problem, coef, intercept in machines_of(model, X, y, sample_weight):
        reached = problem.objective(coef, intercept)
        assert (reached - problem.optimum()) / reached <= model.dual_gap_ + 1e-9


SPREAD = {
    "blocks_of_classes": (LinearSVC(), documents(classes=70)),
    "pairs": (LinearSVC(multi_class="ovo"), documents(classes=20)),
    "few_pairs": (LinearSVC(multi_class="ovo"), documents(classes=6)),
    "l1": (LinearSVC(penalty="l1"), documents(rows=300)),
    "dense": (LinearSVC(loss="hinge", class_weight={0: 0}), blobs(classes=4)),
    "kernel_pairs": (SVC(), blobs(200, classes=5)),
    "kernel_classes": (SVC(multi_class="ovr"), documents(rows=200)),
    "linear_kernel": (SVC(kernel="linear"), blobs(600)),
    "nu": (NuSVC(), blobs()),
}


@pytest.mark.parametrize(("model", "data"), SPREAD.values(), ids=SPREAD)
def test_both_workers_take_part_in_the_local_model(client, model, data):
    before = tasks_run(client)
    with cluster.spread(client):
        spread = clone(model).fit(*data)
    assert all(count > before[worker] for worker, count in tasks_run(client).items())
    assert_same_model(spread, clone(model).fit(*data), data[0])


def test_a_spread_model_is_thinned_to_the_memory_as_a_local_one_is(client, folder, monkeypatch):
    monkeypatch.setattr(budget, "WEIGHTS", 2e4 / budget.memory_budget().total)
    texts, labels = tickets(600)
    pd.DataFrame({"text": texts, "label": labels}).to_csv("t.csv", index=False)
    for line in ("-o local.model", f"--scheduler {client.scheduler.address}"):
        assert run(f"train t.csv -C 1 --multi-class ovr {line}").code == 0
    model, local = softmargin.load("t.model"), softmargin.load("local.model")
    assert any("weights were dropped" in note for note in model.notes_)
    assert (model.decision_function(texts) == local.decision_function(texts)).all()


def test_x_is_sent_once_until_it_changes(client, monkeypatch):
    X, y = blobs()
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda d, **o: sent.extend(d) or scatter(d, **o))
    with cluster.spread(client):
        model = LinearSVC(warm_start=True).fit(X, y).set_params(C=2).fit(X, y)
        assert_same_model(model, _refitted_locally(X, y), X)
        assert sum(isinstance(item, Matrix) for item in sent) == 1
        X *= 2
        model = LinearSVC().fit(X, y)
    assert_same_model(model, LinearSVC().fit(X, y), X)


def _refitted_locally(X, y):
    return Context().run(lambda: LinearSVC(warm_start=True).fit(X, y).set_params(C=2).fit(X, y))


SEARCHES = {
    "path": (LinearSVC(), {"C": [0.01, 0.1, 1], "loss": ["hinge", "squared_hinge"]}),
    "pipeline": (make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 4], "svc__gamma": [1, 2]}),
    "other": (DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3]}),
}


@pytest.mark.parametrize(("model", "grid"), SEARCHES.values(), ids=SEARCHES)
def test_search_has_the_local_scores(client, model, grid):
    X, y = blobs(120)
    scoring = {"sum": lambda m, X, y: m.score(X, y), "process": lambda m, X, y: os.getpid()}
    local = PathSearchCV(model, grid, cv=3, scoring=scoring, refit="sum").fit(X, y)
    with cluster.spread(client):
        search = clone(local).fit(X, y)
    scores = [f"split{fold}_test_sum" for fold in range(3)]
    assert all((search.cv_results_[name] == local.cv_results_[name]).all() for name in scores)
    processes = {p for fold in range(3) for p in search.cv_results_[f"split{fold}_test_process"]}
    assert processes == set(client.run(os.getpid).values())


def test_x_stays_for_the_next_search(client, monkeypatch):
    X, y = blobs(5000, 50, spread=3)
    sizes, scatter = [], client.scatter

    def measured(data, **options):
        sizes.append(len(cloudpickle.dumps(data)))
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", measured)
    with cluster.spread(client):
        for C in (0.01, 0.02, 0.03):
            PathSearchCV(LinearSVC(), {"C": [C]}, cv=2).fit(X, y)
        assert sum(size > X.nbytes for size in sizes) == 2, "once to search, and once to refit"
        X[:] = 0
        assert PathSearchCV(LinearSVC(), {"C": [1]}, cv=2, refit=False).fit(X, y).best_score_ < 0.5


def test_scikit_learn_s_configuration_travels(client):
    X, y = blobs()
    table, weights = pd.DataFrame(X, columns=list("abcde")), np.arange(len(y)) % 3
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        by_name = make_column_transformer(("passthrough", ["a", "b"]))
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        svm = LinearSVC().set_fit_request(sample_weight="cost")
        local = PathSearchCV(make_pipeline(scaler, by_name, svm), {"linearsvc__C": [1]}, cv=2)
        with cluster.spread(client):
            search = clone(local).fit(table, y, cost=weights)
        assert search.best_score_ == local.fit(table, y, cost=weights).best_score_
        expected, lazy = local.predict(table), cluster.predict(local, dd.from_pandas(table, 2))
    assert (client.compute(lazy, sync=True) == expected).all()


def test_warnings_and_errors_of_workers_reach_the_caller(client):
    X, y = blobs(spread=0.1)
    with cluster.spread(client):
        with pytest.warns(ConvergenceWarning, match="iterations"):
            PathSearchCV(LinearSVC(max_iter=0), {"C": [1]}, cv=2, refit=False).fit(X, y)
        with pytest.raises(ValueError, match="not separable"):
            PathSearchCV(LinearSVC(), {"C": [np.inf]}, error_score="raise").fit(X, y)


def test_interrupt_frees_the_workers(client):
    def endless(data, supervision):
        for _ in range(6000):
            supervision.on_progress(0)
            time.sleep(0.01)
        os._exit(1)

    def interrupt(done):
        if all(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
            raise KeyboardInterrupt

    processes = client.run(os.getpid)
    with pytest.raises(KeyboardInterrupt):
        Workers(client).run(endless, "data", 2, Supervision(on_progress=interrupt))
    assert Workers(client).run(lambda _, limits: limits.share, "data", 2, Supervision()) == [0, 1]
    assert client.run(os.getpid) == processes


def test_command_trains_the_local_model_on_a_scheduler(client, tmp_path):
    texts, labels = tickets(300)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "t.csv", index=False)
    line = f"train {tmp_path}/t.csv -C 1 --multi-class ovr --word-ngrams 1 --characters none -o"
    before = tasks_run(client)
    result = run(line, f"{tmp_path}/spread", "--scheduler", client.scheduler.address)
    assert result.code == 0, result.err
    assert tasks_run(client) != before
    run(line, f"{tmp_path}/local")
    spread, local = (softmargin.load(tmp_path / name) for name in ("spread", "local"))
    assert isinstance(spread, TextClassifier)
    assert (spread.decision_function(texts) == local.decision_function(texts)).all()


@each("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_shards_reach_the_optimum_within_the_reported_gap(client, loss, intercept):
    X, y = blobs(classes=2, spread=0.6)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    model = LinearSVC(loss=loss, C=0.3, **intercept)
    cluster.fit(model, in_blocks(X + 1), y, weights, client=client)
    assert_certified(model, X + 1, y, weights)


def test_awkward_problems_on_shards_end_honestly(client, seeds):
    def on_shards(model, problem):
        with warnings.catch_warnings(record=True, action="always") as caught:
            X = in_blocks(problem.X, 2)
            cluster.fit(model, X, problem.labels, problem.weights, client=client)
        return "".join(str(warning.message) for warning in caught)

    problems = map(awkward.problem, seeds[::12])
    outcomes = [outcome_of(p, one_against_all(p, max_iter=60), on_shards) for p in problems]
    assert "converged" in outcomes


def test_sparse_shards_that_lack_classes_give_an_ordinary_model(client, tmp_path, monkeypatch):
    monkeypatch.setattr("softmargin.dask.sharded.MAX_MACHINES", 2)
    X, y = documents(rows=150, words=200, classes=4, length=10)
    X, y = X[np.argsort(y)].astype(np.float32), np.array(list("abcd"))[np.sort(y)]
    model = LinearSVC(class_weight="balanced")
    cluster.fit(model, in_blocks(X), da.from_array(y, 7), client=client)
    local = clone(model).fit(X, y)
    assert (model.class_weight_ == local.class_weight_).all()
    assert_certified(model, X, y, local.class_weight_[np.searchsorted(local.classes_, y)])
    model.save(tmp_path / "model")
    assert (softmargin.load(tmp_path / "model").predict(X) == model.predict(X)).all()
    assert not hasattr(model, "support_")


def test_dataframe_with_an_empty_partition(client):
    X, y = blobs(classes=2)
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    rows = dd.from_pandas(table, 3)
    rows = rows.map_partitions(lambda part: part.loc[20:])
    model = cluster.fit(LinearSVC(), rows.drop(columns="y"), rows.y, client=client)
    assert_certified(model, X[20:], y[20:])
    predictions = client.compute(cluster.predict(model, rows.drop(columns="y")), sync=True)
    assert (predictions == model.predict(table.drop(columns="y")[20:])).all()


def shuffled(table):
    """In a new order each time that it is computed."""
    return dd.from_pandas(table, 3).map_partitions(lambda part: part.sample(frac=1))


def test_rows_keep_their_labels_and_weights_in_a_random_graph(client):
    X, y = blobs(classes=2)
    weights = np.arange(len(y)) % 3
    rows = shuffled(pd.DataFrame(X).rename(columns=str).assign(y=y, w=weights))
    model = cluster.fit(LinearSVC(), rows.drop(columns=["y", "w"]), rows.y, rows.w, client=client)
    assert_certified(model, X, y, weights)

    array = da.from_array(np.column_stack([X, y]), (20, -1))
    array = array.map_blocks(lambda block: np.random.default_rng().permutation(block))
    assert_certified(cluster.fit(LinearSVC(), array[:, :-1], array[:, -1], client=client), X, y)


@pytest.mark.parametrize("kind", ["frame", "bag"])
def test_hashed_texts_keep_their_labels_in_a_random_graph(client, kind):
    texts, labels = tickets(200)
    if kind == "frame":
        rows = shuffled(pd.DataFrame({"text": texts, "label": labels}))
        columns = rows.text, rows.label
    else:
        rows = db.from_sequence(zip(texts, labels, strict=True), npartitions=3)
        rows = rows.map_partitions(lambda part: np.random.default_rng().permutation(part).tolist())
        columns = rows.pluck(0), rows.pluck(1)
    hasher = HashingVectorizer(n_features=2**10)
    X = cluster.transform(hasher, columns[0])
    model = cluster.fit(LinearSVC(), X, columns[1], client=client)
    assert model.score(hasher.transform(texts), labels) > 0.9


def test_columns_that_were_shuffled_apart_are_refused(client):
    X, y = blobs(classes=2)
    X, y = shuffled(pd.DataFrame(X)), shuffled(pd.Series(y))
    with pytest.raises(ValueError, match="same index in different orders"):
        cluster.fit(LinearSVC(), X, y, client=client)
    cluster.fit(LinearSVC(), X.reset_index(drop=True), y.reset_index(drop=True), client=client)


@pytest.mark.parametrize("dtype", ["string", "category", object])
@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_pipeline_predicts_frames_with_strings(client, dtype, unknown):
    texts, labels = tickets(60)
    table = pd.DataFrame({"text": texts, "shop": ["north", "south"] * 30}, dtype=dtype).assign(n=7)
    columns = make_column_transformer(
        (HashingVectorizer(n_features=2**8), "text"),
        (OneHotEncoder(handle_unknown=unknown), ["shop", "n"]),
    )
    rows = dd.from_pandas(table, 3).map_partitions(lambda part: part.loc[20:])
    model = make_pipeline(columns, LinearSVC())
    with pytest.raises(NotFittedError):
        cluster.predict(model, rows)
    model.fit(table, labels)
    for method in ("predict", "decision_function"):
        found = client.compute(getattr(cluster, method)(model, rows), sync=True)
        assert (found == getattr(model, method)(table[20:])).all()


@pytest.mark.parametrize("make", [TableClassifier, TableRegressor])
def test_table_models_predict_frames_with_strings(client, make):
    texts, labels = tickets(90)
    table = pd.DataFrame({"text": texts, "shop": ["north", "south"] * 45, "fee": np.arange(90) % 7})
    model = make(C=1).fit(table, np.unique(labels, return_inverse=True)[1])
    found = client.compute(cluster.predict(model, dd.from_pandas(table, 3)), sync=True)
    assert (found == model.predict(table)).all()
    unreadable = dd.from_pandas(table, 2).map_partitions(lambda part: 1 / 0, meta=table[:0])
    assert cluster.predict(model, unreadable).dtype == found.dtype


def test_prediction_reads_nothing_until_it_is_computed():
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcde"))
    unreadable = dd.from_pandas(table, 2).map_partitions(lambda part: 1 / 0, meta=table[:0])
    lazy = cluster.predict(LinearSVC().fit(table, y), unreadable)
    with pytest.raises(ZeroDivisionError):
        lazy.compute(scheduler="sync")


def test_texts_are_hashed_trained_on_and_predicted_by_partition(client):
    texts, labels = tickets(200)
    vectorizer = HashingVectorizer(n_features=2**10)
    X = cluster.transform(vectorizer, db.from_sequence(texts, npartitions=3))
    local = vectorizer.transform(texts)
    assert (client.compute(X, sync=True) != local).nnz == 0
    model = cluster.fit(LinearSVC(), X, db.from_sequence(labels, npartitions=3), client=client)
    scores = client.compute(cluster.decision_function(model, X), sync=True)
    assert (scores == model.decision_function(local)).all()
    assert model.score(local, labels) > 0.9

    whole = TextClassifier(C=1).fit(texts, labels)
    series = dd.from_pandas(pd.Series(texts), 2)
    found = client.compute(cluster.predict_proba(whole, series), sync=True)
    assert (found == whole.predict_proba(texts)).all()


def test_several_columns_of_text_get_lists_of_labels_by_partition(client):
    texts, labels = tagged(60)
    rows = pd.DataFrame({"subject": texts, "body": texts[::-1]})
    model = TextClassifier(C=1, characters=None).fit(rows, labels)
    found = client.compute(cluster.predict(model, dd.from_pandas(rows, 2)), sync=True)
    assert found.tolist() == model.predict(rows)


@pytest.mark.parametrize("name", ["rows.csv", "rows.svm"])
def test_the_command_s_models_predict_by_partition(client, folder, name):
    X, y = blobs(classes=2)
    rows = pd.DataFrame(X, columns=list("abcde"))
    rows.assign(label=y).to_csv("rows.csv", index=False)
    write_svmlight(X, y, "rows.svm")
    assert run(f"train {name} --kernel linear -C 1").code == 0
    model = softmargin.load("rows.model")
    whole, parts = (X, in_blocks(X)) if name == "rows.svm" else (rows, dd.from_pandas(rows, 2))
    assert (client.compute(cluster.predict(model, parts), sync=True) == model.predict(whole)).all()


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-6}])
def test_shards_warn_when_stopped_early(client, limit):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = cluster.fit(LinearSVC(**limit), in_blocks(X), y, client=client)
    assert not model.converged_


def test_bad_input_for_shards_is_named(client):
    X, y = blobs()
    holed = np.where(X > 2, np.nan, X)
    for model, rows, labels, message in [
        (SVC(), in_blocks(X), y, "Only LinearSVC"),
        (LinearSVC(multi_class="ovo", C=np.inf), in_blocks(X), y, "'ovr' and a finite C"),
        (LinearSVC(), X, y, "X must be a Dask"),
        (LinearSVC(), in_blocks(X), y[1:], "60 rows, but y has 59"),
        (LinearSVC(), in_blocks(X), db.from_sequence(y, npartitions=2), "3 partitions"),
        (LinearSVC(), in_blocks(holed), y, r"Partition \d: .* NaN"),
        (LinearSVC(), dd.from_pandas(pd.DataFrame(X), 2), y, "sizes of X's partitions"),
        (LinearSVC(), in_blocks(X), np.eye(3)[y], "several labels a row"),
        (LinearSVC(), in_blocks(X), sparse.csr_array(np.eye(3)[y]), "several labels a row"),
        (LinearSVC(), in_blocks(X), db.from_sequence([[0], [0, 1]] * 30, 20), "several labels"),
        (LinearSVC(), in_blocks(X), 0 * y, "at least 2 classes"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            cluster.fit(model, rows, labels, client=client)
        assert not hasattr(model, "classes_")


def test_shards_take_an_address_and_one_weight_for_all_rows(client):
    X, y = blobs(classes=2)
    model = cluster.fit(LinearSVC(), in_blocks(X), y, 3, client=client.scheduler.address)
    assert_certified(model, X, y, np.full(len(y), 3))
    with pytest.raises(ValueError, match="No Dask client"):
        cluster.fit(LinearSVC(), in_blocks(X), y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_round_does_not_copy_its_shard(container, monkeypatch):
    monkeypatch.setattr(shard, "ENTRIES_AT_A_TIME", 5000)
    X, y = blobs(1001, 200, classes=2)
    X = X.astype(np.float32)
    own = shard.Shard(Matrix.of(container(X)), np.arange(2), y.astype(np.int32), np.ones(len(y)))
    problem = shard.ShardedProblem(np.arange(2), np.ones(2), squared=True)
    request = shard.RoundRequest(problem, [1], np.zeros((201, 1)), np.ones(1), [False])
    tracemalloc.start()
    moments, result = own.moments(problem), own.evaluate(request, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert moments.squares == pytest.approx(np.square(X, dtype=float).sum(axis=0))
    assert result.negative_gradient[:-1, 0] == pytest.approx((4.0 * y - 2) @ X)


def test_a_lazy_prediction_is_that_of_the_model_as_it_was():
    X, y = blobs()
    model = make_pipeline(StandardScaler(), LinearSVC()).fit(X, y)
    expected, lazy = model.predict(X), cluster.predict(model, in_blocks(X))
    model.fit(X, 2 - y)
    assert (lazy.compute(scheduler="sync") == expected).all()


@pytest.mark.parametrize("kind", ["folder", "object"])
def test_a_model_with_an_encoder_trains_and_predicts_on_workers(client, kind, tmp_path):
    texts, topics = messages(120)
    if kind == "folder":
        pytest.importorskip("onnxruntime")
        onnx_folder(tmp_path)
    encoder = tmp_path if kind == "folder" else Meanings()
    pins = {"C": 1, "characters": None, "punctuation": False, "weighting": "idf"}
    local = TextClassifier(encoder=encoder, encoder_share=0.5, loss="squared_hinge", **pins)
    before = tasks_run(client)
    with cluster.spread(client):
        model = clone(local).fit(texts, topics)
    assert tasks_run(client) != before
    lazy = cluster.decision_function(model, db.from_sequence(texts, npartitions=2))
    expected = local.fit(texts, topics).decision_function(texts)
    assert client.compute(lazy, sync=True) == pytest.approx(expected, abs=1e-5)


def die_at(client, task, count, workers=1):
    """Kill workers as they start such a task for the count-th time. Their nannies replace them."""

    def arm(dask_worker):
        class Killer(WorkerPlugin):
            left = count

            def transition(self, key, start, finish, **details):
                if finish == "executing" and task in str(key):
                    self.left -= 1
                    if not self.left:
                        os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["killer"] = Killer()

    victims = sorted(client.nthreads())[:workers]
    client.run(arm, workers=victims)
    return set(victims)


@pytest.mark.parametrize("workers", [1, 2])
def test_spread_fit_survives_killed_workers(client, workers):
    X, y = documents(classes=70)
    victims = die_at(client, "run_share", 1, workers)
    with cluster.spread(client):
        model = LinearSVC().fit(X, y)
    assert victims.isdisjoint(client.nthreads())
    assert_same_model(model, LinearSVC().fit(X, y), X)


@pytest.mark.parametrize("method", ["ovr", "tree"])
def test_spread_trains_a_matrix_of_labels_as_one_computer_does(client, method):
    X, Y = tagged_rows(2000, 300, 2000)
    model, before = LinearSVC(multi_class=method, n_trees=2), tasks_run(client)
    with cluster.spread(client):
        spread = clone(model).fit(X, Y)
    assert all(count > before[worker] for worker, count in tasks_run(client).items())
    assert_same_model(spread, model.fit(X, Y), X)


def test_weights_from_shards_are_sparse_where_that_is_smaller(client):
    X, y = documents(rows=100, words=20_000, classes=12, length=5)
    model = cluster.fit(LinearSVC(), in_blocks(X), y, client=client)
    assert model._fit.machines.weights.is_sparse
    assert (model.predict(X) == LinearSVC().fit(X, y).predict(X)).all()


def test_spread_fit_survives_a_worker_that_dies_as_the_data_comes(client, monkeypatch):
    def broken_once(*_, **__):
        monkeypatch.undo()
        raise CommClosedError

    X, y = blobs()
    monkeypatch.setattr(client, "scatter", broken_once)
    with cluster.spread(client):
        model = LinearSVC().fit(X, y)
    assert_same_model(model, LinearSVC().fit(X, y), X)


def test_fit_on_shards_survives_a_killed_worker(client):
    X, y = blobs(classes=2, spread=0.6)
    victims = die_at(client, "add_calls", 12)
    model = cluster.fit(LinearSVC(loss="hinge"), in_blocks(X, 6), y, client=client)
    assert victims.isdisjoint(client.nthreads())
    assert_certified(model, X, y)


@pytest.mark.parametrize("job", ["search", "shards"])
def test_work_that_kills_every_worker_gets_a_clear_error(job):
    X, y = blobs()
    here = os.getpid()

    def deadly(rows):
        return rows if os.getpid() == here else os._exit(1)

    def train(client):
        if job == "shards":
            rows = da.from_array(X, -1).map_blocks(deadly, meta=X[:0])
            return cluster.fit(LinearSVC(), rows, y, client=client)
        model = make_pipeline(FunctionTransformer(deadly), LinearSVC())
        with cluster.spread(client):
            return PathSearchCV(model, {"linearsvc__C": [1]}, cv=2).fit(X, y)

    with connected(1, allowed_failures=0) as client:
        with pytest.raises(OSError, match=r"Workers died .* one task .* too little memory"):
            train(client)
        client.wait_for_workers(1, timeout=120)  # Closing during a restart leaves sockets open.


def test_spread_gives_up_on_data_that_never_arrives(client, monkeypatch):
    def broken(*_, **__):
        raise CommClosedError

    monkeypatch.setattr(client, "scatter", broken)
    with pytest.raises(OSError, match=r"Workers died .* 3 times"), cluster.spread(client):
        LinearSVC().fit(*blobs())
