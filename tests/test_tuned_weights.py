"""A tuned model's features and weights give its scores."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from encoders import Meanings, messages
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import KEPT, RECIPES, kept_id
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from texts import alarms, tagged, tickets

import softmargin
from softmargin import TableClassifier, TableRegressor, TextClassifier
from softmargin.models import machines

TEXTS, LABELS = tickets(150, signal=0.4)
RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(150, 3)) + (LABELS[:, None] == np.unique(LABELS)[:3])
TABLE = pd.DataFrame(
    {
        "subject": [text[:20] for text in TEXTS],
        "body": TEXTS,
        "days": np.where(np.arange(150) % 9, NUMBERS[:, 0], np.nan),
        "shop": RNG.choice(["Oslo", "Riga"], 150),
    }
)
COLUMNS = {"text": ["subject", "body"], "features": ["days", "shop"], "C": 1}
MIXED, TOPICS = messages(1500, 2, 0.6)
ENCODER = {"encoder_share": 0.5, "encoder_C": 1, "C": 1, "characters": None}
CASES = {
    "two classes": (TextClassifier(C=1), TEXTS, LABELS == "login"),
    "many classes": (TextClassifier(C=1), TEXTS, LABELS),
    "ranking": (TextClassifier(C=1, loss="ranking"), TEXTS, LABELS),
    "label sets": (TextClassifier(C=1), *tagged(150)),
    "shifted": (TextClassifier(C=1, aim="macro_f1", class_weight=None), *alarms(1500)),
    "table": (TableClassifier(**COLUMNS), TABLE, LABELS),
    "regression": (TableRegressor(**COLUMNS), TABLE, NUMBERS[:, 1]),
    "array": (TableClassifier(kernel="linear"), NUMBERS, LABELS),
    "matrix": (TableRegressor(kernel="linear"), sparse.csr_array(NUMBERS), NUMBERS[:, 1]),
    "embedding": (TextClassifier(encoder=Meanings(), encoder_share=1), *messages(120)),
    "cascade": (TextClassifier(encoder=Meanings(), **ENCODER), MIXED, TOPICS),
    "cascade of sets": (
        TextClassifier(encoder=Meanings(), **ENCODER),
        MIXED,
        [[topic, "even"] if int(topic) % 2 else [topic] for topic in TOPICS.astype(str).tolist()],
    ),
}


@cache
def fitted(name):
    model, X, y = CASES[name]
    return clone(model).fit(X, y)


def assert_linear(model, X):
    scores = model.decision_function(X) if is_classifier(model) else model.predict(X)
    features = model.transform(X)
    product = features @ model.coef_.T + model.intercept_
    is_binary = is_classifier(model) and scores.ndim == 1
    assert_allclose(product[:, 0] if is_binary else product, scores, atol=1e-5, strict=True)
    assert len(set(model.get_feature_names_out())) == features.shape[1]


@pytest.mark.parametrize("name", CASES)
def test_features_times_weights_are_the_scores(name):
    X = CASES[name][1]
    assert_linear(fitted(name), X)
    assert_linear(fitted(name), X[:1])


def test_the_intercepts_include_a_shifted_threshold():
    model = fitted("shifted")
    assert model._fit.model.decision.shifts.any()
    assert_allclose(model.decision_function([""]), model.intercept_)


@pytest.mark.parametrize("name", ["cascade", "cascade of sets"])
def test_a_cascade_encodes_only_the_rows_that_it_passes_on(name, monkeypatch):
    model, texts = fitted(name), messages(200, 5, 0.6)[0]
    model.encoder.seen.clear()
    is_first = model.transform(texts).toarray()[:, -1] == 1
    assert model.get_feature_names_out()[-1] == "first stage"
    assert 0 < is_first.sum() < len(texts)
    assert set(model.encoder.seen) == set(np.array(texts)[~is_first])
    monkeypatch.setattr(model, "cascade", False)
    assert model.get_feature_names_out()[-1] == "embedding:15"
    assert_linear(model, texts)


@pytest.mark.parametrize("name", ["many classes", "regression", "cascade"])
def test_large_weights_are_sparse(name, monkeypatch):
    monkeypatch.setattr(machines, "LARGEST_DENSE_COEFFICIENTS", 0)
    assert sparse.issparse(fitted(name).coef_) == (name != "regression")
    assert_linear(fitted(name), CASES[name][1])


@pytest.mark.parametrize(
    "path",
    [p for p in KEPT if p.stem.startswith(("TextClassifier", "TableModel-", "TableRegressor"))],
    ids=kept_id,
)
def test_a_saved_model_has_weights_unless_it_is_a_tree(path):
    model = softmargin.load(path)
    if path.stem.endswith("tree"):
        with pytest.raises(AttributeError, match=r"label trees.*n_trees=0"):
            _ = model.coef_
    else:
        assert_linear(model, RECIPES[path.stem][1])


def test_a_pairwise_model_has_weights_for_each_pair_whose_votes_are_the_scores():
    model = TableClassifier(kernel="linear", multi_class="ovo").fit(NUMBERS, LABELS)
    outputs = model.transform(NUMBERS) @ model.coef_.T + model.intercept_
    first, second = np.array(list(itertools.combinations(range(4), 2))).T
    votes = np.eye(4)[np.where(outputs > 0, first, second)].sum(axis=1)
    assert_array_equal(votes, model.decision_function(NUMBERS).round())


@pytest.mark.parametrize("attribute", ["coef_", "intercept_"])
def test_a_kernel_model_has_features_but_no_weights(attribute):
    model = TableClassifier(kernel="rbf", C=1, gamma=1).fit(NUMBERS, LABELS)
    assert model.transform(NUMBERS).shape == (150, 3)
    with pytest.raises(AttributeError, match=r"rbf kernel.*kernel='linear'"):
        getattr(model, attribute)
    with pytest.raises(NotFittedError):
        getattr(clone(model), attribute)


def test_names_say_what_each_feature_is():
    row = {"subject": ["w1"], "body": ["w2"], "days": [None], "shop": ["Oslo"]}
    model = fitted("table")
    names = set(model.get_feature_names_out()[model.transform(row).nonzero()[1]])
    assert {"word[subject]:w1", "word[body]:w2", "days is missing", "shop = oslo"} <= names
    assert {"word:w1", "word:w2"} <= names


def test_a_term_of_only_one_row_is_named_by_its_hash():
    model = TextClassifier(C=1).fit([*TEXTS[1:], "swordfish"], LABELS)
    names = model.get_feature_names_out()
    assert not any("swordfish" in name for name in names)
    assert any(name.startswith("word:#") for name in names[model.transform(["swordfish"]).indices])


def test_names_stay_distinct_whatever_the_columns_are_called():
    clashing = {"shop = oslo": NUMBERS[:, 0], "shop = oslo (2)": NUMBERS[:, 1], "shop": TABLE.shop}
    model = TableClassifier(features=list(clashing), kernel="linear").fit(clashing, LABELS)
    expected = ["shop = oslo", "shop = oslo (2)", "shop = oslo (3)", "shop = riga"]
    assert sorted(model.get_feature_names_out()) == expected


def test_the_callers_matrix_is_not_handed_back():
    X = CASES["matrix"][1]
    assert not np.shares_memory(fitted("matrix").transform(X).data, X.data)


def test_fit_transform_takes_texts_that_can_be_read_only_once():
    features = TextClassifier(C=1).fit_transform(iter(TEXTS), LABELS)
    assert_array_equal(features.toarray(), fitted("many classes").transform(TEXTS).toarray())


def test_no_rows_give_no_features():
    assert fitted("cascade").transform([]).shape == (0, fitted("cascade").coef_.shape[1])


def test_a_pipeline_passes_names_on_and_can_give_data_frames():
    frame = pd.DataFrame(NUMBERS, columns=["a", "b", "c"], index=range(7, 157))
    pipeline = make_pipeline(StandardScaler(), TableClassifier(kernel="linear")).fit(frame, LABELS)
    assert pipeline.get_feature_names_out().tolist() == ["a", "b", "c"]
    assert pipeline[-1].get_feature_names_out().tolist() == ["x0", "x1", "x2"]
    with pytest.raises(ValueError, match="3 columns of X, but has 1"):
        pipeline[-1].get_feature_names_out(["a"])
    features = pipeline.set_output(transform="pandas").fit(frame, LABELS).transform(frame)
    assert (list(features), features.index[0]) == (["a", "b", "c"], 7)


def test_a_model_of_text_predicts_whatever_the_output_setting_and_can_feed_another_step():
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(TextClassifier(C=1)).set_output(transform="pandas")
        assert pipeline.fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1
    y = 1 * (LABELS == "login")
    assert make_pipeline(TextClassifier(C=1), Ridge()).fit(TEXTS, y).score(TEXTS, y) > 0.7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_general,
        estimator_checks.check_transformer_data_not_an_array,
        estimator_checks.check_transformers_unfitted,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learns_checks_of_transformers(kind, check):
    check(kind.__name__, kind(kernel="linear", C=1))
