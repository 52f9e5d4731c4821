"""Tuned models with an encoder beside their words, and the cascade."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from encoders import MEANINGS, TOPICS, VECTORS, Meanings, Noise, messages
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import softmargin
from softmargin import TableClassifier, TableRegressor, TextClassifier
from softmargin._core import base
from softmargin._core.arguments import Matrix, Supervision
from softmargin.estimators.validation import with_classes
from softmargin.training.data import TrainingRows
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearSettings
from softmargin.training.supervision import Supervisor

FEW, FRESH = messages(120), messages(600, 1)
MIXED, FRESH_MIXED = messages(1500, 2, 0.6), messages(3000, 3, 0.6)


@pytest.mark.parametrize("classes", [2, 5, 40])
@pytest.mark.parametrize("method", ["ovr", "crammer_singer", "tree"])
@pytest.mark.parametrize("C", [0.5, 300])
def test_a_dense_block_trains_as_if_it_were_spelt_out(classes, method, C):
    rng = np.random.default_rng(0)
    y = np.arange(400) % classes
    head = sparse.random_array((400, 900), density=0.01, rng=rng, dtype=np.float32).tocsr()
    tail = (rng.normal(size=(classes, 19))[y] + 2 * rng.normal(size=(400, 19))) / 8
    joined = Matrix.of(head).beside(tail)
    labels = y.astype(np.int32)
    loss = "hinge" if method == "crammer_singer" else "squared_hinge"
    settings = LinearSettings(C, loss, 1e-7, method, least_weight=0, beam_width=100)

    def scores(x):
        data = with_classes(
            TrainingRows(x, base.survey(x, False, Supervision(2)), np.ones(400), labels), y, None
        )
        return fit_linear(data, settings, Supervisor(2)).machines.scores(x, 2)

    assert_allclose(scores(joined), scores(Matrix.of(joined.array())), atol=0.01)


@pytest.mark.parametrize(
    "pins",
    [{}, {"encoder_share": 0.5}, {"encoder_share": 1}, {"encoder_kernel": "rbf"}, {"n_trees": 1}],
)
def test_an_encoder_knows_words_that_training_lacks(pins, tmp_path):
    model = TextClassifier(encoder=Meanings(), **pins).fit(*FEW)
    assert model.settings_.items() >= pins.items()
    assert model.score(*FRESH) > 0.95
    explanation = model.explain(FRESH[0][0])
    assert [term.kind for term in explanation.terms].count("embedding") == 1
    assert explanation.score == pytest.approx(model.decision_function(FRESH[0][:1]).max(), abs=1e-4)
    model.save(tmp_path / "model")
    opened = softmargin.load(tmp_path / "model", encoder=Meanings())
    assert_array_equal(opened.predict_proba(FRESH[0]), model.predict_proba(FRESH[0]))
    with pytest.raises(ValueError, match="encoder=that_object"):
        softmargin.load(tmp_path / "model")
    with pytest.raises(ValueError, match="other embeddings"):
        softmargin.load(tmp_path / "model", encoder=Noise())


def test_a_useless_encoder_is_dropped():
    model, words = (TextClassifier(encoder=own).fit(*MIXED) for own in (Noise(), None))
    assert model.settings_["encoder_share"] == 0
    assert_array_equal(model.predict(FRESH[0]), words.predict(FRESH[0]))
    assert model.set_params(encoder=Meanings()).refit(*MIXED).score(*FRESH) > 0.95


def test_texts_of_unknown_words_reach_the_encoder():
    texts, topics = messages(1500, 0, 0.6)
    model = TextClassifier(encoder=Meanings(), characters=None)
    model.fit(texts, topics, validation=FRESH_MIXED)
    assert model.score(*FRESH) > 0.98


def test_each_text_is_encoded_once_and_a_cache_spares_that(tmp_path):
    texts, topics = FEW
    model = TextClassifier(encoder=Meanings(), encoder_cache=tmp_path / "cache")
    model.fit(texts * 2, np.tile(topics, 2))
    assert sorted(text for text in model.encoder.seen if text in texts) == sorted(texts)
    model.encoder.seen.clear()
    model.refit([*texts, "w1 w7"], [*topics, 1])
    assert "w1 w7" in model.encoder.seen
    assert len(model.encoder.seen) < 20
    lookalike = Meanings(np.vstack([VECTORS[:1], VECTORS[:0:-1]]))
    assert clone(model).set_params(encoder=lookalike).fit(*FEW).score(*FRESH) > 0.9
    other = clone(model).set_params(encoder=Noise(), encoder_share=1).fit(*FEW)
    assert other.validation_score_ < 0.5
    (tmp_path / "notes").write_text("Not a cache, and not to be lost.")
    with pytest.raises(OSError, match="cannot serve as a cache"):
        model.set_params(encoder_cache=tmp_path / "notes").fit(*FEW)
    assert (tmp_path / "notes").read_text().startswith("Not a cache")


@pytest.mark.parametrize("classes", [2, TOPICS])
def test_the_cascade_spares_the_encoder_and_keeps_its_promises(classes, tmp_path):
    rng = np.random.default_rng(0)
    y, truth = (
        np.where(rng.random(len(t)) < 0.05, t + 1, t) % classes for t in (MIXED[1], FRESH_MIXED[1])
    )
    model = TextClassifier(encoder=Meanings(), encoder_share=0.5).fit(MIXED[0], y)
    texts = FRESH_MIXED[0]
    model.encoder.seen.clear()
    chances, labels = model.predict_proba(texts), model.predict(texts)
    assert len(set(model.encoder.seen)) < 0.6 * len(texts)
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(labels == truth), abs=0.03)
    assert_allclose([model.predict_proba([t])[0] for t in texts[:40]], chances[:40], atol=1e-6)
    sure = np.array(model.predict(texts, precision=0.85), object)
    assert np.mean((sure == truth)[np.not_equal(sure, None)]) > 0.85
    for text, scores in zip(texts[:10], model.decision_function(texts[:10]), strict=True):
        best = abs(scores) if classes == 2 else scores.max()
        assert model.explain(text).score == pytest.approx(best, abs=1e-4)
    model.save(tmp_path / "model")
    opened = softmargin.load(tmp_path / "model", encoder=Meanings())
    assert_array_equal(opened.predict_proba(texts), chances)

    model.set_params(cascade=False).encoder.seen.clear()
    assert np.mean(model.predict(texts) == labels) > 0.99
    assert set(model.encoder.seen) == set(texts)


def test_several_labels_a_row():
    def tagged(seed):
        (first, a), (second, b) = messages(700, seed, 0.5), messages(700, seed + 1, 0.5)
        texts = [f"{one} {other}" for one, other in zip(first, second, strict=True)]
        return texts, [sorted({int(x), int(z)}) for x, z in zip(a, b, strict=True)]

    model, words = (TextClassifier(encoder=own).fit(*tagged(0)) for own in (Meanings(), None))
    assert model.score(*tagged(2)) > words.score(*tagged(2)) + 0.05


@pytest.mark.parametrize("columns", [["text"], ["text", "size"]])
def test_tables_of_classes_and_of_numbers(columns, tmp_path):
    def table(texts, topics):
        size = np.random.default_rng(len(texts)).normal(size=len(texts))
        target = 100 * MEANINGS[topics, 0] + 50 * size * (len(columns) - 1)
        return pd.DataFrame({"text": texts, "size": size})[columns], target

    (rows, target), (fresh, truth) = table(*FEW), table(*FRESH)
    model = TableRegressor(encoder=Meanings()).fit(rows, target)
    assert model.score(fresh, truth) > 0.7
    model.save(tmp_path / "model")
    opened = softmargin.load(tmp_path / "model", encoder=Meanings())
    assert_array_equal(opened.predict(fresh), model.predict(fresh))
    assert TableClassifier(encoder=Meanings()).fit(rows, FEW[1]).score(fresh, FRESH[1]) > 0.9


def test_tiny_data_and_empty_texts():
    model = TextClassifier(encoder=Meanings()).fit(["w0 w6", "w1 w7", ""], ["a", "b", "b"])
    assert model.predict(["w13 w19 w25"]).tolist() == ["b"]
    assert len(model.predict([])) == 0


def test_what_makes_no_sense_is_refused():
    class Broken:
        def encode(self, texts):
            return np.full((len(texts), 3), np.nan)

    for options, cause in [
        ({"encoder": Broken()}, "NaN"),
        ({"encoder": 3}, "encode"),
        ({"encoder_share": 0.5}, "needs an `encoder`"),
        ({"encoder": Meanings(), "encoder_kernel": "rbf", "encoder_share": 0.5}, "embedding alone"),
    ]:
        with pytest.raises(ValueError, match=cause):
            TextClassifier(**options).fit(*FEW)
    with pytest.raises(ValueError, match="is for text"):
        TableClassifier(encoder=Meanings()).fit(np.eye(4), [0, 1, 0, 1])


class Letters:
    """Plain arithmetic, since a kept model depends on it."""

    def encode(self, texts):
        return [[1 + text.count(letter) for letter in "aeiou"] for text in texts]


def test_a_kept_cascade_answers_as_it_did():
    folder = Path(__file__).parent / "saved" / "encoded"
    model = softmargin.load(folder / "cascade.model", encoder=Letters())
    kept = json.loads((folder / "cascade.json").read_text())
    assert_allclose(model.predict_proba(list(kept)), list(kept.values()), atol=1e-5)
