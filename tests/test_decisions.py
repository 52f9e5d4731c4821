"""Precision, recall, rare classes and calibration, each checked on new rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import FOLDER, RECIPES
from scipy import sparse
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.preprocessing import MultiLabelBinarizer
from texts import NAMES, alarms, tagged, tickets, write

import softmargin
from softmargin import LinearSVC, TableClassifier, TableRegressor, TextClassifier
from softmargin.selection import evaluate
from softmargin.tuning.thresholds import best_shifts

TRAIN, TEST = alarms(4000), alarms(12_000, seed=1)
IS_FRAUD = TEST[1] == "fraud"
WORDS = {"characters": None}


@pytest.fixture(scope="module")
def model():
    return TextClassifier(**WORDS).fit(*TRAIN)


@pytest.fixture(scope="module")
def tagger():
    return TextClassifier(**WORDS).fit(*tagged(2500, signal=0.15))


def best_f1(is_true, scores):
    precisions, recalls, _ = precision_recall_curve(is_true, scores)
    return np.max(2 * precisions * recalls / (precisions + recalls).clip(1e-9))


def clouds(rows, shares, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    return rng.normal(size=(rows, 3)) + 1.4 * np.eye(3)[y], y


def test_the_default_finds_a_rare_class(model):
    guesses, chances = model.predict(TEST[0]), model.predict_proba(TEST[0])[:, 1]
    assert model.aim_ == "macro_f1"
    assert "always answering 'fine' is 9" in model.notes_[-1]
    assert f1_score(IS_FRAUD, guesses == "fraud") > 0.85 * best_f1(IS_FRAUD, chances)
    assert_array_equal(model.decision_function(TEST[0]) > 0, guesses == "fraud")
    assert model.explain(TEST[0][0], "fraud").score == pytest.approx(
        model.decision_function(TEST[0][:1])[0]
    )
    assert chances.mean() == pytest.approx(IS_FRAUD.mean(), rel=0.2)
    assert chances[guesses == "fraud"].min() < 0.45


def test_the_aim_is_accuracy_where_that_tells_models_apart():
    for shares in (None, [0.55, 0.25, 0.1, 0.1]):
        model = TextClassifier(**WORDS).fit(*tickets(1500, signal=0.3, shares=shares))
        assert (model.aim_, model.notes_) == ("accuracy", [])
    x = np.random.default_rng(0).normal(size=(600, 2))
    ring = TableClassifier().fit(x, (x**2).sum(axis=1) > 2.4)  # No line beats the commonest class.
    assert (ring.aim_, ring.settings_["kernel"]) == ("accuracy", "rbf")


@pytest.mark.parametrize(
    "pins",
    [{"kernel": "linear"}, {"kernel": "rbf"}, {"multi_class": "crammer_singer", "C": 1}],
    ids=str,
)
def test_a_rare_class_among_common_ones_is_found_by_every_machine(pins):
    (X, y), (X_test, y_test) = (clouds(n, [0.485, 0.485, 0.03], n) for n in (3000, 20_000))
    model = TableClassifier(**pins).fit(X, y)
    chances = model.predict_proba(X_test)
    assert model.aim_ == "macro_f1"
    assert f1_score(y_test == 2, model.predict(X_test) == 2) > 0.85 * best_f1(
        y_test == 2, chances[:, 2]
    )
    assert_allclose(chances.mean(axis=0), np.bincount(y_test) / len(y_test), rtol=0.2)


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.integers(5, 40))
def test_the_threshold_of_two_classes_is_as_good_as_any(seed, rare):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], [300, rare])
    scores = rng.normal(size=len(labels)) + 2 * labels - 2
    pairs, shares = np.column_stack([0 * scores, scores]), np.bincount(labels) / len(labels)
    shifts = best_shifts(pairs, labels, np.ones(len(labels)), shares)
    merits = [f1_score(labels, scores >= cut, average="macro") for cut in scores[labels == 1]]
    assert f1_score(labels, (pairs + shifts).argmax(axis=1), average="macro") > max(merits) - 0.03


def test_a_useless_model_says_so():
    texts, labels = alarms(1500)
    shuffled = np.random.default_rng(0).permutation(labels)
    for aim in ("auto", "accuracy"):
        notes = " ".join(TextClassifier(aim=aim, C=0.3, **WORDS).fit(texts, shuffled).notes_)
        assert "no better than the baseline, which always answers 'fine'" in notes
    assert "never predicts 1 of the 2 labels: 'fraud'" in notes
    noise = TableRegressor().fit(*np.split(np.random.default_rng(0).normal(size=(300, 3)), [2], 1))
    assert "always answers the mean" in noise.notes_[-1]
    tags = TextClassifier(**WORDS).fit(texts, tagged(1500)[1])
    assert "always answers the commonest labels" in " ".join(tags.notes_)


@pytest.mark.parametrize("precision", [0.8, 0.9])
def test_precision_holds_for_each_class(precision):
    """Another class has one's words too, so that even its sure answers are often wrong."""

    def rows(count, seed):
        texts, labels = tickets(count, seed, signal=0.3)
        is_taken = (labels == "login") & (np.random.default_rng(seed).random(count) < 0.35)
        return texts, np.where(is_taken, "billing", labels)

    model, (texts, labels) = TextClassifier(**WORDS).fit(*rows(3000, 0)), rows(8000, 1)
    guesses = model.predict(texts, precision=precision)
    assert np.mean(labels[model.predict(texts) == "login"] == "login") < 0.7
    for label in NAMES:
        is_given = guesses == label
        assert is_given.sum() < 30 or np.mean(labels[is_given] == label) > precision - 0.03
    assert model.abstention(precision, "login").coverage < 0.2
    own = model.abstention(precision, label="returns")
    chances = model.predict_proba(texts)[:, 3]
    assert_array_equal(guesses == "returns", chances >= own.threshold)
    assert own.coverage > 0.85
    assert model.abstention(precision).threshold <= own.threshold


