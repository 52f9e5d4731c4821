"""Encoders that need no download, and texts whose words they understand."""

import json
import zlib

import numpy as np

TOPICS, WORDS, WIDTH = 6, 3000, 16
MEANINGS = np.random.default_rng(0).normal(size=(TOPICS, WIDTH))
VECTORS = MEANINGS[np.arange(WORDS) % TOPICS] + np.random.default_rng(1).normal(size=(WORDS, WIDTH))
SPECIAL = ["[UNK]", "[CLS]", "[SEP]", "query"]


def messages(rows, seed=0, common=0.0):
    """Word w has topic w % TOPICS. Only the words of the `common` texts can be learnt."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(TOPICS, size=rows)
    sizes = np.where(rng.random(rows) < common, 12, WORDS // TOPICS)
    words = (TOPICS * rng.integers(size, size=4) + t for t, size in zip(topics, sizes, strict=True))
    return [" ".join(f"w{word}" for word in own) for own in words], topics


class Meanings:
    def __init__(self, vectors=VECTORS):
        self.vectors, self.seen = vectors, []

    def encode(self, texts):
        self.seen += texts
        known = [[int(w[1:]) for w in t.split() if w[1:].isdigit()] or [0] for t in texts]
        return np.array([self.vectors[words].mean(axis=0) for words in known])


class Noise:
    def encode(self, texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.default_rng(seed).normal(size=WIDTH) for seed in seeds])


def onnx_folder(folder, files=None, vectors=VECTORS):
    """A model that looks each token up. Returns its table, which starts with the SPECIAL ones."""
    from onnx import TensorProto, helper, numpy_helper, save

    table = np.vstack([np.eye(len(SPECIAL), WIDTH), vectors]).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "lookup",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["rows", "tokens", WIDTH])],
        [numpy_helper.from_array(table, "table")],
    )
    (folder / "1_Pooling").mkdir(parents=True)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
    save(model, folder / "model.onnx")
    terms = [*SPECIAL, *(f"w{word}" for word in range(WORDS))]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {term: number for number, term in enumerate(terms)},
        },
    }
    for name, content in ({"tokenizer.json": tokenizer} | (files or {})).items():
        (folder / name).write_text(json.dumps(content))
    return table
