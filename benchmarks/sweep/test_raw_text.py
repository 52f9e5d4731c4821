"""TextClassifier. Its default fit is a search, and so is the peer's in that race."""

import fasttext
import numpy as np
import pytest
from linear_peers import THREADS
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from softmargin import TextClassifier

PINNED = {
    "punctuation": False,
    "word_ngrams": 2,
    "characters": "char_wb",
    "char_ngrams": (2, 5),
    "weighting": "idf",
    "loss": "squared_hinge",
    "C": 0.5,
    "class_weight": None,
}


def recipe():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=0.5))


def search(jobs):
    grid = {"featureunion__tfidfvectorizer-2": ["drop", recipe()[0].transformer_list[1][1]]}
    grid["linearsvc__C"] = [0.5, 2, 8]
    return GridSearchCV(recipe(), grid, cv=ShuffleSplit(1, random_state=0), n_jobs=jobs)


def sample(load, rows, classes):
    texts, y, test, y_test = map(np.array, load("banking77:text"))
    is_kept, is_tested = (np.isin(labels, np.unique(y)[:classes]) for labels in (y, y_test))
    kept = np.random.default_rng(0).choice(is_kept.nonzero()[0], rows, replace=False)
    return texts[kept].tolist(), y[kept], test[is_tested].tolist(), y_test[is_tested]


@pytest.mark.parametrize(("rows", "classes"), [(100, 4), (3000, 30)])
@pytest.mark.parametrize("settings", ["searched", "pinned"])
def test_fit(sweep, load, settings, rows, classes):
    texts, y, test, y_test = sample(load, rows, classes)
    ours = TextClassifier(**PINNED) if settings == "pinned" else TextClassifier()
    theirs = recipe() if settings == "pinned" else search(THREADS if rows > 100 else 1)
    theirs.fit(texts[:100], y[:100])  # A search starts its processes.
    seconds, peer = (sweep.time(lambda m=model: m.fit(texts, y))[0] for model in (ours, theirs))
    accuracy, rival = ((model.predict(test) == y_test).mean() for model in (ours, theirs))
    assert accuracy > rival - 0.03
    note = f"{accuracy:.1%}, peer {rival:.1%}"
    if settings == "searched":
        note += f"; {len(ours.trials_)} trials, peer 6"
    case = f"{rows:,} short texts, {classes} classes, settings {settings}"
    sweep.add("TextClassifier", "fit", case, seconds, {"scikit-learn": peer}, note)


def test_predict(sweep, load, tmp_path):
    texts, y, test, _ = sample(load, 3000, 30)
    ours, theirs = TextClassifier(**PINNED).fit(texts, y), recipe().fit(texts, y)
    lines = (f"__label__{label} {text}\n" for label, text in zip(y, texts, strict=True))
    (path := tmp_path / "train.txt").write_text("".join(lines), encoding="utf-8")
    fast = fasttext.train_supervised(str(path), wordNgrams=2, bucket=100_000, lr=0.5, verbose=0)
    for batch in (test[:1], test):
        seconds, peer, fast_seconds = (
            sweep.time(lambda m=model, b=batch: m.predict(b))[0] for model in (ours, theirs, fast)
        )
        note = f"fastText, without characters, takes {fast_seconds:.3g} s"
        case = f"{len(batch):,} × a short text, 30 classes"
        peers = {"scikit-learn": peer} | ({"fastText": fast_seconds} if len(batch) > 1 else {})
        sweep.add("TextClassifier", "predict", case, seconds, peers, note)
