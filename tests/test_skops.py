"""skops and MLflow store a model with one trusted type, and what they load is checked."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from encoders import Meanings, messages
from pickled_objects import DOCUMENTS, Stiff, dot, pipeline
from saved_models import NAMES, RECIPES, TABLE, TARGETS, TEXTS, X, Y, fitted, visible
from sklearn.base import clone
from test_model_file import assert_same, edited

from softmargin import SVC, LinearSVC, TableClassifier, TableRegressor, TextClassifier
from softmargin.estimators.saving import RECORD_KEY, Savable
from softmargin.selection import PathSearchCV
from softmargin.text import ENGLISH_STOP_WORDS, TfidfVectorizer

skops = pytest.importorskip("skops.io")


def public_name(kind):
    return f"{kind.__module__}.{kind.__name__}"


def through_skops(model, *others):
    """Fails if more than the model's own class and the `others` must be trusted."""
    stored, trusted = skops.dumps(model), sorted(map(public_name, (type(model), *others)))
    assert skops.get_untrusted_types(data=stored) == trusted
    return skops.loads(stored, trusted=trusted)


@pytest.mark.parametrize("name", RECIPES)
def test_each_kind_comes_back_whole_fitted_or_not(name):
    model, rows = fitted(name), RECIPES[name][1]
    twin = through_skops(model)
    assert_same(visible(twin, rows), visible(model, rows))
    for own in twin, through_skops(clone(model)):
        assert_same(own.get_params(), model.get_params())


@pytest.mark.parametrize(
    ("model", "name", "expected"),
    [
        (TfidfVectorizer(stop_words=ENGLISH_STOP_WORDS), "stop_words", ENGLISH_STOP_WORDS),
        (SVC(class_weight={False: 1, True: 5}), "class_weight", {False: 1, True: 5}),
        (TableClassifier(text=pd.Index(["a", "b"])), "text", ["a", "b"]),
        (TextClassifier(encoder=Path("folder")), "encoder", "folder"),
    ],
)
def test_parameters_that_skops_has_no_trusted_form_for(model, name, expected):
    assert_same(getattr(through_skops(model), name), expected)
    assert type(getattr(pickle.loads(pickle.dumps(model)), name)) is type(getattr(model, name))


def test_the_users_own_code_is_listed_and_kept():
    model = edited(SVC(kernel=dot).fit(X, Y), owner="search team")
    assert_same(visible(twin := through_skops(model, dot), X), visible(model, X))
    assert twin.owner == "search team"
    assert through_skops(Stiff().fit(X, Y)).score(X, Y) == 1
    texts, topics = messages(120)
    model = TextClassifier(encoder=Meanings(), encoder_share=0.5).fit(texts, topics)
    assert_same(through_skops(model, Meanings).predict_proba(texts), model.predict_proba(texts))


def test_a_search_adds_only_its_estimator_and_scikit_learns_scorer():
    search = PathSearchCV(LinearSVC(), {"C": [0.1, 1]}, cv=2).fit(X, Y)
    twin = through_skops(search, LinearSVC, type(search.scorer_))
    assert twin.score(X, Y) == search.score(X, Y)


def stored_with(monkeypatch, change):
    state = (model := fitted("NuSVC")).__getstate__()
    change(state)
    with monkeypatch.context() as patch:
        patch.setattr(Savable, "__getstate__", lambda _: state)
        return skops.dumps(model)


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: np.ma.masked_greater(array, 9)])
def test_a_damaged_model_is_refused(monkeypatch, wrap):
    def damage(state):
        vectors = state[RECORD_KEY]["machines"]["support_vectors"]
        vectors["indices"] = wrap(10**6 * vectors["indices"])

    with pytest.raises(ValueError, match=r"support_vectors\.indices holds a value out of range"):
        skops.loads(stored_with(monkeypatch, damage), trusted=["softmargin.NuSVC"])


def test_a_skops_file_cannot_pass_for_a_pickle(monkeypatch):
    def mark(state):
        state[RECORD_KEY] = SimpleNamespace(state[RECORD_KEY])

    with pytest.raises(TypeError, match="SimpleNamespace"):
        skops.loads(stored_with(monkeypatch, mark), trusted=["softmargin.NuSVC"])


@pytest.fixture
def served(monkeypatch, folder):
    """A function that saves a model with MLflow, and opens it as a pyfunc."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    mlflow = pytest.importorskip("mlflow")

    def serve(model, example=None):
        steps = list(model) if hasattr(model, "steps") else [model]
        mlflow.sklearn.save_model(
            model,
            "model",
            serialization_format="skops",
            skops_trusted_types=[public_name(type(step)) for step in steps],
            signature=None if example is None else mlflow.models.infer_signature(example),
            pip_requirements=["softmargin"],
        )
        return mlflow.pyfunc.load_model("model")

    return serve


FRAME = pd.DataFrame({"message": DOCUMENTS})


@pytest.mark.large
@pytest.mark.parametrize("example", [None, TEXTS], ids=["no signature", "signature"])
@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (TextClassifier, DOCUMENTS),
        (TextClassifier, FRAME),
        (TableClassifier, FRAME),
        (pipeline, DOCUMENTS),
    ],
)
def test_mlflow_hands_over_texts_in_any_form(served, make, rows, example):
    pyfunc = served(make().fit(rows, NAMES[Y]), example)
    array = np.array(DOCUMENTS)
    for texts in DOCUMENTS, array, array[:, None], pd.Series(array), pd.DataFrame(array), FRAME:
        if not (example and texts is FRAME):  # The signature has no column of that name.
            assert pyfunc.predict(texts).tolist() == NAMES[Y].tolist()


@pytest.mark.large
def test_mlflow_hands_over_records(served):
    pyfunc = served(TextClassifier().fit(FRAME.to_dict("records"), NAMES[Y]))
    assert pyfunc.predict(FRAME.to_dict("records")).tolist() == NAMES[Y].tolist()


@pytest.mark.large
@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [(TableRegressor(text=["kind"], features=["b"]), TABLE, TARGETS), (SVC(), X, Y)],
)
def test_mlflow_hands_over_tables_and_numbers(served, model, rows, y):
    assert_same(served(model.fit(rows, y), rows).predict(rows), model.predict(rows))
