"""The default TextClassifier, from raw text, against scikit-learn's hand-tuned recipes."""

import numpy as np
import pytest
from recipes import words_and_characters
from sklearn import svm
from sklearn.feature_extraction import text
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

from softmargin import TextClassifier


def calibration_error(confidence, is_right, bins=15):
    bin_of_row = np.minimum((bins * confidence).astype(int), bins - 1)
    return np.abs(np.bincount(bin_of_row, confidence - is_right)).sum() / len(confidence)


@pytest.mark.parametrize("corpus", ["20news", "banking77", "wordnet", "imdb50k", "zh_shopping10"])
def test_text_fit(race, load, corpus):
    texts, y, test, y_test = load(f"{corpus}:text")
    ours, model = race.run(lambda: TextClassifier().fit(texts, y))
    peer = words_and_characters(text, svm, (1, 3) if corpus.startswith("zh") else (2, 5))
    theirs, _ = race.time(lambda: peer.fit(texts, y))
    is_right = model.predict(test) == y_test
    error = calibration_error(model.predict_proba(test).max(axis=1), is_right)
    note = f"{is_right.mean():.2%}, peer {peer.score(test, y_test):.2%}, ECE {error:.3f}"
    race.report(ours, {"scikit-learn": theirs}, note)


@pytest.mark.parametrize("corpus", ["reuters21578"])
def test_several_labels(race, load, corpus):
    texts, y, test, y_test = load(f"{corpus}:text")
    lists, test_lists = ([labels.split("|") for labels in part] for part in (y, y_test))
    marks = MultiLabelBinarizer().fit(lists).transform
    peer = make_pipeline(text.TfidfVectorizer(), OneVsRestClassifier(svm.LinearSVC()))
    ours, model = race.run(lambda: TextClassifier().fit(texts, lists))
    theirs, _ = race.time(lambda: peer.fit(texts, marks(lists)))
    f1, peer_f1 = (
        f1_score(marks(test_lists), guesses, average="micro")
        for guesses in (marks(model.predict(test)), peer.predict(test))
    )
    assert f1 > peer_f1
    race.report(
        ours, {"scikit-learn, untuned words": theirs}, f"micro-F1 {f1:.2%}, peer {peer_f1:.2%}"
    )


@pytest.mark.parametrize("corpus", ["banking77"])
def test_thousand_single_texts(race, load, corpus, tmp_path):
    fasttext = pytest.importorskip("fasttext")
    texts, y, test, _ = load(f"{corpus}:text")
    singles = [[one] for one in test[::3][:1000]]
    lines = tmp_path / "train.txt"
    lines.write_text(
        "".join(f"__label__{label} {one}\n" for label, one in zip(y, texts, strict=True))
    )
    fast = fasttext.train_supervised(str(lines), wordNgrams=2, epoch=25, lr=0.5, verbose=0)
    model = TextClassifier().fit(texts, y)
    pipeline = make_pipeline(text.TfidfVectorizer(), svm.LinearSVC()).fit(texts, y)

    ours, _ = race.run(lambda: [model.predict(single) for single in singles])
    for name, peer in {"scikit-learn": pipeline, "fastText": fast}.items():
        theirs, _ = race.time(lambda peer=peer: [peer.predict(single) for single in singles])
        race.report(ours, {name: theirs}, f"{1000 * ours:.1f} µs, peer {1000 * theirs:.1f} µs")
