"""With scikit-learn's pattern, the vectorizers are scikit-learn's."""

import io
import sys
import unicodedata
from functools import cache

import numpy as np
import pytest
import unicodedata2 as pinned
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction import text as peer

from softmargin import text

PATTERN = r"(?u)\b\w\w+\b"
ANALYZERS = ["word", "char", "char_wb"]
STRIPPINGS = [None, "unicode", "ascii"]


@cache
def agreed_characters():
    """Those that the interpreter knows as the pinned version of Unicode does."""
    assert pinned.unidata_version == "17.0.0"
    return [
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(c) == pinned.category(c)
        and unicodedata.combining(c) == pinned.combining(c)
    ]


characters = st.one_of(
    st.sampled_from("aabbAB  \t\n\x00\x1c_1.'ΣσςİßéÅ\u0301\u0345\u00ad\u2003\ud800ﬁ한"),
    st.deferred(lambda: st.sampled_from(agreed_characters())),
    st.characters(max_codepoint=0x2FF).filter(lambda c: c != "\u0295"),  # No longer lower case.
)
corpora = st.lists(st.lists(characters, max_size=40).map("".join), min_size=1, max_size=8)
analyses = st.fixed_dictionaries(
    {
        "analyzer": st.sampled_from(ANALYZERS),
        "ngram_range": st.sampled_from([(1, 1), (1, 2), (2, 2), (2, 5), (4, 40)]),
        "lowercase": st.booleans(),
        "strip_accents": st.sampled_from(STRIPPINGS),
        "binary": st.booleans(),
    }
)


def both(name, **parameters):
    parameters = {"token_pattern": PATTERN} | parameters
    return getattr(text, name)(**parameters), getattr(peer, name)(**parameters)


def assert_same_matrix(X, expected):
    expected.sort_indices()
    assert (type(X), X.shape, X.dtype) == (type(expected), expected.shape, expected.dtype)
    assert X.indices.dtype == X.indptr.dtype == np.int32
    np.testing.assert_array_equal(X.indptr, expected.indptr)
    np.testing.assert_array_equal(X.indices, expected.indices)
    np.testing.assert_allclose(X.data, expected.data, rtol=1e-5 if X.dtype == "f4" else 1e-11)


def assert_same(ours, theirs, train, test):
    try:
        expected = theirs.fit_transform(train)
    except ValueError:
        with pytest.raises(ValueError, match=r"empty vocabulary|no terms remain|max_df"):
            ours.fit_transform(train)
        return
    assert_same_matrix(ours.fit_transform(train), expected)
    assert_same_matrix(ours.transform(test), theirs.transform(test))
    assert getattr(ours, "vocabulary_", None) == getattr(theirs, "vocabulary_", None)


def zipf_corpus(rows, length, seed=0):
    rng = np.random.default_rng(seed)
    stems = ["w", "internationalisation", "é", "the", "x" * 40]
    words = (rng.zipf(1.3, rng.integers(length)) for _ in range(rows))
    return [" ".join(f"{stems[word % 5]}{word}" for word in row) for row in words]


@pytest.mark.parametrize("strip_accents", STRIPPINGS)
@pytest.mark.large
def test_every_character_is_treated_alike(strip_accents):
    assigned = [c for c in agreed_characters() if pinned.category(c) not in ("Cn", "Co")]
    document = " ".join(f"{c}Σ a{c}Σ aΣ{c}b" for c in assigned)
    for analyzer, ngram_range in [("word", (1, 1)), ("char_wb", (9, 9))]:
        ours, theirs = both(
            "CountVectorizer",
            analyzer=analyzer,
            ngram_range=ngram_range,
            strip_accents=strip_accents,
        )
        terms, expected = ours.build_analyzer()(document), theirs.build_analyzer()(document)
        assert [pair for pair in zip(terms, expected, strict=True) if pair[0] != pair[1]] == []


@settings(max_examples=300)
@given(corpora, corpora, analyses)
def test_counts(train, test, analysis):
    assert_same(*both("CountVectorizer", **analysis), train, train + test)


@given(
    corpora,
    analyses,
    st.fixed_dictionaries(
        {
            "norm": st.sampled_from([None, "l1", "l2"]),
            "use_idf": st.booleans(),
            "smooth_idf": st.booleans(),
            "sublinear_tf": st.booleans(),
            "dtype": st.sampled_from([np.float32, np.float64]),
            "min_df": st.sampled_from([1, 2, 0.3]),
            "max_df": st.sampled_from([1.0, 3, 0.7]),
            "max_features": st.sampled_from([None, 1, 7]),
        }
    ),
)
def test_tfidf_and_limits(train, analysis, weighting):
    assert_same(*both("TfidfVectorizer", **analysis, **weighting), train, train[::-1])


