import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer
from texts import NAMES, tagged, tickets, write

import softmargin
from softmargin import LinearSVC, TextClassifier
from softmargin._core import text as core
from softmargin._core.arguments import Analysis, Matrix, Supervision
from softmargin.selection import evaluate
from softmargin.text import CountVectorizer, TfidfVectorizer
from softmargin.tuning import corpus, label_issues, text_plan

PINNED = {
    "punctuation": False,
    "word_ngrams": 2,
    "characters": None,
    "char_ngrams": (2, 5),
    "weighting": "idf",
    "loss": "squared_hinge",
    "C": 1.0,
    "class_weight": None,
}


TRAIN, TEST = tickets(2000), tickets(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return TextClassifier().fit(*TRAIN)


def test_it_is_as_good_as_the_signal_allows(model):
    best_possible = 1 - 0.75 * 0.85**12
    assert model.score(*TEST) > best_possible - 0.02
    assert abs(model.validation_score_ - model.score(*TEST)) < 0.03
    assert model.settings_ | {"score": model.validation_score_} in model.trials_


def test_pinned_settings_give_the_pipeline_that_they_describe():
    pinned = TextClassifier(**PINNED).fit(*TRAIN)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    machine = LinearSVC(tol=1e-6).fit(vectorizer.fit_transform(TRAIN[0]), TRAIN[1])
    expected = machine.decision_function(vectorizer.transform(TEST[0]))
    assert np.abs(pinned.decision_function(TEST[0]) - expected).mean() < 0.02
    assert (pinned.settings_, len(pinned.trials_)) == (PINNED, 1)


@pytest.mark.parametrize(
    "pin", [{"characters": "char"}, {"loss": "hinge"}, {"C": 7}, {"weighting": "divergence"}]
)
def test_a_pinned_setting_is_kept(pin):
    settings = TextClassifier(**pin).fit(*tickets(200)).settings_
    assert settings | pin == settings


def test_it_finds_the_features_that_matter():
    rng = np.random.default_rng(0)
    marks = rng.choice(["?", "!"], 400)
    texts = [f"{write([], rng, 0)}{mark}" for mark in marks]
    assert TextClassifier(characters=None).fit(texts, marks).settings_["punctuation"]
    stems = [f"{'re' if mark == '?' else 'un'}{rng.integers(10**6)}" for mark in marks]
    assert TextClassifier().fit(stems, marks).settings_["characters"]


def test_labels_that_are_noise_validate_as_noise():
    texts, _ = tickets(1000)
    labels = np.random.default_rng(1).integers(2, size=1000)
    copied = TextClassifier(weighting="divergence").fit(
        texts + [text.upper() for text in texts], np.tile(labels, 2)
    )
    assert copied.validation_score_ < 0.57


def test_groups_and_times_keep_validation_honest():
    rng = np.random.default_rng(0)
    authors = np.arange(1000) // 5
    labels = rng.integers(2, size=200)[authors]
    texts = [f"author{author} {write([], rng, 0)}" for author in authors]
    fit = TextClassifier(**PINNED).fit
    assert fit(texts, labels).validation_score_ > 0.75
    assert fit(texts, labels, groups=authors).validation_score_ < 0.62
    assert fit(texts, labels, time=authors).validation_score_ < 0.7


def test_copies_are_no_evidence_and_link_no_groups():
    texts, labels = tickets(40, signal=0.9)
    assert TextClassifier().fit(texts * 20, np.tile(labels, 20)).abstention(0.99).coverage == 0
    texts, labels = tickets(600, signal=0.5)
    texts[::6] = ["thanks"] * 100
    assert TextClassifier().fit(texts, labels, groups=np.arange(600) // 6).validation_score_ > 0.9


def test_lone_examples_count_against_the_model():
    texts, labels = tickets(200, signal=0.9)
    labels[:50] = [f"lone{row}" for row in range(50)]
    model = TextClassifier().fit(texts, labels)
    assert model.validation_score_ < 0.8
    assert len(model.classes_) == 54


def test_time_yields_if_it_leaves_no_rows():
    customers = np.arange(2000) % 100
    model = TextClassifier(**PINNED).fit(*TRAIN, groups=customers, time=np.arange(2000))
    assert "at random" in model.notes_[0]
    assert model.validation_score_ > 0.8


def test_one_huge_weight_spoils_nothing():
    model = TextClassifier(**PINNED).fit(*TRAIN, np.append(1e6, np.ones(1999)))
    assert model.score(*TEST) > 0.8
    assert model.predict_proba(TEST[0]).max(axis=1).mean() == pytest.approx(
        model.score(*TEST), abs=0.04
    )


@pytest.mark.parametrize("form", [np.array, list, sparse.csr_array, pd.DataFrame])
def test_a_matrix_of_labels_keeps_its_columns(form):
    texts, lists = tagged(400)
    marks = [[0, *(int(name in labels) for name in NAMES)] for labels in lists]
    model = TextClassifier(**PINNED).fit(texts, form(marks))
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    assert (model.predict(texts) == marks).mean() > 0.98


def test_a_class_that_begins_late_can_be_predicted():
    texts, labels = tickets(300, signal=0.5)
    late = TextClassifier().fit(texts, labels, time=np.arange(300) + 1000 * (labels == "login"))
    assert late.predict(["login1 login2 login3"]) == ["login"]
    assert late.predict_proba(["login1 login2 login3"])[0, 2] > 0.5


def test_probabilities_are_calibrated_and_agree_with_predict(model):
    probabilities, guesses = model.predict_proba(TEST[0]), model.predict(TEST[0])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], guesses)
    assert_array_equal(model.classes_[model.decision_function(TEST[0]).argmax(axis=1)], guesses)
    confidence = probabilities.max(axis=1)
    gaps = np.bincount((10 * confidence).astype(int), confidence - (guesses == TEST[1]))
    assert np.abs(gaps).sum() / len(guesses) < 0.03


