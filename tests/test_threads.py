"""Neither our threads nor the caller's, nor a fork, change a result."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import saved_models
from jobs import JOBS
from numpy.testing import assert_array_equal
from problems import CLASSIFIERS, blobs, documents, each

from softmargin import SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, load

DATA = {
    "text": documents(1600, classes=20, length=110),
    "binary_text": documents(4000, classes=2, length=120),
    "tall": blobs(9000, 12, 2, spread=1),
}


def scores_of(name, data, n_jobs):
    X, y = DATA[data]
    if name == "rbf_ranking" and data == "text":  # It is slow with many classes.
        y = y % 5
    return CLASSIFIERS[name](n_jobs=n_jobs).fit(X, y).decision_function(X[:600])


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("data", DATA)
@pytest.mark.large
def test_any_number_of_threads_gives_the_same_bits(name, data):
    alone = scores_of(name, data, 1)
    for n_jobs in (2, 5):
        assert_array_equal(scores_of(name, data, n_jobs), alone)


@pytest.mark.parametrize(
    "model", [LinearSVR(), LinearSVC(penalty="l1"), NuSVC(), SVR(), NuSVR(), OneClassSVM()], ids=str
)
@pytest.mark.parametrize(
    "data", [documents(1500, length=120), blobs(3000, 12, 2, 0.5)], ids=["text", "tall"]
)
@pytest.mark.large
def test_threads_change_no_bit_in_the_rest_of_the_family(model, data):
    score = getattr(model, "decision_function", model.predict)
    scores = [model.set_params(n_jobs=n_jobs).fit(*data) and score(data[0]) for n_jobs in (1, 3)]
    assert_array_equal(*scores)


@each("job", JOBS)
def test_threads_change_no_bit_in_any_job(job, tmp_path):
    call = job(600, tmp_path)
    assert pickle.dumps(call(n_jobs=3)) == pickle.dumps(call(n_jobs=1))


@pytest.mark.parametrize("name", ["ovr", "ranking", "rbf"])
@pytest.mark.large
def test_concurrent_fits_equal_a_lone_one(name):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: scores_of(name, "text", 2), range(8)))
    assert_array_equal(results, [scores_of(name, "text", 1)] * 8)


@pytest.mark.parametrize("path", saved_models.KEPT, ids=saved_models.kept_id)
def test_one_model_predicts_from_many_threads(path):
    rows = saved_models.RECIPES[path.stem][1]
    start = Barrier(6)

    def answers(model):
        methods = [getattr(model, name) for name in saved_models.METHODS if hasattr(model, name)]
        return [saved_models.plain(method(rows)) for method in methods]

    def race(model):
        start.wait(timeout=60)
        return [answers(model) for _ in range(2)]

    alone = answers(load(path))
    with ThreadPoolExecutor(6) as pool:
        # A model that was just loaded has yet to build its indexes.
        assert list(pool.map(race, [load(path)] * 6)) == [[alone] * 2] * 6


@pytest.mark.parametrize("name", [name for name in JOBS if name.endswith("predict")])
def test_long_predictions_overlap_safely(name, tmp_path):
    call = JOBS[name](600, tmp_path)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(call, [1, 2] * 4))
    assert_array_equal(results, [call(n_jobs=1)] * 8)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["ovr", "rbf"])
@pytest.mark.large
def test_children_can_fit_after_a_fork(name):
    parent = scores_of(name, "text", 2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        children = pool.starmap_async(scores_of, [(name, "text", 2)] * 2).get(timeout=120)
    assert_array_equal(children, [parent] * 2)
