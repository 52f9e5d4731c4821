"""How long Ctrl-C can go unheard in each long job, on large input. The limit is a second.

A timer's signal arrives all the time, and Python runs its handler wherever it would raise
KeyboardInterrupt. The longest silence is therefore the worst case over the whole job.
"""

import signal
import time
from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse
from zipf import zipf_batches

from softmargin import SVC, SVR, LinearSVC, TextClassifier, load
from softmargin.io import read_svmlight, read_table, write_svmlight
from softmargin.selection import PathSearchCV
from softmargin.text import HashingVectorizer, TfidfVectorizer

SECONDS = 2  # after which a job is really interrupted


@cache
def rows_of_text(classes=2):
    X, _ = next(zipf_batches(300_000, batch=300_000))
    return X, X.indices[60::100] % classes


@cache
def table(rows=200_000, columns=300):
    X = np.random.default_rng(0).random((rows, columns), np.float32)
    return X, (X[:, :4].sum(axis=1) * 2).astype(int) % 3


def document(alphabet):
    """100 MB of words of about five letters."""
    letters = np.array([ord(letter) for letter in alphabet + " " * (len(alphabet) // 5)], "<u4")
    text = np.random.default_rng(0).choice(letters, 10**7).tobytes().decode("utf-32-le")
    return text * round(1e8 / len(text.encode()))


def fitting(model, data, convert=lambda X: X):
    return lambda folder: partial(model.fit, convert(data()[0]), data()[1])


def predicting(model, data):
    return lambda folder: partial(model.fit(data()[0][:3000], data()[1][:3000]).predict, data()[0])


def vectorizing(vectorizer, make_texts):
    return lambda folder: partial(vectorizer.fit_transform, make_texts())


def reading(read, line):
    def prepare(folder):
        (folder / "rows").write_bytes(line * (300_000_000 // len(line)))
        return partial(read, folder / "rows")

    return prepare


def saving(folder):
    model = LinearSVC(C=1e-3).fit(sparse.eye_array(200, 500_000), np.arange(200) % 100).densify()
    return partial(model.save, folder / "model")


def loading(folder):
    saving(folder)()
    return partial(load, folder / "model")


def short_texts():
    return [f"parcel {number} is late, see ticket {number * 7}" for number in range(2_000_000)]


LATIN, GREEK = "abcdefghijklmnopqrstuvwxyzAB", "αβγδεζηθικλμΑΒΓΔΣάέα\u0301"
CASES = {
    "copying by columns": fitting(LinearSVC(), table, np.asfortranarray),
    "converting CSC": fitting(LinearSVC(), rows_of_text, sparse.csc_array),
    "coordinate descent": fitting(LinearSVC(C=100), rows_of_text),
    "one against all": fitting(LinearSVC(), partial(rows_of_text, 32)),
    "newton": fitting(LinearSVC(C=100), table),
    "l1": fitting(LinearSVC(penalty="l1"), rows_of_text),
    "ranking": fitting(LinearSVC(multi_class="crammer_singer"), partial(rows_of_text, 32)),
    "wide ranking": fitting(LinearSVC(multi_class="crammer_singer"), partial(rows_of_text, 500)),
    "smo dense": fitting(SVC(), table),
    "smo sparse": fitting(SVC(), rows_of_text),
    "smo linear": fitting(SVR(kernel="linear"), table),
    "kernel ranking": fitting(SVC(multi_class="crammer_singer"), table),
    "calibration": fitting(LinearSVC(probability=True), rows_of_text),
    "search": fitting(PathSearchCV(LinearSVC(), {"C": [1, 10]}), rows_of_text),
    "text classifier": fitting(TextClassifier(), lambda: (short_texts(), np.arange(2e6) % 3)),
    "linear predict": predicting(LinearSVC(), partial(rows_of_text, 200)),
    "kernel predict": predicting(SVC(), table),
    "many texts": vectorizing(TfidfVectorizer(ngram_range=(1, 2), min_df=2), short_texts),
    "one latin text": vectorizing(TfidfVectorizer(ngram_range=(1, 2)), lambda: [document(LATIN)]),
    "one greek text": vectorizing(
        TfidfVectorizer(strip_accents="unicode"), lambda: [document(GREEK)]
    ),
    "one text's characters": vectorizing(
        HashingVectorizer(analyzer="char_wb"), lambda: [document(GREEK)]
    ),
    "write svmlight": lambda folder: partial(write_svmlight, *rows_of_text(), folder / "rows"),
    "read svmlight": reading(read_svmlight, b"1 3:0.25 17:1e-3 204:7\n"),
    "read table": reading(read_table, b'late,"a parcel, lost",12.5\n'),
    "save": saving,
    "load": loading,
}


class Listener:
    def __init__(self):
        self.started = self.heard = time.perf_counter()
        self.longest = (0.0, "")

    def note(self, place):
        now = time.perf_counter()
        self.longest, self.heard = max(self.longest, (now - self.heard, place)), now

    def handle(self, number, frame):
        self.note(f"{frame.f_code.co_qualname}, line {frame.f_lineno}")
        if self.heard - self.started > SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt


@pytest.mark.parametrize("case", CASES)
def test_longest_silence(case, tmp_path, capsys):
    call = CASES[case](tmp_path)
    listener = Listener()
    previous = signal.signal(signal.SIGALRM, listener.handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    listener.note("the way out")
    with capsys.disabled():
        print("\n{}: {:.2f} s, in {}".format(case, *listener.longest), end=" ")
    assert listener.longest[0] < 1
