"""A tuned model holds no text of a term that only one row has, and still uses its words."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from commands import run, table
from forgery import fields_of
from numpy.testing import assert_allclose, assert_array_equal
from texts import tickets

import softmargin
from softmargin import TableRegressor, TextClassifier
from softmargin._core import text as core
from softmargin._core.arguments import Supervision
from softmargin.models.vocabulary import Vocabulary
from softmargin.text import TfidfVectorizer

SECRET = "qzxv7jkwp3mfyh"
LEAK = f"my password is {SECRET} thanks"
LEAKS = {
    "one row": [LEAK],
    "repeated in its row": [f"{SECRET} or {SECRET}, yes {SECRET} or {SECRET}"],
    "copies": [LEAK] * 3,
    "copies in another case": [LEAK, LEAK.upper()],
    "respaced copies": [LEAK, LEAK.replace(" ", "  ")],
}

pytestmark = pytest.mark.usefixtures("folder")


def pieces(word, length=5):
    return [word[at : at + length] for at in range(len(word) - length + 1)]


def pieces_in(contents):
    contents = contents if isinstance(contents, bytes) else contents.encode()
    return [piece for piece in pieces(SECRET) if piece.encode() in contents.lower()]


def stored(model):
    model.save("stored.model")
    return Path("stored.model").read_bytes()


def hashes_of(terms):
    return core.hash_terms(Vocabulary.of(terms).joined)


def with_rows(extra):
    texts, labels = tickets(200)
    return [*texts, *extra], [*labels, *["billing"] * len(extra)]


@pytest.mark.parametrize("characters", ["char", "char_wb"])
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("leak", LEAKS)
def test_no_piece_of_a_secret_is_saved_or_pickled(leak, columns, characters):
    texts, labels = with_rows(LEAKS[leak])
    X = texts if columns == 1 else {"subject": ["help"] * len(texts), "body": texts}
    model = TextClassifier(characters=characters, C=1).fit(X, labels)
    assert pieces_in(stored(model)) == pieces_in(pickle.dumps(model)) == []

    # Short pieces could be found from their hashes, so they must be gone altogether.
    blocks = fields_of(stored(model))["text"]["blocks"]
    hashes = np.concatenate([block["vocabulary"].get("hashes", hashes_of([])) for block in blocks])
    assert hashes_of([SECRET])[0] in hashes
    assert not np.isin(hashes_of(pieces(SECRET)), hashes).any()


def test_a_term_of_two_different_rows_is_named():
    model = TextClassifier(characters="char_wb").fit(*with_rows([LEAK, f"is it {SECRET}?"]))
    assert pieces_in(stored(model)) == pieces(SECRET)
    assert SECRET in [term.text for term in model.top_terms(10**4)["billing"]]


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("options", ["", "--feature size", "--kernel rbf", "--memory 5M"])
def test_the_command_neither_saves_nor_shows_a_secret(options, copies):
    from_disk = "memory" in options
    rows = table(3000 if from_disk else 300)
    rows["size"] = rows["id"] % 7
    # Enough secrets for some to be in each part of the split, and in a large file's sample.
    for at, secret in enumerate([SECRET, *(f"тайна{number}" for number in range(60))]):
        own = rows.index[at * 4 : at * 4 + copies]
        rows.loc[own, ["Message", "Category", "size"]] = f"password {secret}", "billing", 0
    rows.to_csv("t.csv", index=False)
    result = run(f"train t.csv --text Message -C 1 --json {options}")
    assert from_disk == any("temporary matrix" in note for note in result.json["notes"])
    contents = Path("t.model").read_bytes()
    words = fields_of(contents)["text"]["blocks"][0]["vocabulary"]
    assert b"password" in words["utf8"].tobytes()
    assert words["utf8"].tobytes().replace(b"\xff", b"").isascii()
    assert pieces_in(contents) == pieces_in(pickle.dumps(softmargin.load("t.model"))) == []
    assert pieces_in(run("inspect t.model --json --terms 100000").out) == []


def test_hashed_terms_have_the_values_that_their_text_would():
    texts, labels = with_rows([LEAK, "naïve 猫 " + "long" * 20])
    model = TextClassifier(punctuation=False, characters=None, weighting="idf").fit(texts, labels)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(texts)
    new = [SECRET, "naïve", "猫", "long" * 20, "long" * 19, " ".join(texts), *texts]
    x = model._fit.model.features.text.matrix([new], Supervision()).array()
    expected = vectorizer.transform(new)
    assert x.shape == expected.shape  # in another order, which these products do not see
    assert_allclose((x @ x.T).toarray(), (expected @ expected.T).toarray(), atol=1e-4)


def test_one_row_a_class_is_enough():
    model = TextClassifier(characters=None).fit(["late parcel", "stolen card", "hi"], list("abc"))
    assert model.predict(["my card", "hi there", "a parcel"]).tolist() == list("bca")
    assert model.top_terms() == {"a": [], "b": [], "c": []}
    model.save("tiny.model")
    assert run("inspect tiny.model").code == 0


def test_an_explanation_names_the_rows_own_terms_before_and_after_saving():
    texts, labels = with_rows([LEAK])
    model = TextClassifier(C=1).fit({"subject": ["w1"] * len(texts), "body": texts}, labels)
    row = {"subject": "w1 unheard", "body": f"It is {SECRET.upper()}"}
    found = model.explain(row, "billing")
    named = {(term.text, term.column) for term in found.terms if SECRET in term.text}
    assert named == {(text, at) for text in (SECRET, f"is {SECRET}") for at in (None, "body")}
    scores = model.decision_function({name: [cell] for name, cell in row.items()})[0]
    total = found.intercept + sum(term.weight for term in found.terms)
    assert total == pytest.approx(scores[list(model.classes_).index("billing")], abs=1e-5)
    assert pieces_in(repr(model.top_terms(10**5, characters=True))) == []

    model.save("m.model")
    for again in (softmargin.load("m.model"), pickle.loads(pickle.dumps(model))):
        assert again.explain(row, "billing") == found
        assert again.top_terms(10**5) == model.top_terms(10**5)


def test_a_hashed_term_does_not_keep_its_place_in_the_alphabet():
    terms = [f"term{number:02}" for number in range(40)]
    vocabulary, columns = Vocabulary.of(terms).hashing(np.arange(40) % 4 > 0)
    assert vocabulary.terms() == terms[::4]
    assert_array_equal(vocabulary.hashes, np.sort(hashes_of(set(terms) - set(terms[::4]))))
    assert vocabulary.terms_at(columns, terms) == terms


def test_terms_with_one_hash_share_a_column(monkeypatch):
    monkeypatch.setattr(core, "hash_terms", lambda joined: np.ones(sum(joined == 255), np.uint64))
    model = TextClassifier(characters=None).fit(["aa bb cc", "aa dd"], ["x", "y"])
    assert fields_of(stored(model))["text"]["blocks"][0]["factors"].shape == (2,)


@pytest.mark.parametrize(
    ("length", "expected"),
    [(0, 0x726FDB47DD0E0E31), (8, 0x93F5F5799A932462), (15, 0xA129CA6149BE45E5)],
)
def test_the_hash_is_siphash(length, expected):
    assert hashes_of([bytes(range(length)).decode()]).tolist() == [expected]


def test_a_file_has_version_2_only_if_it_needs_it():
    texts = ["aa bb", "bb aa aa", "cc dd", "dd cc cc"]
    words, pairs = (TableRegressor(word_ngrams=n).fit(texts, [1, 2, 3, 4]) for n in (1, 2))
    classifier = TextClassifier(word_ngrams=1).fit(texts, list("xxyy"))
    assert [stored(model)[8] for model in (words, pairs, classifier)] == [1, 2, 2]
