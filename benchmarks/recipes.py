"""Ways from raw text to a model. `text` and `machines` are modules: ours or scikit-learn's."""

import re
from functools import partial

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline, make_union

from softmargin.system.resources import thread_count


def words(text, machines):
    return make_pipeline(text.TfidfVectorizer(sublinear_tf=True), machines.LinearSVC())


def words_and_characters(text, machines, lengths=(2, 5)):
    vectorizer = partial(text.TfidfVectorizer, sublinear_tf=True)
    characters = vectorizer(analyzer="char_wb", ngram_range=lengths, min_df=2)
    features = make_union(vectorizer(ngram_range=(1, 2)), characters)
    return make_pipeline(features, machines.LinearSVC(C=0.5))


class FastText:
    """Its input is shuffled and in lower case, with marks set apart, as its tutorial advises."""

    def __init__(self, path, texts, y, **settings):
        order = np.random.default_rng(0).permutation(len(y))
        path.write_text("".join(f"__label__{y[row]} {self.spaced(texts[row])}\n" for row in order))
        self.settings = settings | {"input": str(path), "thread": thread_count(None), "verbose": 0}

    @staticmethod
    def spaced(text):
        return " ".join(re.sub(r"([^\w\s])", r" \1 ", text.lower()).split())

    def fit(self, texts, y):
        self.model = pytest.importorskip("fasttext").train_supervised(**self.settings)

    def predict(self, texts):
        found, _ = self.model.predict([*map(self.spaced, texts)])
        return np.array([labels[0].removeprefix("__label__") for labels in found])
