"""However a file writes its labels, the model is the one that Python would fit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from problems import each
from texts import tagged, tickets

import softmargin
from softmargin import TableClassifier, TextClassifier
from softmargin.data.joined_labels import joining_of
from softmargin.io import streams
from softmargin.selection import evaluate

pytestmark = pytest.mark.usefixtures("folder")
QUICK = "-C 1 --characters none --weighting idf --no-punctuation --loss squared_hinge"
PINS = {"C": 1, "characters": None, "weighting": "idf", "punctuation": False}
PINS |= {"loss": "squared_hinge"}
WRITERS = {
    "t.csv": lambda frame, name: frame.to_csv(name, index=False),
    "t.tsv.gz": lambda frame, name: frame.to_csv(name, index=False, sep="\t"),
    "t.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "t.parquet": lambda frame, name: frame.to_parquet(name),
    "t.xlsx": lambda frame, name: frame.to_excel(name, index=False),
}
ONE_LABEL = {
    "whole": (int, [int, float, str, "{:.1f}".format, "{:+d}".format, "{:.3e}".format]),
    "truth": (bool, [bool, str, lambda v: str(v).upper(), lambda v: f" {v} ".lower()]),
}
SEVERAL_LABELS = [
    *(mark.join for mark in ("|", ";", ",", ", ", " ", " / ", "||", "\n", "、")),
    lambda labels: str(labels),
    json.dumps,
    lambda labels: "".join(f"<{label}>" for label in labels),
    lambda labels: f"c({json.dumps(labels)[1:-1]})",
    lambda labels: str(frozenset(labels)),
    lambda labels: labels[0] if len(labels) == 1 else str(labels),
    lambda labels: str(np.array(labels)),
    lambda labels: "{" + ",".join(labels) + "}",
]


def trained(name, options=""):
    result = run(f"train {name} -o m {QUICK} {options}")
    assert result.code == 0, result.err
    return softmargin.load("m")


def assert_same_model(model, texts, labels, seed=0):
    expected = TextClassifier(random_state=seed, **PINS).fit(texts, labels)
    assert model.classes_.tolist() == expected.classes_.tolist()
    assert_array_equal(model.predict_proba(texts), expected.predict_proba(texts))


@settings(max_examples=25)
@given(st.sampled_from(list(WRITERS)), st.sampled_from(list(ONE_LABEL)), st.data())
def test_one_label_in_any_format_and_spelling_gives_one_model(name, kind, data):
    (convert, spellings), seed = ONE_LABEL[kind], data.draw(st.integers(0, 99))
    texts, names = tickets(120, seed=seed, signal=0.5)
    labels = list(map(convert, 5 * np.unique(names, return_inverse=True)[1]))
    spell = data.draw(st.sampled_from(spellings))
    WRITERS[name](pd.DataFrame({"text": texts, "label": map(spell, labels)}), name)
    assert_same_model(trained(name, f"--seed {seed}"), texts, labels, seed)


@settings(max_examples=30)
@given(st.sampled_from(list(WRITERS)), st.sampled_from(SEVERAL_LABELS), st.booleans())
def test_several_labels_in_any_format_and_spelling_give_one_model(name, spell, as_numbers):
    texts, lists = zip(*(row for row in zip(*tagged(150), strict=True) if row[1]), strict=True)
    if as_numbers:
        numbers = {label: 3 + at for at, label in enumerate(sorted(set().union(*lists)))}
        lists = [[numbers[label] for label in labels] for labels in lists]
    cells = [spell(list(map(str, labels))) for labels in lists]
    WRITERS[name](pd.DataFrame({"text": texts, "label": cells}), name)
    if "could be one number" in (message := run(f"split {name} -o parts{len(cells[0])}").err):
        assert "--label-separator ," in message
        assert_same_model(trained(name, "--label-separator ,"), texts, lists)
    else:
        assert_same_model(trained(name), texts, lists)


def test_tags_that_seldom_stand_alone():
    random = np.random.default_rng(0)
    cells = {"|".join(f"t-{n}" for n in random.zipf(1.3, 3) % 500) for _ in range(400)}
    assert joining_of(cells)[::2] == ("|", True)


@pytest.mark.parametrize(
    "classes",
    [
        ["Food, drink", "Sport", "Arts, crafts"],
        ["very negative", "negative", "neutral", "positive", "very positive"],
        ["comp.sys.mac", "comp.sys.ibm", "comp.graphics", "rec.autos"],
        ["card_lost", "card_arrival", "lost_phone", "top_up", "top_up_card"],
        ["hate", "not_hate"],
        ["[removed]", "[kept]"],
        ["1.1", "1.10", "1.1a"],
        ["[0, 10]", "[10, 20]", "[20, 99]"],
    ],
)
def test_names_with_marks_stay_classes(classes):
    table(60).assign(Category=np.resize(classes, 60)).to_csv("t.csv", index=False)
    assert trained("t.csv").classes_.tolist() == sorted(classes)


@pytest.mark.parametrize(
    ("classes", "mark"),
    [
        (["Home|Garden", "Home|Kitchen", "Toys|Games"], "|"),
        (["en-de", "de-en", "en-fr", "fr-de"], "-"),
    ],
)
def test_what_could_be_either_is_asked_about(classes, mark):
    table(60).assign(Category=np.resize(classes, 60)).to_csv("t.csv", index=False)
    result = run("train t.csv")
    assert result.code == 2
    assert "--task classification or --label-separator" in result.err
    assert len(trained("t.csv", "--task classification").classes_) == len(classes)
    assert hasattr(trained("t.csv", f"--label-separator={mark}"), "thresholds_")


def test_fit_warns_of_joined_labels():
    texts, lists = tagged(60)
    with pytest.warns(UserWarning, match=r"text.split\('\|'\)"):
        TextClassifier(**PINS).fit(texts, list(map("|".join, lists)))


def marked(rows=150):
    texts, lists = tagged(rows)
    names = sorted(set().union(*lists), reverse=True)
    return texts, pd.DataFrame([[int(n in own) for n in names] for own in lists], columns=names)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_lists_of_marks_are_labels_by_position(name):
    texts, marks = marked()
    WRITERS[name](pd.DataFrame({"text": texts, "labels": marks.to_numpy().tolist()}), name)
    model = trained(name)
    assert_same_model(model, texts, marks.to_numpy())
    answer = run("predict m --json", stdin=texts[0]).json
    assert answer["label"] == model.predict(texts[:1])[0].tolist()
    report = run(f"evaluate m {name} --json").json["report"]
    assert report["metrics"]["micro_f1"] == pytest.approx(model.score(texts, marks.to_numpy()))


def arrow_column(rows):
    import pyarrow

    return pyarrow.array(rows)


@each("hold", {"list": list, "iterator": iter, "series": pd.Series, "arrow": arrow_column})
def test_any_container_of_marks_predicts_marks(hold):
    texts, marks = marked(60)
    model = TextClassifier(**PINS).fit(texts, hold(marks.to_numpy().tolist()))
    assert model.predict(texts).shape == marks.shape


@pytest.mark.parametrize("spelling", [{}, {0: "No", 1: "Yes"}, {0: "", 1: "x"}, {0: 0.0}, {0: -1}])
def test_a_column_for_each_label(spelling):
    texts, marks = marked()
    marks.map(lambda mark: spelling.get(mark, mark)).assign(tweet=texts).to_csv("t.csv")
    model = trained("t.csv", " ".join(f"--label {name}" for name in marks))
    assert_same_model(model, texts, marks)
    report = run("evaluate m t.csv --json").json["report"]
    assert report["metrics"]["micro_f1"] == pytest.approx(model.score(texts, marks))
    assert model.score(texts, marks.iloc[:, ::-1]) == model.score(texts, marks)
    pd.read_csv("t.csv").rename(columns=str.upper).to_csv("upper.csv", index=False)
    assert run("evaluate m upper.csv --json").json["report"] == report


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
@pytest.mark.parametrize("nest", [lambda n: {"toxic": n % 2}, lambda n: [{"name": f"a{n % 3}"}]])
def test_objects_are_not_labels(name, nest):
    WRITERS[name](table(30).assign(Category=list(map(nest, range(30)))), name)
    assert "holds objects" in run(f"train {name}").err


def test_a_known_label_is_not_split_in_a_test_file():
    data = table(90).assign(Category=lambda rows: rows.Category + ", misc")
    WRITERS["t.jsonl"](data.assign(Category=[[label] for label in data.Category]), "t.jsonl")
    data.to_csv("t.csv", index=False)
    assert run("train t.jsonl --test t.csv --json").json["report"]["loss"] == 0


def test_a_label_column_holds_only_marks():
    texts, marks = marked(30)
    marks.iloc[4, 0] = 2
    marks.assign(text=texts).to_csv("t.csv", index=False)
    assert "line 6: '2'" in run("train t.csv", *(f"--label={name}" for name in marks)).err


@pytest.mark.parametrize("options", ["", "--memory 3M"])
def test_fasttext_labels_are_classes_and_any_line_may_have_several(options, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 20_000)
    texts, names = tickets(2000, signal=0.5)
    sections = dict(zip(sorted(set(names)), ["1.1", "1.10", "2.5", "3.25"], strict=True))
    lines = [f"__label__{sections[name]} {text}\n" for name, text in zip(names, texts, strict=True)]
    Path("t.txt").write_text("".join(lines))
    model = trained("t.txt", options)
    assert model.classes_.tolist() == list(sections.values())
    assert not hasattr(model, "thresholds_")
    Path("t.txt").write_text("".join([*lines, "__label__1.1 __label__2.5 late\n"]))
    assert len(trained("t.txt", options).thresholds_) == 4


@pytest.mark.parametrize("name", ["t.jsonl", "t.parquet"])
def test_a_null_list_is_unlabelled_and_an_empty_one_is_not(name):
    texts, lists = tagged(100)
    cells = [None, None, [], *lists[3:]]
    WRITERS[name](pd.DataFrame({"text": texts, "labels": cells}), name)
    assert "2 of 100 rows have no label" in run(f"train {name}").err
    assert_same_model(trained(name), texts[2:], cells[2:])


@pytest.mark.parametrize(("train", "test"), [(int, float), (str, bool), (bool, int)])
def test_a_test_file_may_spell_labels_and_categories_differently(train, test):
    data = table(200)
    flags = (data.Category == "login").tolist()
    for name, spell in (("t.csv", train), ("t.parquet", test)):
        cells = list(map(spell, flags))
        WRITERS[name](pd.DataFrame({"n": data.id, "flag": map(str, cells), "label": cells}), name)
    result = run("train t.csv --test t.parquet --feature flag --feature n --json").json
    assert result["report"]["loss"] == 0
    assert not any("unknown" in note for note in result["notes"])
    assert {row["label"] for row in run("predict t.model t.csv").rows} == {
        str(train(flag)) for flag in flags
    }


def test_test_labels_that_the_model_lacks_are_named():
    data = table(100)
    data.to_csv("t.csv", index=False)
    data.assign(Category=data.Category.replace({"login": "login."})).to_csv("u.csv", index=False)
    count = (data.Category == "login").sum()
    for line in ("train t.csv --test u.csv", "evaluate t.model u.csv"):
        message = run(line).err
        assert f"lacks {count} of the 100 test labels" in message
        assert f"'login.' ({count})" in message


@pytest.mark.parametrize("spell", [int, str])
def test_whole_number_labels_are_judged_in_any_type(spell):
    data = table(200)
    data["Category"] = data.Category.factorize()[0]
    data.to_csv("t.csv", index=False)
    fresh = table(300)[200:]
    labels = fresh.Category.map(dict(zip(table(200).Category, data.Category, strict=True)))
    for model in (
        trained("t.csv"),
        TextClassifier().fit(data[["Message"]], data.Category.map(spell)),
    ):
        assert model.score(fresh, labels) == model.score(fresh, labels.astype(str)) > 0.5
        assert evaluate(model, fresh, labels).loss == pytest.approx(1 - model.score(fresh, labels))


@pytest.mark.parametrize("options", ["", "--memory 2M"])
def test_a_different_label_in_every_row_is_refused(options):
    data = table(2500).assign(Category=[f"case{n}" for n in range(2500)])
    data.to_csv("t.csv", index=False)
    assert "'Category' has 2,500 different labels" in run(f"train t.csv {options}").err
    with pytest.raises(ValueError, match="y has 2,500 different labels"):
        TableClassifier().fit(data[["Message"]], data.Category)
