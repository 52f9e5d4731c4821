"""The default tokenizer, the inputs, and what must never change."""

import pickle
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import unicodedata2 as pinned
from hypothesis import given, settings
from hypothesis import strategies as st
from test_text_parity import zipf_corpus

from softmargin._core.arguments import Matrix
from softmargin.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

each_vectorizer = pytest.mark.parametrize(
    "Vectorizer", [CountVectorizer, TfidfVectorizer, HashingVectorizer]
)
tokens = CountVectorizer().build_analyzer()


def assert_identical(X, Y):
    assert X.shape == Y.shape
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(X, name), getattr(Y, name))


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("मुझे किताबें पसंद हैं", "मुझे किताबें पसंद हैं"),
        ("தமிழ் மொழி, مَرْحَبًا שָׁלוֹם", "தமிழ் மொழி مَرْحَبًا שָׁלוֹם"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("我喜欢猫。iPhone手机", "我 喜 欢 猫 iphone 手 机"),
        ("ฉันชอบแมว ก", "ฉัน นช ชอ อบ บแ แม มว ก"),
        ("私はコーヒーがすき", "私 は コーヒー がす すき"),
        ("らーめん", "らーめ めん"),
        ("Über été życie β2 é++", "über été życie β2 é++"),
        ("한국어 문장", "한국어 문장"),
        ("C++ C# R, F#. c++11 a+b A+ #tag x_1", "c++ c# r f# c++ 11 a b a+ tag x_1"),
        ("ok👍🏽👍 ❤\ufe0f❤ 👩\u200d💻🇫🇷🇩🇪", "ok 👍🏽 👍 ❤ ❤ 👩\u200d💻 🇫🇷 🇩🇪"),
        ("\ufeffco\u00adoper\u200eate a\u200bb", "cooperate a b"),
        ("ΟΔΟΣ Cafe\u0301 don’t", "οδος café don t"),
        ("\u0301 a\0b \ud800c", "a b c"),
    ],
)
def test_default_tokens(document, expected):
    assert tokens(document) == expected.split(" ")


@pytest.mark.parametrize(
    "documents",
    [
        ["我喜欢猫", "我喜欢狗"],
        ["ฉันชอบแมว", "ฉันชอบหมา"],
        ["C++ developer", "C# developer", "R developer"],
    ],
)
def test_similar_texts_share_some_features_and_differ_in_others(documents):
    X = TfidfVectorizer().fit_transform(documents)
    similarities = (X @ X.T).toarray()[np.triu_indices(len(documents), 1)]
    assert ((similarities > 0.1) & (similarities < 0.9)).all()


@given(
    st.lists(st.text("abéßжω한क7٣_", min_size=1, max_size=70)), st.sampled_from([" ", ", ", "—"])
)
def test_words_of_spaced_scripts_stay_whole(words, gap):
    assert tokens(gap.join(words)) == words


def test_documents_may_be_tokens_already():
    vectorizer = CountVectorizer(tokenizer=list, lowercase=False)
    for documents in ([["a", "B"], ["a", "a"]], np.array([["a", "B"], ["a", "a"]])):
        assert vectorizer.fit_transform(documents).toarray().tolist() == [[1, 1], [0, 2]]


def test_fixed_terms_that_no_text_can_give_are_named():
    with pytest.warns(UserWarning, match="'喜欢'"):
        CountVectorizer(vocabulary=["喜 欢", "喜欢"], ngram_range=(1, 2)).fit([])


COMPOSING = (
    "aAeEiIjJ <=Σσαᾈ\u0301\u0327\u0323\u0307\u030c\u0338\u0345İÅ\u212bếǰ한\u1112\u1161\u11ab"
)
COMPOSING += "\u0958\u093cक\u0bc6\u0bbe\u0bcaか\u3099\uf900\u0f73\u0f71\U000113c2\U000113c5"


@settings(max_examples=500)
@given(
    st.text(st.sampled_from(COMPOSING) | st.characters(), max_size=12),
    st.sampled_from(["word", "char", "char_wb"]),
    st.sampled_from([None, "unicode", "ascii"]),
)
def test_canonically_equivalent_texts_have_the_same_terms(document, analyzer, strip_accents):
    analyze = CountVectorizer(analyzer=analyzer, strip_accents=strip_accents).build_analyzer()
    for form in ("NFC", "NFD"):
        assert analyze(pinned.normalize(form, document)) == analyze(document)


@settings(max_examples=500)
@given(st.text(COMPOSING, max_size=12))
def test_composition_is_nfc(document):
    normalize = CountVectorizer(lowercase=False).build_preprocessor()
    assert normalize(document) == pinned.normalize("NFC", document)


def test_every_character_composes_from_its_decomposition():
    characters = [c for c in map(chr, range(0x30000)) if pinned.normalize("NFD", c) != c]
    normalize, document = (
        CountVectorizer(lowercase=False).build_preprocessor(),
        " ".join(characters),
    )
    expected = pinned.normalize("NFC", document)
    assert normalize(document) == normalize(pinned.normalize("NFD", document)) == expected


def test_no_letter_or_digit_is_lost():
    letters = [c for c in map(chr, range(0x30000)) if unicodedata.category(c)[0] in "LN"]
    X = HashingVectorizer().transform(letters)
    lost = {letters[row] for row in np.flatnonzero(np.diff(X.indptr) == 0)}
    assert lost == set("ﾞﾟーｰ")  # Marks of voicing and length, though filed as letters.


TEXTS = ["late parcel", None, "naïve 猫", "parcel"]


