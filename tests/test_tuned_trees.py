"""Tuned models and the command choose between one-against-all and label trees."""

import numpy as np
import pytest
from commands import run
from problems import tagged_rows

import softmargin
from softmargin import TableClassifier, TextClassifier
from softmargin.io import read_svmlight
from softmargin.tuning import many_labels, validation

X, Y = tagged_rows(2400, 300, 2000)
TEXTS = [" ".join(f"w{word}" for word in row) for row in np.split(X.indices, X.indptr[1:-1])]
TAGS = [row.tolist() for row in np.split(Y.indices, Y.indptr[1:-1])]
FIRST = [tags[0] for tags in TAGS]


@pytest.fixture
def costly(monkeypatch):
    monkeypatch.setattr(many_labels, "LITTLE_WORK", 0)
    return monkeypatch


def test_cheap_data_gets_no_tree():
    model = TextClassifier(characters=None, C=1).fit(TEXTS[:600], TAGS[:600])
    assert not any("n_trees" in settings for settings in [model.settings_, *model.trials_])


@pytest.mark.usefixtures("costly")
@pytest.mark.parametrize(("model", "rows"), [(TextClassifier, TEXTS), (TableClassifier, X)])
def test_the_better_method_on_validation_rows_wins(model, rows):
    model = model(C=1).fit(rows, TAGS)
    trials = [(trial.get("n_trees", 0), trial["score"]) for trial in model.trials_]
    ensemble, exact = (next(score for n, score in trials if n == count) for count in (3, 0))
    assert model.settings_.get("n_trees", 0) == (0 if exact > ensemble else 3)
    said = "One-against-all beat" if exact > ensemble else "The model is 3 label trees"
    assert any(note.startswith(said) for note in model.notes_)


@pytest.mark.parametrize("labels", [TAGS, FIRST], ids=["several", "one"])
def test_trees_are_taken_where_one_against_all_costs_too_much(costly, labels, tmp_path):
    costly.setattr(many_labels, "MAX_EXACT_WORK", 0)
    model = TextClassifier(characters=None).fit(TEXTS[:2000], labels[:2000])
    assert all(trial["n_trees"] for trial in model.trials_)
    exact = TextClassifier(**model.settings_ | {"n_trees": 0}).fit(TEXTS[:2000], labels[:2000])
    fresh = TEXTS[2000:], labels[2000:]
    assert model.score(*fresh) > exact.score(*fresh) - 0.03

    top, chances = model.top_k(fresh[0], 3)
    np.testing.assert_allclose(chances, -np.sort(-model.predict_proba(fresh[0]))[:, :3])
    hits = [label in np.atleast_1d(own) for label, own in zip(top[:, 0], fresh[1], strict=True)]
    assert chances[:, 0].mean() == pytest.approx(np.mean(hits), abs=0.08)

    model.save(tmp_path / "model")
    loaded = softmargin.load(tmp_path / "model")
    assert loaded.top_k(fresh[0], 3)[0].tolist() == top.tolist()
    assert loaded.refit(TEXTS, labels).settings_ == model.settings_


@pytest.mark.parametrize("n_trees", [1, 2])
def test_an_explanation_adds_up_and_names_the_words_of_its_label(n_trees):
    model = TextClassifier(n_trees=n_trees, characters=None, word_ngrams=1, C=1).fit(TEXTS, TAGS)
    own = {f"w{(37 * TAGS[0][0] + step) % 2000}" for step in (0, 1)}
    found, scores = model.explain(TEXTS[0], TAGS[0][0]), model.decision_function(TEXTS[:1])[0]
    assert found.score == pytest.approx(scores[TAGS[0][0]])
    assert found.score == pytest.approx(found.intercept + sum(term.weight for term in found.terms))
    assert own & {term.text for term in found.terms[:3] if term.weight > 0}
    assert own == {term.text for term in model.top_terms(2)[TAGS[0][0]]}


def test_the_slopes_of_an_explanation_are_those_of_the_score():
    model = softmargin.LinearSVC(multi_class="tree", n_trees=2).fit(X[1:], Y[1:])
    row, machines = X[:1], model._fit.machines
    label = model.top_k(row, 3)[0][0, 2]
    slopes = machines.slopes(softmargin._core.arguments.Matrix.of(row), label)
    predicted = (row @ machines.nodes.weights.array() @ slopes)[0]
    change = model.decision_function(1.0001 * row) - model.decision_function(row)
    assert change[0, label] / 0.0001 == pytest.approx(predicted, rel=0.01)


def test_a_tree_finds_wrong_labels_and_can_aim_at_macro_f1():
    labels = np.array(FIRST) // 10
    labels[:10] = (labels[:10] + 7) % 30
    model = TextClassifier(n_trees=1, characters=None, C=1, aim="macro_f1").fit(TEXTS, labels)
    assert {suspect.row for suspect in model.likely_mislabelled(10)} == set(range(10))
    best = model.decision_function(TEXTS).argmax(axis=1)
    assert (model.predict(TEXTS) == model.classes_[best]).all()


@pytest.mark.parametrize("other", [{"loss": "ranking"}, {"multi_class": "ovo"}, {"kernel": "rbf"}])
def test_trees_cannot_be_pinned_beside_another_method(other):
    with pytest.raises(ValueError, match="n_trees"):
        TableClassifier(n_trees=1, **other).fit(X, FIRST)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_command_reads_a_file_that_starts_with_its_sizes(ending, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        ",".join(map(str, tags)) + "".join(f" {word[1:]}:0.3" for word in text.split())
        for text, tags in zip(TEXTS, TAGS, strict=True)
    ]
    for name, rows in {"train.txt": lines[:2000], "test.txt": lines[2000:]}.items():
        (tmp_path / name).write_text(ending.join([f"{len(rows)} 2000 300", *rows, ""]), newline="")
    found = run("train train.txt --test test.txt --n-trees 2 -C 1 --json").json
    assert found["settings"]["n_trees"] == 2
    assert softmargin.load("train.model").score(X[2000:], TAGS[2000:]) > 0.6
    assert run("evaluate train.model test.txt").code == run("inspect train.model").code == 0
    assert len(run("predict train.model test.txt").rows) == 400
    assert "label" in run("export train.model --format liblinear -o out").err

    (tmp_path / "cut.txt").write_text("\n".join(["2000 2000 300", *lines[:7]]))
    with pytest.warns(UserWarning, match="has 7 rows, but its first line says 2,000"):
        assert read_svmlight("cut.txt")[0].shape == (7, 2000)


def test_dense_rows_get_no_tree(costly):
    rng = np.random.default_rng(0)
    y = np.arange(1250) % 250
    rows = rng.normal(size=(250, 30))[y] + rng.normal(size=(1250, 30))
    assert "n_trees" not in TableClassifier(kernel="linear", C=0.1).fit(rows, y).settings_


def test_classes_of_one_row_are_not_pruned_away(monkeypatch):
    monkeypatch.setattr(validation, "LARGE_WITH_MANY_LABELS", 0)
    rng = np.random.default_rng(0)
    topics = rng.integers(5000, size=(250, 300))
    train, test = (
        [" ".join(f"w{w}" for w in rng.choice(own, 150)) for own in topics] for _ in "ab"
    )
    model = TextClassifier(n_trees=0, characters=None).fit(train, np.arange(250))
    assert model.score(test, np.arange(250)) > 0.95
