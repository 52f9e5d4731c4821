"""Running an encoder from its files, and knowing it again."""

import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from commands import run
from encoders import VECTORS, messages, onnx_folder
from numpy.testing import assert_allclose, assert_array_equal

import softmargin
from softmargin import TextClassifier
from softmargin.models.encoders import encoder as encoders
from softmargin.models.encoders.encoder import Encoder

pytest.importorskip("onnx")
POOLING, GENERAL = "1_Pooling/config.json", "config_sentence_transformers.json"
REFERENCE = {
    "My card hasn't arrived!": [-0.03637, 0.01669, 0.00942, 0.0298],
    "Café prices: €3.50 😀": [0.03233, -0.00431, 0.02523, 0.04722],
    "我喜欢猫": [-0.04705, 0.10833, 0.00804, 0.05181],
    "": [-0.11884, 0.0483, -0.00255, -0.01101],
}
PROMPT = {GENERAL: {"prompts": {"q": "query "}, "default_prompt_name": "q"}}


@pytest.mark.parametrize(
    ("files", "tokens", "pool"),
    [
        ({}, [1, 4, 5, 6, 2], np.mean),
        ({POOLING: {"pooling_mode_cls_token": True}}, [1], np.mean),
        ({POOLING: {"pooling_mode_max_tokens": True}}, [1, 4, 5, 6, 2], np.max),
        ({POOLING: {"pooling_mode": "lasttoken"}}, [2], np.mean),
        ({"sentence_bert_config.json": {"max_seq_length": 4}}, [1, 4, 5, 2], np.mean),
        (PROMPT, [1, 3, 4, 5, 6, 2], np.mean),
        (PROMPT | {POOLING: {"include_prompt": False}}, [4, 5, 6, 2], np.mean),
    ],
)
def test_the_models_own_pooling_limit_and_prompt_are_followed(files, tokens, pool, tmp_path):
    expected = pool(onnx_folder(tmp_path, files)[tokens], axis=0)
    found = Encoder.of(tmp_path).embed(["w7", "w0 w1 w2", "", "w9 w9 w9"], 2)[1]
    assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def test_what_cannot_be_run_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        Encoder.of(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match=r"needs tokenizer\.json"):
        Encoder.of(tmp_path)
    onnx_folder(tmp_path, {"modules.json": [{"type": "sentence_transformers.models.Dense"}]})
    with pytest.raises(ValueError, match="Dense module"):
        Encoder.of(tmp_path)
    monkeypatch.setattr(encoders, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"softmargin\[encoders\]"):
        Encoder.of(tmp_path)


def test_no_network_is_a_clear_error(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError("unreachable")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(OSError, match="Check its name and the network"):
        Encoder.of("owner/model")


def test_a_model_opens_with_its_own_encoder_alone(tmp_path):
    own, moved, other, path = (tmp_path / name for name in ("own", "moved", "other", "model"))
    onnx_folder(own, {"sentence_bert_config.json": {"max_seq_length": 8}})
    onnx_folder(other, vectors=VECTORS + 1e-3)
    texts, topics = messages(200)
    model = TextClassifier(encoder=own).fit([*texts, "w0 " * 50], [*topics, 0])
    assert any("sees only" in note for note in model.notes_)
    model.save(path)
    for copy in softmargin.load(path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(texts), model.predict_proba(texts))
    shutil.move(own, moved)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        softmargin.load(path)
    with pytest.raises(ValueError, match="other weights"):
        softmargin.load(path, encoder=other)
    softmargin.load(path, encoder=moved).save(path)
    assert_array_equal(softmargin.load(path).predict(texts), model.predict(texts))


def test_a_relative_folder_is_found_from_elsewhere(tmp_path, monkeypatch):
    onnx_folder(tmp_path / "tiny")
    monkeypatch.chdir(tmp_path)
    rows = messages(200)
    stored = pickle.dumps(TextClassifier(encoder="tiny").fit(*rows))
    monkeypatch.chdir("tiny")
    assert pickle.loads(stored).score(*rows) == pickle.loads(stored).refit(*rows).score(*rows) == 1


def test_the_command_trains_with_an_encoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx_folder(tmp_path / "tiny")
    for name, (texts, topics) in {"a": messages(900, 0, 0.6), "b": messages(200, 1, 0.6)}.items():
        pd.DataFrame({"text": texts, "label": [f"t{t}" for t in topics]}).to_csv(
            f"{name}.csv", index=False
        )
    assert run("train a.csv -o words.model").err.count("--encoder") == 1
    result = run("train a.csv --encoder tiny --encoder-cache cache --report a.html --json")
    assert result.json["settings"]["encoder_share"] > 0
    assert "--encoder" not in result.err
    for more in ("", "--no-cascade"):
        labels = [row["label"] for row in run(f"predict a.model b.csv {more}").rows]
        assert np.mean(labels == pd.read_csv("b.csv").label) > 0.95
    assert "tiny" in run("inspect a.model").out
    assert "embedding" in run("explain a.model", "w2999 w2993").out
    assert run("evaluate a.model b.csv").code == run("compare words.model a.model b.csv").code == 0
    again = run("train a.csv --settings-from a.model -o again.model --encoder-cache cache --json")
    assert again.json["settings"] == result.json["settings"]
    assert "uses no encoder" in run("predict words.model b.csv --encoder tiny").err
    assert run("export a.model --format liblinear -o out").code != 0
    shutil.move("tiny", "moved")
    assert "embedding" in run("explain a.model --encoder moved --no-cascade", "w0 w6").out


@pytest.mark.skipif("SOFTMARGIN_DOWNLOAD" not in os.environ, reason="It downloads a model.")
def test_a_real_model_agrees_with_sentence_transformers():
    """The reference is the first numbers that sentence-transformers gave."""
    found = Encoder.of("Xenova/all-MiniLM-L6-v2").embed(list(REFERENCE), 2)
    assert_allclose(found[:, :4], list(REFERENCE.values()), atol=2e-5)