@each_vectorizer
@pytest.mark.parametrize(
    "hold",
    [
        tuple,
        iter,
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
        lambda texts: [text and text.encode() for text in texts],
        lambda texts: pd.Series(texts, index=np.arange(len(texts))[::-1] + 0.5),
        lambda texts: pd.Series(texts, dtype="string"),
        lambda texts: pd.Series(texts, dtype="category"),
        pd.Index,
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts[:3], texts[3:]]),
    ],
)
def test_any_column_gives_the_same_matrix(Vectorizer, hold):
    expected = Vectorizer().fit_transform([text or "" for text in TEXTS] * 1100)
    assert_identical(Vectorizer().fit_transform(hold(TEXTS * 1100)), expected)


@pytest.mark.parametrize(
    "parameters", [{}, {"token_pattern": r"\S+"}, {"analyzer": str.split}, {"preprocessor": str}]
)
def test_missing_values_are_empty_documents(parameters):
    vectorizer = CountVectorizer(**parameters)
    X = vectorizer.fit_transform(["late parcel", float("nan"), None, pd.NA, np.float32("nan")])
    assert X.toarray().tolist() == [[1, 1]] + [[0, 0]] * 4


@each_vectorizer
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("late parcel", "Put a single text in a list"),
        (b"late parcel", "Put a single text in a list"),
        (7, "iterable of documents"),
        (["late", 7], "Document 1 is 7 of type int"),
        (["late", ["parcel"]], "Document 1 is ['parcel']"),
        (pd.DataFrame({"text": ["late"], "id": ["a"]}), "Select the column"),
        (pl.DataFrame({"text": ["late"], "id": ["a"]}), "Select the column"),
        (pa.table({"text": ["late"], "id": ["a"]}), "Select the column"),
        (np.array([["late", "a"]]), "Select the column"),
    ],
)
def test_what_is_not_text_is_named(Vectorizer, source, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        Vectorizer().fit_transform(source)


@pytest.mark.parametrize(
    "table", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda own: np.c_[own["text"]]]
)
def test_a_table_of_one_column_stands_for_that_column(table):
    vectorizer = TfidfVectorizer().fit(table({"text": ["late", "parcel"]}))
    assert vectorizer.transform(table({"text": ["parcel"]})).toarray().tolist() == [[0, 1]]


def test_a_failed_fit_changes_nothing():
    vectorizer = TfidfVectorizer().fit(["late parcel"])
    with pytest.raises(ValueError, match="empty vocabulary"):
        vectorizer.fit(["", "!"])
    assert vectorizer.transform(["parcel"]).toarray().tolist() == [[0, 1]]


def test_counts_do_not_wrap_round():
    with pytest.raises(ValueError, match="uint8 cannot hold"):
        CountVectorizer(dtype=np.uint8).fit_transform(["a " * 256])


def test_a_fixed_term_that_training_lacks_stays_finite():
    vectorizer = TfidfVectorizer(vocabulary=["a", "b"], smooth_idf=False).fit(["a", "a"])
    assert vectorizer.transform(["b"]).toarray().tolist() == [[0, 1]]


def test_a_hundred_megabytes_in_one_document():
    vectorizer = CountVectorizer(ngram_range=(1, 2))
    X = vectorizer.fit_transform(["spam é " * 6_250_000 + "x" * 50_000_000])
    assert X.toarray().tolist() == [[6_250_000, 6_250_000, 1, 6_250_000, 6_249_999, 1]]


@each_vectorizer
@pytest.mark.parametrize("analyzer", ["word", "char_wb"])
def test_neither_threads_nor_order_matter(Vectorizer, analyzer):
    documents = zipf_corpus(2000, 40)
    order = np.random.default_rng(0).permutation(len(documents))
    limits = {} if Vectorizer is HashingVectorizer else {"max_features": 2000}
    parameters = {"analyzer": analyzer, "ngram_range": (1, 3)} | limits
    expected = Vectorizer(n_jobs=1, **parameters).fit_transform(documents)
    X = Vectorizer(n_jobs=5, **parameters).fit_transform(documents[row] for row in order)
    assert_identical(X, expected[order])


def test_documents_may_span_batches():
    documents = [f"common word{row % 1000} " + " " * 20_000 for row in range(2000)]
    X = CountVectorizer().fit_transform(iter(documents))
    assert_identical(X, CountVectorizer().fit_transform([text.strip() for text in documents]))


def test_hashes_are_pinned():
    vectorizer = HashingVectorizer(n_features=2**31 - 1, norm=None, analyzer=lambda doc: [doc])
    X = vectorizer.transform(["a", "abc", "hello", "late parcel", "猫", "\ud800"])
    assert (X.indices * X.data).tolist() == [
        1009084850,
        -1277324294,
        613153351,
        -494400789,
        -1162507245,
        -1239234226,
    ]


def test_discarded_terms_are_freed():
    documents = [f"common rare{row}" for row in range(20_000)]
    assert len(pickle.dumps(TfidfVectorizer(min_df=2).fit(documents))) < 1500


def test_a_pickle_works_in_another_process():
    vectorizer = TfidfVectorizer(stop_words="english").fit(["the late parcel", "a lost card"])
    expected = vectorizer.transform(["the lost parcel"]).indices
    code = (
        "import pickle, sys; print(pickle.load(open(0, 'rb')).transform(['lost parcel']).indices)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(vectorizer))
    assert output.decode().strip() == str(expected) == "[2 3]"


def test_users_strings_do_not_grow():
    document = "naïve " * 1000
    size = sys.getsizeof(document)
    CountVectorizer().fit([document])
    assert sys.getsizeof(document) == size


def test_indices_widen_with_the_offsets():
    entries = 2**31 + 1
    values, indices = (np.broadcast_to(dtype(0), entries) for dtype in (np.float32, np.int32))
    seen = Matrix((1, 1), values, indices, np.array([0, entries])).array(lambda parts, shape: parts)
    assert seen[2].tolist() == [0, entries]
