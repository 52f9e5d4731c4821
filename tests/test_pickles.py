"""Pickles of every release open, and those of this one name nothing private."""

import copy
import io
import pickle
import subprocess
import sys
import tracemalloc
from enum import Enum

import joblib
import numpy as np
import pytest
from pickled_objects import DOCUMENTS, OBJECTS, SVMLIGHT_MODEL, Stiff, kept
from saved_models import (
    CSR,
    PICKLES,
    RECIPES,
    RELEASED,
    TEXTS,
    X,
    Y,
    assert_as_kept,
    fitted,
    visible,
)
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from test_model_file import assert_same, edited

import softmargin
from softmargin import SVC, LinearSVC, TextClassifier, selection, text
from softmargin.estimators import saving
from softmargin.text import CountVectorizer, TfidfVectorizer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

PUBLIC = {(m.__name__, name) for m in (softmargin, text, selection) for name in m.__all__}
RESULTS = ("Report", "Split", "Explanation", "Suspect", "Term", "Abstention")
MODELS = [name for name in OBJECTS if not name.startswith(RESULTS)]


def through_pickle(model):
    """Fails if the pickle names anything private of ours."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert (module, name) in PUBLIC or not module.startswith("softmargin")
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(pickle.dumps(model))).load()


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_pickle_has_all_that_a_model_file_holds(name, tmp_path):
    model, rows = kept(f"{name}.pickle"), RECIPES[name][1]
    model.save(tmp_path / "model")
    assert_same(visible(softmargin.load(tmp_path / "model"), rows), visible(model, rows))


@pytest.mark.parametrize("name", OBJECTS)
def test_what_only_a_pickle_can_hold_still_opens(name):
    _, see = OBJECTS[name]
    assert_as_kept(see(kept(name)), PICKLES / name)
    assert_as_kept(see(copy.deepcopy(kept(name))), PICKLES / name)


def test_a_released_model_of_an_svmlight_file_opens():
    assert_as_kept(visible(softmargin.load(SVMLIGHT_MODEL), CSR), PICKLES / SVMLIGHT_MODEL.name)


@pytest.mark.parametrize(
    ("load", "name"), [("pickle", "Suspect.pickle"), ("joblib", "Pipeline-tuned.joblib")]
)
def test_a_released_pickle_opens_before_softmargin_is_imported(load, name):
    code = f"import sys, {load}; print(ascii({load}.load(open(sys.argv[1], 'rb'))))"
    command = [sys.executable, "-W", "ignore", "-c", code, PICKLES / name]
    assert subprocess.check_output(command, text=True, timeout=120) == f"{kept(name)!a}\n"


def test_a_parameter_that_a_pickle_lacks_takes_its_default():
    state = SVC(C=3).__getstate__()
    del state["max_time"]
    model = SVC.__new__(SVC)
    model.__setstate__(state)
    assert model.get_params() == SVC(C=3).get_params()


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("duplicate", [through_pickle, copy.deepcopy, copy.copy])
def test_each_kind_comes_back_whole(name, duplicate):
    model, rows = fitted(name), RECIPES[name][1]
    seen, twin = visible(model, rows), duplicate(model)
    assert type(twin) is type(model)
    assert vars(twin).keys() == vars(model).keys()
    assert_same(twin.get_params(), model.get_params())
    assert_same(visible(twin, rows), seen)


@pytest.mark.parametrize("name", MODELS)
def test_callables_subclasses_and_searches_come_back(name):
    make, see = OBJECTS[name]
    model = make()
    assert_same(see(through_pickle(model)), see(model))
    assert_as_kept(see(through_pickle(kept(name))), PICKLES / name)


def test_changed_and_invalid_parameters_and_the_users_attributes_are_kept():
    model = edited(SVC().fit(X, Y), C=-1, kernel="poly", owner={"team": 7}, _cache=[1])
    twin = through_pickle(model)
    assert (twin.C, twin.kernel, twin.owner, twin._cache) == (-1, "poly", {"team": 7}, [1])
    assert_same(visible(twin, X), visible(model, X))


def test_assigned_attributes_are_kept_even_if_they_are_unsound():
    model = edited(LinearSVC().fit(X, Y), intercept_=np.nan, classes_=[7, 7, 9], n_iter_="many")
    twin = through_pickle(model)
    assert np.isnan(twin.intercept_).all()
    assert (twin.classes_, twin.n_iter_) == ([7, 7, 9], "many")
    assert through_pickle(edited(fitted("TfidfVectorizer"), idf_=[1])).idf_.tolist() == [1]


@pytest.mark.parametrize("half", [{"vocabulary_": ["late"]}, {"idf_": [2]}])
def test_a_vectorizer_that_was_half_assigned_can_be_completed(half):
    twin = through_pickle(edited(TfidfVectorizer(norm=None), **half))
    with pytest.raises(NotFittedError):
        twin.transform(TEXTS)
    rest = {"idf_": [2]} if "vocabulary_" in half else {"vocabulary_": ["late"]}
    assert edited(twin, **rest).transform(["late"]).sum() == 2


def test_pickling_fits_nothing():
    model = CountVectorizer(vocabulary=["late"])
    assert vars(through_pickle(model)) == vars(model) == model.get_params()


def test_metadata_requests_are_kept():
    with config_context(enable_metadata_routing=True):
        model = LinearSVC().set_fit_request(sample_weight="weights").fit(X, Y)
        requests = through_pickle(model).get_metadata_routing().fit.requests
    assert requests["sample_weight"] == "weights"


class Word(str, Enum):  # noqa: UP042, since its str() is not its value
    ANT, BEE, CAT, RBF, OVO = "ant", "bee", "cat", "rbf", "ovo"


def test_members_of_an_enum_are_pickled_as_such_and_saved_as_strings(tmp_path):
    labels = np.array(list(Word), object)[Y]
    for model, rows in [
        (SVC(kernel=Word.RBF, multi_class=Word.OVO), X),
        (TextClassifier(), DOCUMENTS),
    ]:
        predicted = model.fit(rows, labels).predict(rows)
        assert through_pickle(model).predict(rows)[0] is predicted[0]
        model.save(tmp_path / "model")
        assert softmargin.load(tmp_path / "model").predict(rows).tolist() == predicted.tolist()


class Restoring(Stiff):
    def __setstate__(self, state):
        vars(self).update(state)


class Forgetting(Stiff):
    def __getstate__(self):
        return {**super().__getstate__(), "log": None}


@pytest.mark.parametrize("kind", [Restoring, Forgetting])
def test_a_subclass_may_pickle_in_its_own_way(kind):
    model = kind().fit(X, Y)
    assert_same(visible(pickle.loads(pickle.dumps(model)), X), visible(model, X))


def test_a_newer_pickle_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT_VERSION", 99)
        newer = pickle.dumps(fitted("SVC"))
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade softmargin"):
        pickle.loads(newer)


def test_large_arrays_are_not_copied():
    model = LinearSVC().fit(sparse.eye_array(3, 2**18, format="csr"), [0, 1, 2])
    model.coef_ = weights = np.random.default_rng(0).random((3, 2**18))
    buffers = []
    tracemalloc.start()
    try:
        twin = pickle.loads(pickle.dumps(model, 5, buffer_callback=buffers.append), buffers=buffers)
        assert tracemalloc.get_traced_memory()[1] < 0.1 * weights.nbytes
    finally:
        tracemalloc.stop()
    assert np.array_equal(twin.coef_, weights)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC-ranking", "TfidfVectorizer", "TextClassifier"])
def test_arrays_may_arrive_misaligned_or_mapped(name, tmp_path):
    model, rows, buffers = fitted(name), RECIPES[name][1], []
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"\0" + buffer.raw())[1:] for buffer in buffers]
    joblib.dump(model, tmp_path / "model")
    for twin in pickle.loads(pickled, buffers=shifted), joblib.load(tmp_path / "model", "r"):
        method = "transform" if hasattr(model, "transform") else "decision_function"
        assert_same(getattr(twin, method)(rows), getattr(model, method)(rows))
