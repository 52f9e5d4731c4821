"""The vectorizers with scikit-learn's pattern, so that both give the same matrix."""

import numpy as np
import pytest
from sklearn.feature_extraction import text as peer

from softmargin import text

PATTERN = r"(?u)\b\w\w+\b"
STOP_LIST = sorted(peer.ENGLISH_STOP_WORDS)
OPTIONS = {
    "stop words": {"stop_words": "english"},
    "own stop list": {"stop_words": STOP_LIST},
    "accents": {"strip_accents": "unicode"},
    "bigrams": {"ngram_range": (1, 2)},
    "char": {"analyzer": "char", "ngram_range": (2, 3)},
    "char_wb": {"analyzer": "char_wb", "ngram_range": (2, 3)},
    "min_df and max_features": {"min_df": 2, "max_features": 2000},
    "own pattern": {"token_pattern": r"[a-z]+|\d"},
    "own tokenizer": {"tokenizer": str.split},
}


def both(name, **parameters):
    ours = getattr(text, name)(**{"token_pattern": PATTERN} | parameters)
    return ours, getattr(peer, name)(**parameters)


def race(sweep, models, call, case, *arguments):
    own, rival = (getattr(model, call) for model in models)
    peers = {"scikit-learn": lambda: rival(*arguments)}
    ours, theirs = sweep.race(type(models[0]).__name__, call, case, lambda: own(*arguments), peers)
    if "transform" in call and call != "inverse_transform":
        assert abs(ours - theirs["scikit-learn"]).max() < 1e-10
    return ours, theirs["scikit-learn"]


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
def test_sizes(sweep, load, name):
    short, long = load("banking77:text")[0][::100], load("20news:text")[0][:1000]
    models = both(name)
    cases = {"1 short text": short[:1], "100 short texts": short[:100], "1,000 posts": long}
    for case, texts in cases.items():
        if name != "HashingVectorizer":
            race(sweep, models, "fit" if texts is long else "fit_transform", case, texts)
        race(sweep, models, "transform", case, texts)


@pytest.mark.parametrize("option", OPTIONS)
def test_options(sweep, load, option):
    posts = load("20news:text")[0][: 100 if "char" in option else 500]
    short = load("banking77:text")[0][::100]
    models = both("TfidfVectorizer", **OPTIONS[option])
    race(sweep, models, "fit_transform", f"{len(posts)} posts, {option}", posts)
    if "stop" in option or "own" in option:
        race(sweep, models, "transform", f"{len(posts)} posts, {option}", posts)
        race(
            sweep,
            both("CountVectorizer", **OPTIONS[option]),
            "fit",
            f"100 short texts, {option}",
            short,
        )
    counters = [model.fit(short) for model in both("CountVectorizer", **OPTIONS[option])]
    if "stop" in option or "own" in option:
        race(sweep, counters, "transform", f"1 short text, {option}", short[:1])


def test_terms(sweep, load):
    posts = load("20news:text")[0][:1000]
    models = [model.fit(posts) for model in both("CountVectorizer")]
    X, case = models[0].transform(posts), f"{len(models[0].vocabulary_):,} terms"
    np.testing.assert_array_equal(*race(sweep, models, "get_feature_names_out", case))
    for rows in (1, 1000):
        terms = race(sweep, models, "inverse_transform", f"{rows:,} rows, {case}", X[:rows])
        assert all(map(np.array_equal, *terms, strict=True))

    # scikit-learn builds the dict as it fits.
    own, rival = (lambda model=model: model.fit(posts).vocabulary_ for model in models)
    sweep.race("CountVectorizer", "fit and vocabulary_", case, own, {"scikit-learn": rival})
    fixed = both("CountVectorizer", vocabulary=models[1].vocabulary_)
    race(sweep, fixed, "fit_transform", f"1,000 posts, {case} given", posts)
