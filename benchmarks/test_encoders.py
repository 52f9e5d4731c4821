"""`TextClassifier(encoder=...)` against the same encoder under a logistic regression."""

from functools import partial

import numpy as np
import pytest
from corpora import read_texts
from sklearn.linear_model import LogisticRegression
from timing import RESULTS, best_time

from softmargin import TextClassifier
from softmargin.models.encoders.encoder import Encoder
from softmargin.system.resources import thread_count

MINI = "Xenova/all-MiniLM-L6-v2"
ENCODERS = {"float32": MINI, "int8": f"{MINI}/onnx/model_quantized.onnx"}
INTENTS = ["banking77", "clinc150", "hwu64"]
# The part to train on, and the steps through it and through the test part.
SETS = {name: (name, "train", 1, 1) for name in [*INTENTS, "tweeteval_emotion"]}
SETS |= {f"{name}:10": (name, "train10", 1, 1) for name in INTENTS}
SETS |= {"zh_shopping10": ("zh_shopping10", "train", 25, 8), "20news": ("20news", "train", 28, 19)}
once = partial(best_time, patience=1e-9)


@pytest.fixture
def read(request):
    def read_or_skip(name, part, step=1, *, in_scope=True):
        path = request.config.getoption("--data") / "text" / f"{name}.{part}.tsv.xz"
        if not path.exists():
            pytest.skip(f"No {path}. docs/benchmarks.md says where the sets are from.")
        texts, labels = read_texts(path)
        rows = np.flatnonzero((labels != "oos") | (not in_scope))[::step]
        return [texts[row] for row in rows], labels[rows]

    return read_or_skip


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("weights", ENCODERS)
def test_encoder(read, weights, name):
    source, part, step, test_step = SETS[name]
    (texts, y), (test, truth) = read(source, part, step), read(source, "test", test_step)
    embed = partial(Encoder.of(ENCODERS[weights]).embed, threads=thread_count(None))
    encoding, vectors = once(lambda: embed(texts))
    peer = LogisticRegression(alpha=1 / 30, max_iter=1000).fit(vectors, y)
    peer_time, by_peer = once(lambda: peer.predict(embed(test)))
    fit, model = once(lambda: TextClassifier(encoder=ENCODERS[weights]).fit(texts, y))
    own_time, by_cascade = once(lambda: model.predict(test))
    by_all = model.set_params(cascade=False).predict(test)
    by_words = TextClassifier().fit(texts, y).predict(test)
    answers = {"ours": by_cascade, "no cascade": by_all, "peer": by_peer, "words": by_words}
    RESULTS.append(
        [
            f"{name} {weights}",
            ", ".join(f"{who} {100 * np.mean(own == truth):.1f}" for who, own in answers.items()),
            f"fit {fit:.1f} s, encoding {encoding:.1f} s",
            f"texts a second {len(test) / own_time:.0f}, peer {len(test) / peer_time:.0f}",
            str([value for key, value in model.settings_.items() if "encoder" in key]),
        ]
    )


def test_out_of_scope(read):
    """As its authors do, the threshold is the most accurate on the validation file."""
    model = TextClassifier(encoder=MINI).fit(*read("clinc150", "train"))

    def answers(part):
        texts, truth = read("clinc150", part, in_scope=False)
        labels, chances = (column[:, 0] for column in model.top_k(texts, 1))
        return lambda least: np.where(chances < least, "oos", labels) == truth, truth == "oos"

    is_right, _ = answers("val")
    least = max(np.linspace(0, 1, 101), key=lambda least: is_right(least).mean())
    is_right, is_out = answers("test")
    inside, outside = (100 * is_right(least)[rows].mean() for rows in (~is_out, is_out))
    RESULTS.append(["clinc150", f"in scope {inside:.1f}, out-of-scope recall {outside:.1f}"])
