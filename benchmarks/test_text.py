"""The vectorizers, with scikit-learn's pattern and with the default tokenizer."""

import pickle
import subprocess
import sys

import pytest
from sklearn.feature_extraction import text as peer

from softmargin import LinearSVC, text

PATTERN = r"(?u)\b\w\w+\b"
CASES = {
    "words": ("TfidfVectorizer", {}),
    "bigrams": ("TfidfVectorizer", {"ngram_range": (1, 2)}),
    "char_wb": ("TfidfVectorizer", {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    "hashing": ("HashingVectorizer", {"ngram_range": (1, 2)}),
}
PEAK = """
import pathlib, pickle, re, sys
from {module} import TfidfVectorizer

def megabytes(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(field + r":\\s*(\\d+)", status)[1]) / 1024

texts = pickle.load(sys.stdin.buffer)
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = megabytes("VmRSS")
TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts)
print(megabytes("VmHWM") - before)
"""


def peak_megabytes(module, texts):
    command = [sys.executable, "-c", PEAK.format(module=module.__name__)]
    return float(subprocess.check_output(command, input=pickle.dumps(texts)))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("corpus", ["20news", "imdb50k", "wordnet"])
def test_vectorize(race, load, corpus, case):
    train, _, test, _ = load(f"{corpus}:text")
    name, parameters = CASES[case]
    theirs, default = getattr(peer, name)(**parameters), getattr(text, name)(**parameters)
    same = getattr(text, name)(token_pattern=PATTERN, **parameters)

    ours, X = race.run(lambda: same.fit_transform(train))
    seconds, expected = race.time(lambda: theirs.fit_transform(train))
    assert abs(X - expected).max() < 1e-10
    note = f"default {seconds / race.time(lambda: default.fit_transform(train))[0]:.1f}×"
    if case == "bigrams":
        note += f"; {peak_megabytes(text, train):.0f} MB, peer {peak_megabytes(peer, train):.0f} MB"
    race.report(ours, {"scikit-learn": seconds}, note)
    if case == "hashing":
        return

    ours, X = race.time(lambda: same.transform(test))
    seconds, expected = race.time(lambda: theirs.transform(test))
    assert abs(X - expected).max() < 1e-10
    note = f"default {seconds / race.time(lambda: default.transform(test))[0]:.1f}×"
    race.report(ours, {"scikit-learn": seconds}, note, " transform")


@pytest.mark.parametrize("corpus", ["zh_shopping10"])
def test_unspaced_text(race, load, corpus):
    train, y, test, y_test = load(f"{corpus}:text")
    ours, theirs = (module.TfidfVectorizer(ngram_range=(1, 2)) for module in (text, peer))
    seconds, X = race.run(lambda: ours.fit_transform(train))
    peer_seconds, peer_X = race.time(lambda: theirs.fit_transform(train))
    accuracy = LinearSVC().fit(X, y).score(ours.transform(test), y_test)
    peer_accuracy = LinearSVC().fit(peer_X, y).score(theirs.transform(test), y_test)
    assert accuracy >= 0.88
    race.report(
        seconds, {"scikit-learn": peer_seconds}, f"{accuracy:.1%}, peer {peer_accuracy:.1%}"
    )