def test_a_rare_label_is_not_carried_by_the_common_one(model):
    is_flagged = model.predict(TEST[0], precision=0.9) == "fraud"
    assert is_flagged.sum() < 30 or IS_FRAUD[is_flagged].mean() > 0.85
    assert model.abstention(0.9, "fine").coverage > 0.95


def test_thresholds_are_stable_and_keep_out_answers_that_are_mostly_wrong():
    texts, labels = tickets(1505, signal=0.35)
    models = [TextClassifier(**WORDS).fit(texts[:rows], labels[:rows]) for rows in (1500, 1505)]
    thresholds = [[m.abstention(0.9, label).threshold for label in NAMES] for m in models]
    assert np.min(thresholds) >= 0.5
    assert np.abs(np.diff(thresholds, axis=0)).max() < 0.3


@pytest.mark.parametrize("characters", [None, "char"])
def test_a_text_with_no_known_term_is_withheld(characters):
    texts, labels = alarms(1500)
    model = TextClassifier(characters=characters, char_ngrams=(1, 3))
    model.fit([f"{text}, ok?" for text in texts], labels)
    blind = ["", "  ", "привет, как дела?", "你好", "?"]
    assert (model.predict(blind) == "fine").all()
    assert model.predict([*blind, "w1 w2"] * 3, precision=0.6).tolist() == [*[None] * 5, "fine"] * 3


def test_a_row_with_no_known_value_is_withheld():
    X, y = clouds(600, [0.85, 0.15])
    table = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 1, "a", "b")})
    model = TableClassifier().fit(table, y)
    new = pd.DataFrame({"x": [np.nan, np.nan, 3], "kind": [None, "new", "new"]})
    assert model.predict(new, precision=0.5).tolist() == [None, None, 0]
    model = TableClassifier().fit(sparse.csr_array(X), y)
    assert model.predict(sparse.csr_array([[0, 0, 0], [3, 0, 0]]), precision=0.5).tolist() == [
        None,
        0,
    ]


