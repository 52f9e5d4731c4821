"""`train` on files that are too large for the memory that it is given."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from test_out_of_core import documents, full_disk
from texts import alarms, tagged

import softmargin
from softmargin import LinearSVC
from softmargin.io import streams, write_svmlight
from softmargin.system import resources
from softmargin.training.blockwise import disk_descent, disk_fit
from softmargin.tuning import disk_tuner


@pytest.fixture(autouse=True)
def fits(folder, monkeypatch):
    """The rows of each fit from disk."""
    fits = []

    def fit_stored(x, data, *others):
        fits.append(data)
        return disk_fit.fit_stored(x, data, *others)

    monkeypatch.setattr(disk_tuner, "fit_stored", fit_stored)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(disk_descent, "PIECES", 32)
    return fits


def test_short_memory_trains_text_from_disk(fits, monkeypatch):
    rows = table(4000).sort_values("Category")
    rows.iloc[100, 2], rows.iloc[3000, 2] = "", "lone"
    rows.to_csv("tickets.csv.gz", index=False)
    in_memory = run("train tickets.csv.gz --json -o whole.model").json
    assert not fits
    size = len(gzip.decompress(Path("tickets.csv.gz").read_bytes()))
    monkeypatch.setattr(resources, "memory_limit", lambda: 40 * size)
    result = run("train tickets.csv.gz --json --report page.html").json
    assert result["data"]["rows"] == in_memory["data"]["rows"] == "3,999"
    assert in_memory["notes"][0] in result["notes"]  # of the row without a label
    assert [data.weights.all() for data in fits] == [False, True]
    model, whole = softmargin.load("tickets.model"), softmargin.load("whole.model")
    assert type(model) is type(whole)
    assert list(model.classes_) == list(whole.classes_)
    fresh = table(5000)[4000:]
    scores = [m.score(fresh["Message"], fresh["Category"]) for m in (model, whole)]
    assert scores[0] > scores[1] - 0.03


@pytest.mark.parametrize("tie", ["copies", "group", "time"])
def test_the_tested_model_has_seen_no_kin_of_a_test_row(fits, tie, monkeypatch):
    rows = table(3000, who=np.arange(3000) % 300)
    rows["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["who"], "D")
    if tie == "copies":
        rows[["Message", "Category"]] = rows[["Message", "Category"]].values[rows["who"]]
    rows.to_csv("t.csv", index=False)
    option = {"copies": "--no-time", "group": "--no-time --group who", "time": ""}[tie]
    assert run(f"train t.csv --memory 5M -C 1 --characters none {option}").code == 0
    is_held_out = pd.Series(fits[0].weights == 0).groupby(rows["who"])
    assert (is_held_out.all() == is_held_out.any()).all()
    assert 50 < is_held_out.all().sum() < 120
    assert tie != "time" or is_held_out.all().is_monotonic_increasing


def test_svmlight_gets_the_model_of_all_its_rows(fits):
    X, y = documents(classes=3)
    write_svmlight(X, y, "rows.svm")
    assert run("train rows.svm --memory 2M -C 0.5 --aim accuracy --test rows.svm").code == 0
    assert len(fits) == 2
    np.testing.assert_allclose(
        softmargin.load("rows.model").decision_function(X),
        LinearSVC(C=0.5).fit(X, y).decision_function(X),
        atol=0.15,
    )


@pytest.mark.parametrize("option", ["", "--class-weight fraud=30"])
def test_a_rare_class_is_found(fits, option):
    (texts, labels), (new, truth) = alarms(24_000, seed=2), alarms(9000, seed=1)
    pd.DataFrame({"text": texts, "label": labels}).to_csv("t.csv", index=False)
    assert run(f"train t.csv --memory 30M --characters none -C 0.3 {option}").code == 0
    assert fits
    model = softmargin.load("t.model")
    assert np.mean(model.predict(new)[truth == "fraud"] == "fraud") > 0.3
    chances = model.predict_proba(new)[:, 1]
    assert chances[chances > 0.2].mean() == pytest.approx(
        np.mean(truth[chances > 0.2] == "fraud"), abs=0.1
    )


def test_several_labels_a_row(fits):
    texts, labels = tagged(3000)
    pd.DataFrame({"text": texts, "tags": labels}).to_json("t.jsonl", orient="records", lines=True)
    assert run("train t.jsonl --memory 8M --characters none").code == 0
    assert fits
    assert softmargin.load("t.model").score(texts, labels) > 0.9


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--memory 1M --kernel rbf", 2, "A kernel needs the data in memory"),
        ("--memory 1M --multi-class ovo", 2, "ovo needs the data in memory"),
        ("--memory 1M --label id --task regression", 2, "Regression needs"),
        ("--memory 12", 2, "such as 4G"),
        ("--memory 1M --scratch absent", 1, "absent: No such file"),
        ("--memory 1M --scratch .", 1, "name another folder with --scratch"),
    ],
)
def test_failures_are_explained_and_leave_nothing(options, code, message, monkeypatch):
    table(1000).to_csv("t.csv", index=False)
    monkeypatch.setattr(os, "pwrite", full_disk)
    result = run(f"train t.csv {options}")
    assert result.code == code
    assert message in result.err
    assert os.listdir() == ["t.csv"]


def _listed(spell):
    return lambda marks: {"tags": [spell(list(marks.columns[row])) for row in marks.to_numpy()]}


def _first(*labels):
    return lambda marks: {"tags": [labels[at % len(labels)] for at in marks.to_numpy().argmax(1)]}


def _joined_late(marks):
    """Only the last rows have several labels."""
    tags = list(marks.idxmax(axis=1))
    return {"tags": tags[:-9] + [";".join(np.roll(marks.columns, at)[:2]) for at in range(9)]}


LABEL_FORMS = {
    "columns.csv": lambda marks: marks.astype(int),
    "crosses.csv": lambda marks: marks.map(lambda mark: "x" * mark),
    "positions.jsonl": lambda marks: {"tags": marks.astype(int).to_numpy().tolist()},
    "positions.csv": lambda marks: {"tags": marks.astype(int).to_numpy().tolist()},
    "printed.csv": _listed(repr),
    "numbered.jsonl": _listed(lambda tags: [len(tag) * 100 + ord(tag[0]) for tag in tags]),
    "whole.csv": _first("1", "2.0", "30"),
    "truth.csv": _first("True", "false"),
    "truth.jsonl": _first(True, False),
    "late_mark.csv": _joined_late,
    "late_list.jsonl": lambda marks: {
        "tags": [t.split(";") if ";" in t else t for t in _joined_late(marks)["tags"]]
    },
    "late_word.csv": lambda marks: {"tags": _first(0.5, 1.5)(marks)["tags"][:-9] + ["unsure"] * 9},
}


@pytest.mark.parametrize("name", LABEL_FORMS)
def test_labels_mean_from_disk_what_they_do_in_memory(name, fits):
    texts, labels = tagged(1500)
    names = sorted({label for own in labels for label in own})
    marks = pd.DataFrame([[name in own for name in names] for own in labels], columns=names)
    rows = pd.DataFrame(LABEL_FORMS[name](marks))
    options = [f"--label={column}" for column in rows]
    rows["text"] = texts
    if name.endswith("csv"):
        rows.to_csv(name, index=False)
    else:
        rows.to_json(name, orient="records", lines=True)
    for output in ("memory.model", "disk.model --memory 5M"):
        assert not fits
        result = run(f"train {name} -C 1 --characters none -o {output}", *options)
        assert result.code == 0, result.err
    assert fits
    disk, memory = softmargin.load("disk.model"), softmargin.load("memory.model")
    assert repr(disk.classes_) == repr(memory.classes_)
    answers = zip(disk.predict(texts), memory.predict(texts), strict=True)
    assert np.mean([repr(one) == repr(other) for one, other in answers]) > 0.9


def test_svmlight_rows_may_have_several_labels_only_late(fits):
    X, y = documents(classes=3)
    write_svmlight(X, y, "rows.svm")
    with Path("rows.svm").open("a") as file:
        file.write("0,2 1:1\n")
    assert run("train rows.svm --memory 2M -C 0.5").code == 0
    assert fits
    assert len(softmargin.load("rows.model").thresholds_) == 3