def test_top_k(model):
    labels, probabilities = model.top_k(TEST[0], 2)
    assert_array_equal(labels[:, 0], model.predict(TEST[0]))
    assert_allclose(probabilities, -np.sort(-model.predict_proba(TEST[0]))[:, :2])
    assert model.top_k(TEST[0][:1], 9)[0].shape == (1, 4)


def test_abstaining_reaches_its_precision(model):
    guesses = model.predict(TEST[0], precision=0.97)
    answered = ~pd.isna(guesses)
    assert (guesses == TEST[1])[answered].mean() > 0.96
    assert answered.mean() == pytest.approx(model.abstention(0.97).coverage, abs=0.03)
    assert 0.7 < answered.mean() < 0.95
    assert model.abstention(0.1).coverage == 1
    assert pd.isna(model.predict(TEST[0], precision=1 - 1e-9)).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_an_explanation_adds_up_to_the_score(classes):
    texts, labels = tickets(300, shares=[1 / classes] * classes + [0] * (4 - classes))
    model = TextClassifier(characters="char_wb").fit(texts, labels)
    scores = model.decision_function(texts[:1])[0]
    for label, score in zip(
        model.classes_, [-scores, scores] if classes == 2 else scores, strict=True
    ):
        explanation = model.explain(texts[0], label)
        total = explanation.intercept + sum(term.weight for term in explanation.terms)
        assert total == pytest.approx(score) == explanation.score
    assert model.explain("w1 billing7").label == "billing"
    assert "billing" in repr(model.explain("w1 billing7"))
    assert "characters" in {term.kind for term in model.top_terms(999, characters=True)["billing"]}
    for label, terms in TextClassifier(**PINNED).fit(texts, labels).top_terms(3).items():
        assert [label in term.text for term in terms] == [True] * 3


