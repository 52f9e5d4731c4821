"""Vectorizers converted by skl2onnx, judged by ONNX Runtime."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from onnx_graphs import outputs_of, session_of
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.feature_extraction import text as sklearn_text
from sklearn.pipeline import make_pipeline, make_union

import softmargin.onnx  # noqa: F401
from softmargin import LinearSVC
from softmargin.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

pytestmark = pytest.mark.large

WORDS = {"token_pattern": r"(?u)\b\w\w+\b"}
# What is lowered, stripped, cut or spaced in an unusual way.
PIECES = [
    *"aAbBΣΣσςΟİıIßẞǅéÉﬁ½ﷺ한日本_1²٣K'.:-😀\U00010400\U00016ea0\u0301\u0307\u0345\u00ad\0",
    *"     \t\n\u00a0\u2003\x1c",
    *(" the ", " The ", " then ", " a ", " of ", " amongst "),
]


def awkward_texts(seed):
    random = np.random.default_rng(seed)
    picks = (random.integers(len(PIECES), size=random.integers(25)) for _ in range(400))
    return ["".join(PIECES[at] for at in own) for own in picks]


def graph_of(model, shape=(None,), **options):
    return to_onnx(model, initial_types=[("text", StringTensorType(list(shape)))], **options)


@pytest.mark.filterwarnings("ignore:Your stop_words may be inconsistent")
@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(ngram_range=(1, 3), stop_words="english", **WORDS),
        CountVectorizer(lowercase=False, binary=True, token_pattern=r"\S+"),
        TfidfVectorizer(strip_accents="unicode", sublinear_tf=True, **WORDS),
        TfidfVectorizer(strip_accents="ascii", norm="l1", token_pattern=r"\b\w+\b"),
        TfidfVectorizer(ngram_range=(2, 2), stop_words=["a", "a b"], token_pattern="[a-zς']+"),
        TfidfVectorizer(analyzer="char", ngram_range=(1, 3), norm=None, use_idf=False, **WORDS),
        CountVectorizer(analyzer="char_wb", ngram_range=(1, 4), **WORDS),
        CountVectorizer(analyzer="char_wb", ngram_range=(5, 6), **WORDS),
    ],
    ids=str,
)
def test_awkward_texts_get_the_same_features(vectorizer):
    known = awkward_texts(0)
    session = session_of(graph_of(vectorizer.fit(known)))
    for texts in (known, awkward_texts(1), [""], ["", " ", "?"]):
        (features,) = session.run(None, {"text": np.array(texts, object)})
        assert_allclose(features, vectorizer.transform(texts).toarray(), rtol=1e-6)
    assert len(session.run(None, {"text": np.array([], object)})[0]) == 0


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_given_terms_that_no_text_has_stay_zero(analyzer):
    terms = ["ab", "a", "ab cd", "ab-cd", "b c", "ab cd ef", " ab ", "", "b\t", "  ", "cd"]
    vectorizer = CountVectorizer(vocabulary=terms, analyzer=analyzer, ngram_range=(2, 3), **WORDS)
    texts = np.array(["ab cd ef", "ab-cd a", "ab\tcd  ab", ""], object)
    expected = vectorizer.fit_transform(texts).toarray()
    assert_array_equal(outputs_of(graph_of(vectorizer), texts)["variable"], expected)


def test_a_pipeline_on_real_text():
    documented = [getattr(scipy.stats, name) for name in scipy.stats.__all__]
    texts = np.array([(item.__doc__ or "")[:400] for item in documented], object)
    kinds = np.array([type(item).__name__ == "function" for item in documented])
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), **WORDS),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), **WORDS),
    )
    pipeline = make_pipeline(features, LinearSVC()).fit(texts[::2], kinds[::2])
    answers = outputs_of(graph_of(pipeline, (None, 1), target_opset=13), texts[:, None])
    assert_array_equal(answers["label"], pipeline.predict(texts))
    assert_allclose(answers["probabilities"][:, 1], pipeline.decision_function(texts), atol=1e-5)


@pytest.mark.parametrize(
    ("vectorizer", "reason"),
    [
        (TfidfVectorizer(), "normal form NFC"),
        (TfidfVectorizer(analyzer="char"), "normal form NFC"),
        (CountVectorizer(tokenizer=str.split), "tokenizer is a Python function"),
        (CountVectorizer(preprocessor=str.upper, **WORDS), "preprocessor is a Python function"),
        (CountVectorizer(token_pattern=r"\w+\b\s"), "not a plain run"),
        (CountVectorizer(token_pattern="[^,]+"), "not a plain run"),
        (HashingVectorizer(**WORDS), "cannot hash"),
    ],
    ids=str,
)
def test_refusals_name_the_reason(vectorizer, reason):
    with pytest.raises(ValueError, match=reason):
        graph_of(vectorizer.fit(["some words"]))


@pytest.mark.parametrize(
    "steps",
    [
        (CountVectorizer(**WORDS), sklearn_text.TfidfTransformer(sublinear_tf=True)),
        (sklearn_text.TfidfVectorizer(sublinear_tf=True), LinearSVC()),
    ],
)
def test_scikit_learns_sublinear_counts_are_refused(steps):
    with pytest.raises(ValueError, match="sublinear_tf=True"):
        graph_of(make_pipeline(*steps).fit(["some words", "other words"], [0, 1]))


def test_the_input_is_one_column():
    with pytest.raises(ValueError, match="one column of strings"):
        graph_of(CountVectorizer(**WORDS).fit(["some words"]), (None, 2))
