"""A loaded model equals the saved one."""

import json
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from collections import OrderedDict
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_models import (
    CSR,
    FOLDER,
    KEPT,
    PICKLES,
    RECIPES,
    RELEASED,
    TARGETS,
    TEXTS,
    Command,
    X,
    Y,
    assert_as_kept,
    fitted,
    kept_id,
    visible,
)
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import softmargin
from softmargin import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM
from softmargin.loading import KINDS
from softmargin.models.file.container import write_container
from softmargin.models.file.record import open_model
from softmargin.models.file.values import read_value, value_record
from softmargin.text import CountVectorizer, HashingVectorizer, TfidfVectorizer


def assert_same(left, right):
    assert type(left) is type(right)
    if isinstance(left, np.random.RandomState):
        assert_same(left.get_state(), right.get_state())
    elif sparse.issparse(left):
        assert_same(left.toarray(), right.toarray())
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    elif isinstance(left, dict):
        assert_same(list(left.items()), list(right.items()))
    elif isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    else:
        assert left == right if isinstance(left, set | frozenset) else repr(left) == repr(right)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


@pytest.fixture
def round_trip(path):
    def check(model, rows):
        model.save(path)
        loaded = softmargin.load(path)
        assert type(loaded) is type(model)
        assert vars(loaded).keys() == vars(model).keys()
        assert_same(loaded.get_params(), model.get_params())
        assert_same(visible(loaded, rows), visible(model, rows))
        contents = path.read_bytes()
        loaded.save(path)
        assert path.read_bytes() == contents
        return loaded

    return check


@pytest.mark.parametrize("name", RECIPES)
def test_each_kind_comes_back_whole(name, round_trip):
    round_trip(fitted(name), RECIPES[name][1])


@pytest.mark.parametrize(
    "path", [*KEPT, *(PICKLES / f"{name}.pickle" for name in RELEASED)], ids=kept_id
)
def test_kept_files_still_open(path):
    (make, rows, _), is_pickled = RECIPES[path.stem], path.suffix == ".pickle"
    model = pickle.loads(path.read_bytes()) if is_pickled else softmargin.load(path)
    assert_as_kept(visible(model, rows), path)
    if not isinstance(make(), Command):
        expected = make()
        if path.parent.name.endswith("-1") and hasattr(model, "aim"):
            expected.aim = "accuracy"  # the default of that release
        assert_same(*(m.set_params(**seeds(m)).get_params() for m in (model, expected)))


def seeds(model):
    """Fitting moves a RandomState on."""
    return {"random_state": 0} if "random_state" in model.get_params() else {}


def test_every_kind_has_a_kept_file():
    assert {name.split("-")[0] for name in RECIPES} == {*KINDS, "TableModel"}


@pytest.mark.parametrize("method", ["ovr", "ovo", "crammer_singer"])
@pytest.mark.parametrize("labels", [Y, Y % 2])
@pytest.mark.parametrize("rows", [X, CSR.astype(np.float32)])
def test_every_strategy_comes_back(method, labels, rows, round_trip):
    weights = (Y > 0) + 0.0  # A class of three then has no weight.
    for model in (LinearSVC(), SVC(), SVC(kernel="linear")):
        model.set_params(multi_class=method, probability=True, class_weight="balanced")
        round_trip(model.fit(rows, labels, weights), rows)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-3, 9], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([-1, 2], np.float32),
        np.array(["", "\ud83d\ude00"]),
        np.array(["a\0", "\ud83d\ude00"], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array(["2020-01-01", "2021-01-01"], "M8[s]"),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
    ],
    ids=lambda classes: classes.dtype.name,
)
def test_classes_and_their_weights_keep_their_types(classes, round_trip):
    model = LinearSVC(class_weight={classes.tolist()[1]: 3})
    round_trip(model.fit(X, classes[Y % 2]), X)