@pytest.mark.parametrize("is_large", [False, True])
def test_wrong_labels_are_found(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(label_issues, "MAX_SCORES_FOR_ISSUES", 0)
        monkeypatch.setattr(label_issues, "MAX_ISSUES", 10)
    texts, labels = tickets(1000, signal=0.5)
    wrong = np.flatnonzero(labels == "login")[5:15]
    labels[wrong] = "billing"
    texts[-50:] = [""] * 50
    weights = np.arange(1000) > 3  # Rows are counted with those that have no weight.
    suspects = TextClassifier().fit(texts, labels, weights).likely_mislabelled(10)
    assert sorted(suspect.row for suspect in suspects) == list(wrong)
    assert {(suspect.label, suspect.suggested) for suspect in suspects} == {("billing", "login")}


def test_macro_f1_looks_after_rare_classes():
    shares = [0.94, 0.02, 0.02, 0.02]
    train, test = tickets(2000, 0, 0.1, shares), tickets(4000, 1, 0.1, shares)
    settings = PINNED | {"C": 0.3, "class_weight": "auto"}
    usual, aimed = (
        TextClassifier(aim=aim, **settings).fit(*train) for aim in ("accuracy", "macro_f1")
    )
    scores = [
        f1_score(test[1], model.predict(test[0]), average="macro") for model in (usual, aimed)
    ]
    assert scores[1] > scores[0] + 0.05
    assert aimed.validation_score_ == pytest.approx(scores[1], abs=0.1)


def test_weights_are_relative_and_zero_removes_a_row():
    texts, labels = tickets(200)
    plain = TextClassifier().fit(texts, labels).decision_function(texts)
    weighted = TextClassifier().fit([*texts, "spam"], [*labels, "junk"], [1e-6] * 200 + [0])
    assert_array_equal(weighted.decision_function(texts), plain)
    for weights, expected in [([9, 1], "a"), ([1, 9], "b")]:
        assert TextClassifier().fit(["same"] * 2, ["a", "b"], weights).predict(["same"]) == [
            expected
        ]


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_told_apart(table):
    rng = np.random.default_rng(0)
    first = rng.integers(2, size=200)
    columns = {
        "from": [f"{NAMES[k]} {i}" for i, k in enumerate(first)],
        "to": list(NAMES[1 - first]),
    }
    model = TextClassifier(word_ngrams=1, characters=None).fit(table(columns), first)
    new = {"id": [1, 2], "to": ["billing", "delivery"], "from": ["delivery", None]}
    assert model.predict(table(new)).tolist() == [1, 0]
    assert model.explain({"from": "billing", "to": "x"}).terms[0].column == "from"
    with pytest.raises(ValueError, match="reads the columns"):
        model.predict(["billing"])


@pytest.mark.parametrize("aim", ["accuracy", "macro_f1"])
def test_lists_of_labels(aim):
    train, (texts, truth) = tagged(1500), tagged(1000, seed=1)
    model = TextClassifier(aim=aim).fit(*train)
    marks = MultiLabelBinarizer().fit(truth).transform
    f1 = f1_score(marks(truth), marks(model.predict(texts)), average="micro")
    assert model.score(texts, truth) == pytest.approx(f1)
    assert f1 > 0.96
    assert model.predict(["w1 w2", "login1 login9 billing1 billing2"]) == [[], ["billing", "login"]]
    assert abs(model.predict_proba(texts).mean() - marks(truth).mean()) < 0.02


@pytest.mark.parametrize("rows", [30, 3000])
def test_each_label_gets_its_own_two_class_machine(rows):
    texts, lists = tagged(rows)
    scores = (
        TextClassifier(**PINNED)
        .fit(texts, [[*labels, "all"] for labels in lists])
        .decision_function(texts)
    )
    X = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts)
    assert (scores[:, 0] > 0).all()
    for label, own in zip(NAMES, scores.T[1:], strict=True):
        machine = LinearSVC(tol=1e-6).fit(X, [label in labels for labels in lists])
        assert np.abs(own - machine.decision_function(X)).mean() < 0.03


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["good", "bad"], [True, False]),
        (["a b", "c d", "e f"], [3, 1, 2]),
        (["late", "lost", None, "stolen card"], ["x", "x", "x", "y"]),
        ([f"{label} {i}" for i, label in enumerate("aaaaabbbbbc")], list("aaaaabbbbbc")),
        (["one", "two"], [[1], [2, 3]]),
    ],
)
def test_a_handful_of_rows_is_enough(texts, labels):
    model = TextClassifier().fit(texts, labels)
    assert list(model.predict(texts)) == labels
    assert np.isfinite(model.predict_proba(texts)).all()
    assert len(model.predict([])) == 0
    assert model.notes_