@pytest.mark.parametrize("recall", [0.2, 0.7, 0.9])
def test_recall_holds(model, recall):
    guesses = model.predict(TEST[0], recall={"fraud": recall})
    assert recall - 0.03 < np.mean(guesses[IS_FRAUD] == "fraud") < recall + 0.16
    both = model.predict(TEST[0], recall={"fraud": recall}, precision=0.99)
    assert_array_equal(both == "fraud", guesses == "fraud")


def test_the_first_recall_wins_a_row_that_two_labels_claim(model):
    alone = model.predict(TEST[0], recall={"fraud": 0.9})
    assert_array_equal(model.predict(TEST[0], recall={"fraud": 0.9, "fine": 0.999}), alone)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": {"spam": 0.9}}, "'spam' is not one of the model's classes"),
        ({"recall": {"fraud": 90}}, "recall must lie between 0 and 1, but is 90"),
        ({"recall": 0.9}, "recall must be a dict"),
        ({"precision": "high"}, "precision must lie between 0 and 1"),
        ({"allow_empty": True}, "several labels a row"),
    ],
)
def test_bad_demands(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.predict(["w1"], **options)


def test_evaluate_checks_the_promises(model):
    report = evaluate(model, *TEST, recall={"fraud": 0.8})
    [promise] = report.promises
    found = model.predict(TEST[0], recall={"fraud": 0.8})[IS_FRAUD] == "fraud"
    assert (promise.delivered, promise.rows) == (pytest.approx(found.mean()), len(found))
    assert promise.is_kept

    report, guesses = evaluate(model, *TEST, precision=0.98), model.predict(TEST[0], precision=0.98)
    is_given = ~pd.isna(guesses)
    assert report.metrics["coverage"] == pytest.approx(is_given.mean())
    assert report.promises[0].delivered == pytest.approx((guesses == TEST[1])[is_given].mean())
    assert report.loss == evaluate(model, *TEST).loss
    broken = evaluate(model, TEST[0], np.roll(TEST[1], 1), precision=0.98)
    assert "short by more than the sampling error" in str(broken)
    with pytest.raises(ValueError, match="need a tuned model"):
        evaluate(LinearSVC().fit([[0], [1]], [0, 1]), [[0]], [0], precision=0.9)


def test_class_weights_move_the_decision_but_not_the_probabilities():
    recalls = []
    for weight in (1, 30):
        model = TextClassifier(class_weight={"fraud": weight}, **WORDS).fit(*TRAIN)
        recalls.append(np.mean(model.predict(TEST[0])[IS_FRAUD] == "fraud"))
        assert model.predict_proba(TEST[0])[:, 1].mean() == pytest.approx(IS_FRAUD.mean(), rel=0.2)
    assert recalls[1] > 2 * recalls[0]
    for twin in pickle.loads(pickle.dumps(model)), model.refit(*TRAIN):
        assert twin.settings_["class_weight"] == {"fraud": 30}
    with pytest.raises(ValueError, match="names 'frod', but the classes are 'fine', 'fraud'"):
        TextClassifier(class_weight={"frod": 3}).fit(*TRAIN)
    with pytest.raises(ValueError, match="needs one class for each row"):
        TextClassifier(class_weight={"login": 3}).fit(*tagged(50))


def test_the_operating_points_are_saved(model, tagger, tmp_path):
    for own, label in [(model, "fraud"), (tagger, "login")]:
        own.save(tmp_path / "model")
        loaded, texts = softmargin.load(tmp_path / "model"), TEST[0][:999] + tagged(999, 1)[0]
        assert loaded.aim_ == own.aim_
        assert_array_equal(loaded.predict_proba(texts), own.predict_proba(texts))
        for options in ({}, {"precision": 0.9}, {"recall": {label: 0.9}}):
            assert list(loaded.predict(texts, **options)) == list(own.predict(texts, **options))


def test_a_released_model_answers_as_it_did():
    old, texts = softmargin.load(FOLDER / "TextClassifier.model"), RECIPES["TextClassifier"][1]
    texts, threshold = [*texts, ""], old.abstention(0.3).threshold
    is_sure = old.predict_proba(texts).max(axis=1) >= threshold
    assert is_sure[-1]
    assert_array_equal(~pd.isna(old.predict(texts, precision=0.3)), is_sure)
    with pytest.raises(ValueError, match="Train it again"):
        old.predict(texts, recall={"ant": 0.9})


def test_probabilities_of_several_labels_are_calibrated(tagger):
    texts, labels = tagged(8000, seed=1, signal=0.15)
    truth, stated = MultiLabelBinarizer().fit_transform(labels), tagger.predict_proba(texts)
    tenths = np.minimum(10 * stated, 9).astype(int).ravel()
    counts = np.bincount(tenths)
    gaps = np.bincount(tenths, (truth - stated).ravel())[counts >= 1000] / counts[counts >= 1000]
    assert len(gaps) >= 3
    assert np.abs(gaps).max() < 0.06
    report = evaluate(tagger, texts, labels, precision=0.9, recall={"login": 0.6})
    assert [promise.is_kept for promise in report.promises] == [True] * 5
    assert report.metrics["coverage"] > 0.5


def test_reports_on_several_labels_lead_with_micro_f1(tagger):
    texts, labels = tagged(500, seed=1)
    report, best = evaluate(tagger, texts, labels), tagger.top_k(texts, 3)[0]
    hits = np.array([np.isin(row, own) for row, own in zip(best, labels, strict=True)])
    assert list(report.metrics) == ["micro_f1", "precision_at_1", "precision_at_3", "macro_f1"]
    assert report.metrics["precision_at_1"] == pytest.approx(hits[:, 0].mean())
    assert report.metrics["precision_at_3"] == pytest.approx(hits.mean())
    marks = MultiLabelBinarizer().fit_transform(labels)
    usual = f1_score(marks, np.ones_like(marks), average="micro")
    assert report.baseline.metrics["micro_f1"] == pytest.approx(usual)
    assert str(report).splitlines()[1].split()[:2] == ["Micro", "F1"]

    frame = pd.DataFrame(marks, columns=NAMES)
    model = TextClassifier(**WORDS).fit(texts[:300], frame[:300])
    of_matrix = evaluate(model, texts[300:], frame := frame[300:], recall={"login": 0.9})
    assert of_matrix.metrics["precision_at_1"] > 0.7
    assert of_matrix.promises[0].rows == frame.login.sum()


def test_an_empty_answer_can_be_allowed():
    rows = [row for row in zip(*tagged(800, signal=0.1), strict=True) if row[1]]
    model, texts = TextClassifier(**WORDS).fit(*zip(*rows, strict=True)), tagged(999, 1, 0.1)[0]
    is_likely = model.decision_function(texts) > model.thresholds_
    assert all(model.predict(texts))
    assert not is_likely.any(axis=1).all()
    assert model.predict(texts, allow_empty=True) == [list(NAMES[own]) for own in is_likely]


def test_own_validation_rows_teach_it_to_reject_other_labels():
    def with_strangers(count, seed):
        texts, labels = tickets(count, seed, signal=0.4)
        rng = np.random.default_rng(seed)
        strangers = [write([], rng, 0) + f" login{rng.integers(30)}" for _ in range(count // 4)]
        return texts + strangers, np.append(labels, ["oos"] * len(strangers))

    train, test = tickets(2000, signal=0.4), with_strangers(4000, 2)
    plain = TextClassifier(**WORDS).fit(*train)
    taught = TextClassifier(**WORDS).fit(*train, validation=with_strangers(1600, 1))
    assert_array_equal(taught.classes_, NAMES)
    assert "400 of 2,000 validation rows have a label that training lacks" in taught.notes_[0]
    assert taught.validation_score_ <= 0.8
    before, after = (evaluate(model, *test, precision=0.95) for model in (plain, taught))
    assert before.metrics["precision"] < 0.9
    assert all(promise.is_kept for promise in after.promises)
    assert after.metrics["coverage"] > 0.6


def test_own_validation_rows_are_read_as_training_s_and_never_trained_on():
    X, y = clouds(900, [0.5, 0.5])
    table = pd.DataFrame({"x": X[:, 0], "note": tickets(900)[0], "kind": np.where(y, "a", "b")})
    for estimator, target in [(TableClassifier, y), (TableRegressor, X[:, 0])]:
        own = table[500:][["kind", "note", "x"]], target[500:]
        model = estimator(C=1).fit(table[:600], target[:600], validation=own)
        assert "100 of 400 validation rows are copies" in model.notes_[0]
        assert model.validation_score_ == pytest.approx(
            model.score(table[600:], target[600:]), 0.05
        )
    texts, labels = tagged(600)
    own = ["secret1 login1"] * 2 + texts[400:], [["login", "new"]] * 2 + labels[400:]
    model = TextClassifier(**WORDS).fit(texts[:400], labels[:400], validation=own)
    assert model.explain("secret1", "login").terms == []


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        (["w1"], "must be a pair"),
        ((["w1", "w2"], ["fine"]), "y has 1 rows, but the validation's X has 2"),
        ((["w1"], [["fine"]]), "both have lists of labels"),
        ((["w1"], ["other"]), "No validation row has a label that training has"),
        ((["w1", "w2"], ["fraud"] * 2), "at least 2 of the classes, but have only 'fraud'"),
        (([], []), "the validation's y has no rows"),
        ((TRAIN[0][:9], TRAIN[1][:9]), "Every validation row is a copy"),
    ],
)
def test_bad_validation_rows(validation, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(*TRAIN, validation=validation)


def test_a_validation_matrix_has_the_columns_of_training():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y, model = pd.DataFrame(1 * (X > 0.3), columns=list("cab")), TableClassifier()
    for own in (y[400:].to_numpy(), y[400:][list("abc")]):
        assert model.fit(X[:400], y[:400], validation=(X[400:], own)).validation_score_ > 0.95
    with pytest.raises(ValueError, match="has 2 columns, not 3"):
        model.fit(X[:400], y[:400], validation=(X[400:], y.to_numpy()[400:, :2]))


def test_refit_keeps_the_aim_unless_classes_are_weighted(model):
    again = pickle.loads(pickle.dumps(model)).refit(*TRAIN)
    assert (again.aim_, "as it was before" in again.notes_[-1]) == ("macro_f1", True)
    assert again.set_params(class_weight="balanced").refit(*TRAIN).aim_ == "accuracy"
    unweighted = TextClassifier(class_weight={}, **WORDS).fit(*TRAIN)
    assert np.mean(unweighted.predict(TEST[0])[IS_FRAUD] == "fraud") > 0.25


def test_rarity_is_no_evidence_of_a_wrong_label(model):
    accused = [suspect.label for suspect in model.likely_mislabelled(1000)]
    assert accused.count("fraud") < 0.45 * np.count_nonzero(TRAIN[1] == "fraud")
    labels = TRAIN[1].copy()
    wrong = np.flatnonzero(labels == "fine")[:60]
    labels[wrong] = "fraud"
    suspects = TextClassifier(**WORDS).fit(TRAIN[0], labels).likely_mislabelled(60)
    assert (
        np.isin([suspect.row for suspect in suspects], wrong).sum() >= 29
    )  # of the 175 rare rows, where chance finds 21


def test_blank_validation_rows_are_not_copies():
    texts, labels = [*TRAIN[0], ""], [*TRAIN[1], TRAIN[1][0]]
    validation = ["a new text", "", ""], [TRAIN[1][0], "fraud", TRAIN[1][0]]
    notes = TextClassifier(**WORDS).fit(texts, labels, validation=validation).notes_
    assert not [note for note in notes if "validation rows are copies" in note]