def test_unusual_fits_come_back(round_trip):
    assert len(round_trip(SVR(epsilon=100).fit(X, TARGETS), X).support_) == 0
    round_trip(SVR(epsilon=100, kernel="linear").fit(CSR, TARGETS), X)
    round_trip(LinearSVR(epsilon=100).fit(X, TARGETS), X)
    round_trip(OneClassSVM(kernel="precomputed").fit(X @ X.T), X @ X.T)
    round_trip(SVC(C=np.float32(2), degree=np.int8(2), gamma=np.float16(1)).fit(X.tolist(), Y), X)
    round_trip(SVC().fit(X, Y).set_params(kernel="poly", multi_class="ovr"), X)
    assert sparse.issparse(round_trip(LinearSVC(penalty="l1").fit(X, Y).sparsify(), X).coef_)
    with pytest.warns(ConvergenceWarning):
        assert not round_trip(SVC(max_iter=1).fit(X, Y), X).converged_
    with pytest.warns(ConvergenceWarning):
        assert not round_trip(LinearSVC(max_iter=0).fit(X, Y), X).converged_


def test_a_loaded_model_resumes_as_the_saved_one_does(round_trip):
    model = LinearSVC(warm_start=True, random_state=np.random.RandomState(3)).fit(X, Y)
    loaded = round_trip(model, X)
    assert_same(*(visible(m.set_params(C=2).fit(X, Y), X) for m in (loaded, model)))


@pytest.mark.parametrize(
    "model",
    [
        CountVectorizer(vocabulary=["\ud83d\ude00", "\U0001f600", "", "late"], dtype="int16"),
        CountVectorizer(vocabulary=np.array(["late", "café"]), dtype=np.dtype(bool)),
        CountVectorizer(stop_words="english", token_pattern=r"\S+", ngram_range=[1, 2]),
        TfidfVectorizer(use_idf=False, stop_words=frozenset({"is", "the"}), max_df=0.9),
    ],
)
@pytest.mark.filterwarnings("ignore:.*will match nothing")
def test_vectorizers_come_back(model, round_trip):
    round_trip(model.fit(TEXTS), TEXTS)


def test_vectorizers_that_need_no_fit_are_saved_without_one(round_trip):
    round_trip(HashingVectorizer(n_features=8), TEXTS)
    round_trip(CountVectorizer(vocabulary=["late"]), TEXTS)
    assigned = TfidfVectorizer()
    assigned.vocabulary_, assigned.idf_ = ["late", "parcel"], [2, 3]
    round_trip(assigned, TEXTS)


def test_other_collections_become_plain_ones(path):
    terms, columns = ["late", "parcel"], {"late": 1, "parcel": 0}
    for given_terms, expected in [(pd.Series(terms), terms), (OrderedDict(columns), columns)]:
        CountVectorizer(vocabulary=given_terms).save(path)
        assert_same(softmargin.load(path).vocabulary, expected)


STRINGS = st.text(st.characters() | st.sampled_from("\ud83d\ude00\xff"), max_size=4)
KEYS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | STRINGS
NUMPY_INTEGERS = st.integers(0, 99).map(np.uint16)
LEAVES = st.one_of(
    KEYS,
    NUMPY_INTEGERS,
    st.floats(width=32).map(np.float32),
    st.sampled_from([np.nan, float, np.int8, np.dtype("f4"), np.str_("x"), np.True_]),
    st.sampled_from([date(2020, 1, 2), datetime(2020, 1, 2, 3), timedelta(1)]),
    st.just(np.array(["a", "bc"], "T")),
    *(
        st.lists(item, min_size=17, max_size=18)
        for item in (STRINGS, st.integers(), NUMPY_INTEGERS)
    ),
    st.sets(KEYS, max_size=3),
)


def nested(inner):
    lists = st.lists(inner, max_size=3)
    return lists | lists.map(tuple) | st.dictionaries(KEYS, inner, max_size=3)