@given(
    corpora,
    analyses,
    st.fixed_dictionaries(
        {
            "norm": st.sampled_from([None, "l1", "l2"]),
            "alternate_sign": st.booleans(),
            "n_features": st.sampled_from([1, 7, 2**20, 2**31 - 2]),
            "dtype": st.sampled_from([np.float32, np.float64, np.int32]),
        }
    ),
)
def test_hashing(train, analysis, hashing):
    train = [document.encode(errors="replace") for document in train]  # The peer has no surrogates.
    assert_same(*both("HashingVectorizer", **analysis, **hashing), train, train)


@pytest.mark.parametrize(
    "parameters",
    [
        {"ngram_range": (1, 3)},
        {"analyzer": "char", "ngram_range": (1, 3), "sublinear_tf": True},
        {"ngram_range": (1, 2), "min_df": 2, "max_df": 0.5, "max_features": 3000},
    ],
)
def test_corpus_large_enough_for_threads_and_for_long_rows(parameters):
    train = [*zipf_corpus(1500, 60), " ".join(zipf_corpus(500, 60, seed=1)), "the " * 40_000]
    assert_same(*both("TfidfVectorizer", **parameters), train, zipf_corpus(300, 60, seed=2))


@pytest.mark.parametrize(
    "parameters",
    [
        {"stop_words": "english", "ngram_range": (1, 2)},
        {"stop_words": ["café", "the"], "ngram_range": (2, 3)},
        {"token_pattern": r"[^ ]+", "ngram_range": (1, 2), "strip_accents": "unicode"},
        {"token_pattern": r"(\w)\w*", "stop_words": ["t"]},
        {"token_pattern": None, "tokenizer": lambda doc: doc.split("e"), "ngram_range": (1, 2)},
        {"preprocessor": str.upper},
        {"preprocessor": str.upper, "analyzer": "char_wb"},
        {"strip_accents": lambda doc: doc.replace("é", "E")},
        {"analyzer": lambda doc: (doc[:3], "", "\0")},
        {"vocabulary": ["the end", "café", "absent", "the"], "ngram_range": (1, 2)},
        {"vocabulary": {"the": 1, "café": 0}},
        {"vocabulary": {"the", "café"}},
    ],
)
def test_stop_words_patterns_callables_and_vocabularies(parameters):
    train = ["The café is the end", "a b, the end of THE Café", "", "see the\nend e e"]
    assert_same(*both("TfidfVectorizer", **parameters), train, ["the END of a café"])


def test_tokens_with_spaces_meet_the_ngrams_that_they_spell():
    ours, theirs = both(
        "CountVectorizer", token_pattern=None, tokenizer=list, preprocessor=list, ngram_range=(1, 2)
    )
    documents = [["new york", "new", "york"], ["new\t", "a"]]
    assert_same(ours, theirs, documents, documents)
    assert ours.transform(documents)[0, ours.vocabulary_["new york"]] == 2


def test_files_and_bytes(tmp_path):
    contents = ["déjà vu".encode("latin-1"), b"vu encore"]
    paths = [tmp_path / "a", tmp_path / "b"]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    sources = {"content": contents, "filename": map(str, paths), "file": map(io.BytesIO, contents)}
    for kind, source in sources.items():
        vectorizer = text.CountVectorizer(input=kind, encoding="latin-1").fit(source)
        assert vectorizer.vocabulary_ == {"déjà": 0, "encore": 1, "vu": 2}
    with pytest.raises(UnicodeDecodeError):
        text.CountVectorizer().fit(contents)


@pytest.mark.parametrize("method", ["build_analyzer", "build_tokenizer", "build_preprocessor"])
def test_a_subclass_may_change_a_step(method):
    def reversing(base):
        def build(self):
            step = getattr(base, method)(self)
            return lambda doc: step(doc[::-1])

        return type("Reversing", (base,), {method: build})(token_pattern=PATTERN)

    ours, theirs = reversing(text.TfidfVectorizer), reversing(peer.TfidfVectorizer)
    assert_same(ours, theirs, ["Late parcel", "lost parcel"], ["late again"])
    assert "etal" in ours.vocabulary_
