"""From raw text to a model, as users of each tool would do it. The README's chart shows this."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
from recipes import FastText, words, words_and_characters
from sklearn import svm
from sklearn.feature_extraction import text as peer_text
from timing import RESULTS, best_time

import softmargin
from softmargin import text as own_text

TABLE = Path(__file__).parents[1] / "docs" / "peers.csv"


def test_peers(load, request, tmp_path):
    texts, y, test, y_test = load("20news:text")
    models = {
        ("softmargin", "words"): words(own_text, softmargin),
        ("softmargin", "words and characters"): words_and_characters(own_text, softmargin),
        ("softmargin", "tunes itself"): softmargin.TextClassifier(),
        ("scikit-learn", "words"): words(peer_text, svm),
        ("scikit-learn", "words and characters"): words_and_characters(peer_text, svm),
        ("fastText", "25 epochs"): FastText(tmp_path / "train.txt", texts, y, lr=1, epoch=25),
    }
    rows = []
    for name, model in models.items():
        seconds, _ = best_time(partial(model.fit, texts, y))
        rows.append(
            [*name, f"{seconds:.3g}", f"{100 * np.mean(model.predict(test) == y_test):.1f}"]
        )
    RESULTS.extend(rows)
    if request.config.getoption("--record"):
        with TABLE.open("w", encoding="utf-8", newline="") as file:
            header = ["tool", "recipe", "seconds", "accuracy"]
            csv.writer(file, lineterminator="\n").writerows([header, *rows])