def test_a_loaded_model_is_refitted_without_a_search(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = softmargin.load(tmp_path / "model")
    assert loaded.likely_mislabelled() == model.likely_mislabelled()
    assert loaded.abstention(0.95) == model.abstention(0.95)
    loaded.refit(TRAIN[0] + [f"new{i} praise" for i in range(30)], [*TRAIN[1], *["praise"] * 30])
    assert (loaded.settings_, len(loaded.trials_)) == (model.settings_, 1)
    assert loaded.predict(["praise"]) == ["praise"]


def test_a_large_job_is_cut_down_and_says_so(monkeypatch):
    monkeypatch.setattr(text_plan, "MAX_WORK_WITH_CHARACTERS", 1e4)
    monkeypatch.setattr(text_plan, "MAX_WORK_IN_A_TRIAL", 5e3)
    monkeypatch.setattr(text_plan, "MAX_WORK_WITH_PAIRS", 1e4)
    monkeypatch.setattr(text_plan, "MAX_CLASSES_FOR_RANKING", 3)
    monkeypatch.setattr(corpus, "MAX_WEIGHTS", 2000)
    model = TextClassifier().fit(*TRAIN)
    assert (model.settings_["characters"], model.settings_["word_ngrams"]) == (None, 1)
    assert [note.split()[1] for note in model.notes_] == ["n-grams", "of", "settings", "in"]
    assert model.score(*TEST) > 0.85


def test_time_can_run_out():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = TextClassifier(max_time=1e-9).fit(*TRAIN)
    assert len(model.trials_) == 1


def test_threads_change_nothing(model):
    expected = model.predict_proba(TEST[0])
    assert_array_equal(
        clone(model).set_params(n_jobs=3).fit(*TRAIN).predict_proba(TEST[0]), expected
    )
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(pickle.loads(pickle.dumps(model)).predict_proba, [TEST[0]] * 4):
            assert_array_equal(result, expected)


def test_it_works_with_scikit_learns_tools():
    table = {"subject": TRAIN[0], "body": TRAIN[0]}
    model = TextClassifier(**PINNED).fit(table, TRAIN[1])
    report = evaluate(model, pd.DataFrame({"id": range(2000)} | table), TRAIN[1], table, TRAIN[1])
    assert report.repeats.rows == 2000
    assert cross_val_score(TextClassifier(**PINNED), *TRAIN, cv=2).min() > 0.8
    with pytest.raises(NotFittedError):
        TextClassifier().predict(["a"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], ["x"]), "y has 1 rows, but X has 2"),
        ((["a", "b"], ["x", "x"]), "at least 2 classes"),
        ((["a", "b"], ["x", None]), "Row 1 of y is missing"),
        ((["a", "b"], [0.5, 1]), "fraction"),
        ((["", None], ["x", "y"]), "no terms"),
        (("ab", ["x", "y"]), "Put a single text in a list"),
        (({"id": [1, 2]}, ["x", "y"]), "In the column 'id'"),
        ((["a", "b"], [["x"], ["x"]]), "same labels"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextClassifier().fit(*arguments)


def test_divergences_follow_their_definition():
    texts, labels = tickets(300)
    members = sparse.csr_array((NAMES[:, None] == labels) * (np.arange(300) < 250) * 1.0)
    bags, _ = core.Family(Analysis(), None, None, None).count(texts, str, True, True, Supervision())
    counts = (members @ CountVectorizer(binary=True).fit_transform(texts)).toarray()
    prior = members.sum(axis=1)[:, None] / 250
    expected = rel_entr((counts + 5 * prior) / (counts.sum(axis=0) + 5), prior).sum(axis=0)
    assert_allclose(bags.divergences(Matrix.of(members), 5, Supervision()), expected, atol=1e-12)