@given(st.recursive(LEAVES, nested, max_leaves=5))
def test_any_value_keeps_its_type(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value"
    write_container(path, {"value": value_record(value)})
    with open_model(path) as record:
        assert_same(read_value(record, "value"), value)


def edited(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


class Derived(LinearSVC):
    pass


def dot(left, right):
    return left @ right.T


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (LinearSVC, NotFittedError, "'fit' before 'save'"),
        (CountVectorizer, NotFittedError, "not fitted"),
        (lambda: TfidfVectorizer(vocabulary=["a"]), NotFittedError, "not fitted"),
        (lambda: Derived().fit(X, Y), TypeError, "Derived is a subclass"),
        (lambda: SVC(kernel=dot).fit(X, Y), ValueError, "callable 'kernel'"),
        (lambda: edited(SVC(kernel=dot).fit(X, Y), kernel="rbf"), ValueError, "callable 'kernel'"),
        (lambda: HashingVectorizer(tokenizer=str.split), ValueError, "'tokenizer'.*callable"),
        (lambda: HashingVectorizer(analyzer=list), ValueError, "'analyzer'.*callable"),
        (lambda: CountVectorizer(vocabulary=iter("ab")), ValueError, "'vocabulary'.*iterator"),
        (lambda: edited(fitted("SVC"), C=-1), ValueError, "'C' parameter"),
        (lambda: edited(fitted("LinearSVC"), intercept_=np.nan), ValueError, "intercepts.*NaN"),
        (lambda: edited(fitted("TfidfVectorizer"), idf_=[1]), ValueError, "idf has shape"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(make, error, message, path):
    path.write_bytes(b"old")
    with pytest.raises(error, match=message):
        make().save(path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_a_file_is_on_the_disk_before_it_replaces_the_old_one(path, monkeypatch):
    def fail(descriptor):
        assert os.fstat(descriptor).st_size > 1000
        raise OSError("disk full")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        fitted("SVC").save(path)
    assert path.read_bytes() == b"old"


def test_a_large_model_is_not_copied_and_outlives_its_file(path):
    rows = sparse.csr_array(sparse.eye_array(3, 2**20))
    model = LinearSVC().fit(rows, [0, 1, 2])
    model.coef_ = weights = np.random.default_rng(0).random((3, 2**20))
    tracemalloc.start()
    try:
        model.save(path)
        assert tracemalloc.get_traced_memory()[1] < 0.1 * weights.nbytes
        loaded = softmargin.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1.1 * weights.nbytes
    finally:
        tracemalloc.stop()
    with open(path, "r+b") as file:
        file.seek(20_000_000)
        file.write(bytes(100))
    with pytest.raises(ValueError, match="checksum"):
        softmargin.load(path)
    path.write_bytes(b"")
    assert np.array_equal(loaded.coef_, weights)


@pytest.mark.posix
def test_a_model_passes_through_a_pipe(path):
    os.mkfifo(path)
    model = fitted("SVC")
    writer = threading.Thread(target=model.save, args=[path], daemon=True)
    writer.start()
    assert_same(visible(softmargin.load(path), X), visible(model, X))
    writer.join()


def test_the_predicting_part_is_read_without_scikit_learn_or_the_other_arrays(path):
    contents = bytearray((FOLDER / "LinearSVC-ranking.model").read_bytes())
    contents[-1] ^= 1  # the checksum of a training array
    path.write_bytes(contents)
    with pytest.raises(ValueError, match="checksum"):
        softmargin.load(path)
    code = f"""
import sys
from softmargin.models.file.predictor import read_predictor
from softmargin.models.file.record import open_model
with open_model(sys.argv[1]) as record:
    model = read_predictor(record)
print(model.map_outputs(model.features.rows({X.tolist()}), 1, model.decision.predict).tolist())
assert "sklearn" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", code, path], timeout=60)
    expected = json.loads((FOLDER / "LinearSVC-ranking.json").read_text())["predict"]
    assert json.loads(output) == expected
