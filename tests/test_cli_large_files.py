"""`train` on files that are too large for the memory that it is given."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from test_leaks import coin_flips
from test_out_of_core import documents, full_disk
from texts import alarms, tagged

import softmargin
from softmargin import LinearSVC
from softmargin.data import labels as label_checks
from softmargin.io import streams, write_svmlight
from softmargin.system import resources
from softmargin.training.blockwise import disk_descent, disk_fit
from softmargin.tuning import disk_sample, disk_tuner, tuner, validation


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


def test_copies_that_differ_in_a_counter_are_held_out_together(fits):
    data = coin_flips(0)[["x0", "x1", "x2", "label"]]
    data = pd.concat([data.assign(x0=data.x0 + 10 * shift) for shift in range(10)])
    kin = np.tile(np.arange(len(data)), 4)
    data.iloc[kin].assign(counter=np.random.default_rng(0).random(len(kin))).to_csv("t.csv")
    features = "--feature x0 --feature x1 --feature x2 --feature counter"
    assert run(f"train t.csv --memory 8M -C 0.001 {features}").code == 0
    is_held_out = pd.Series(fits[0].weights == 0).groupby(kin)
    assert is_held_out.all().any()
    assert (is_held_out.all() == is_held_out.any()).all()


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


QUICKLY = "--memory 3M -C 1 --characters none"


def days(rows, each):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) // each, "D")


@pytest.fixture
def folds(monkeypatch):
    """What each run holds out of its first fit from disk."""
    folds, finish = [], disk_tuner.HeldOutRows.finish

    def recorded(*arguments):
        folds.append(finish(*arguments))
        return folds[-1]

    monkeypatch.setattr(disk_tuner.HeldOutRows, "finish", recorded)
    return folds


def test_a_class_that_begins_in_the_test_period_is_learnt(fits):
    rows = table(3000, when=days(3000, 8)).assign(Category="usual")
    rows.loc[2800:, "Category"] = "recall"
    rows.loc[2800:, "Message"] += " dangerous"
    rows.to_csv("t.csv", index=False)
    result = run(f"train t.csv {QUICKLY}")
    assert result.code == 0, result.err
    assert fits[-1].weights.all()
    assert softmargin.load("t.model").score(rows["Message"], rows["Category"]) > 0.99


def test_a_few_large_groups_leave_rows_to_train_on(fits):
    table(3000, who=["u1", "u3", "w"] * 1000).to_csv("t.csv", index=False)
    result = run(f"train t.csv --group who {QUICKLY}")
    assert result.code == 0, result.err
    assert fits[0].weights.sum() >= 1000


def test_late_rows_are_calibrated_on_only_if_their_group_is_new(folds):
    who = np.where(np.arange(3000) % 3, np.arange(3000) // 4, np.arange(3000) % 750)
    table(3000, when=days(3000, 8), who=who).to_csv("t.csv", index=False)
    assert "by time" in run(f"train t.csv --group who {QUICKLY}").err
    [(is_held_out, is_validated, _)] = folds
    assert is_validated.any()
    assert set(who[is_validated]).isdisjoint(who[~is_held_out])


def test_validation_rows_with_a_copy_outside_the_sample_are_left_out(monkeypatch):
    rows, sizes, calibrate = table(3200), [], tuner.Tuner.calibrate
    rows[:3000].to_csv("t.csv", index=False)
    rows[2000:].to_csv("v.csv", index=False)

    def counted(self, outputs, truth):
        sizes.append(len(outputs))
        return calibrate(self, outputs, truth)

    monkeypatch.setattr(tuner.Tuner, "calibrate", counted)
    assert "outside the sample" in run(f"train t.csv --validation v.csv {QUICKLY}").err
    assert sizes[-1] == 200


def test_batches_are_read_with_the_sample_s_date_order(folds):
    table(3000, when=days(3000, 100).strftime("%d/%m/%Y")).to_csv("t.csv", index=False)
    result = run(f"train t.csv {QUICKLY}")
    assert result.code == 0, result.err
    assert folds[0].is_held_out.any()
    assert pd.Series(folds[0].is_held_out).is_monotonic_increasing


def test_a_batch_may_lack_a_key_of_json(fits):
    fees, sizes = np.random.default_rng(0).random((2, 3000))
    rows = pd.DataFrame({"fee": fees, "Category": fees > 0.5, "size": sizes})
    parts = rows[:1000].drop(columns="size"), rows[1000:]
    Path("t.jsonl").write_text("".join(p.to_json(orient="records", lines=True) for p in parts))
    result = run("train t.jsonl --label Category --memory 3M -C 1")
    assert result.code == 0, result.err
    assert fits
    assert "size" in softmargin.load("t.model").features


def test_suspects_of_svmlight_are_named_by_their_row_in_the_file():
    y = np.arange(8000) % 2
    X = np.random.default_rng(0).normal(2 * y[:, None] - 1, 0.1, (8000, 8))
    y[::50] ^= 1
    write_svmlight(X, y, "rows.svm")
    assert "too large" in run("train rows.svm --memory 2M -C 1 --suspects s.csv").err
    rows = pd.read_csv("s.csv")["place"].str.removeprefix("row ").astype(int) - 1
    assert len(rows)
    assert (rows % 50 == 0).all()
    assert [suspect.row for suspect in softmargin.load("rows.model").likely_mislabelled(5)] == [
        *rows[:5]
    ]


def test_a_class_that_the_sample_barely_has_is_named():
    rows = table(3000)
    rows.loc[::200, "Category"] = "recall"
    rows.to_csv("t.csv", index=False)
    assert "fewer than 5 rows of 'recall', so" in run(f"train t.csv {QUICKLY}").err


def test_no_note_claims_that_the_whole_file_s_weights_were_pruned(monkeypatch):
    monkeypatch.setattr(validation.Validation, "run", _pruning(validation.Validation.run))
    table(3000).to_csv("t.csv", index=False)
    assert disk_tuner.PRUNED in run("train t.csv -C 1 --characters none").err
    assert disk_tuner.PRUNED not in run(f"train t.csv {QUICKLY}").err


def _pruning(trial):
    return lambda *arguments: trial(*arguments)._replace(least_weight=0.01)


def test_identifiers_are_refused_before_any_row_is_kept(monkeypatch):
    monkeypatch.setattr(disk_sample, "MAX_DISTINCT", 2500)
    monkeypatch.delattr(disk_sample, "_copied")
    table(3000).assign(Category=[f"c{n}" for n in range(3000)]).to_csv("t.csv", index=False)
    assert "looks like an identifier" in run(f"train t.csv --label Category {QUICKLY}").err


def test_classes_too_many_for_the_sample_are_not_called_identifiers(monkeypatch):
    monkeypatch.setattr(label_checks, "MANY_LABELS", 100)
    table(3000).assign(Category=[f"c{n // 2}" for n in range(3000)]).to_csv("t.csv", index=False)
    result = run("train t.csv --label Category --memory 1M")
    assert "1,500 classes" in result.err
    assert "larger --memory" in result.err
