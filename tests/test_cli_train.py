"""What `train` and `split` make of a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import rings, run, table
from texts import tagged, tickets

import softmargin
from softmargin.io import read_svmlight

pytestmark = pytest.mark.usefixtures("folder")
PARTS = ("train", "validation", "test")


def test_train_reports_and_saves_a_text_classifier(trained):
    assert trained.code == 0
    assert "Category" in trained.err
    assert "288 train, 72 validation, 40 test" in trained.err
    assert all(words in trained.out for words in ("40 test rows", "95 % interval", "Baseline"))
    model = softmargin.load("tickets.model")
    assert type(model) is softmargin.TextClassifier
    assert model.score(*tickets(500, seed=1, signal=0.5)) > 0.95


def test_an_unnamed_column_never_joins_the_text():
    noise = np.random.default_rng(5).choice(["a", "b"], 400)
    data = table().assign(
        Category=noise, team=noise, notes=[f"sent on to team {k} {i}" for i, k in enumerate(noise)]
    )
    data.to_csv("t.csv", index=False)
    result = run("train t.csv --json").json
    assert result["report"]["loss"] > 0.25
    assert result["data"]["not_used"] == "id, team, notes"
    assert run("train t.csv --json --feature team --feature id").json["report"]["loss"] == 0
    assert [row["label"] for row in run("predict t.model t.csv").rows] == list(noise)
    assert (
        "team = a" in run("explain t.model --data t.csv --row", str(1 + list(noise).index("a"))).out
    )


def test_the_test_rows_take_no_part_in_training_the_tested_model():
    noise = np.random.default_rng(5).choice(["a", "b"], 500)
    pd.concat([table(500).assign(Category=noise)] * 2).to_csv("t.csv", index=False)
    report = run("train t.csv --json --weighting divergence").json["report"]
    assert report["loss"] > 0.3
    assert report["repeats"]["rows"] == 0


def test_a_date_column_splits_by_time():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400)[::-1], "D")
    table(created=days).to_csv("t.csv", index=False)
    assert "by time" in run("train t.csv").err
    assert run("split t.csv -o parts").code == 0
    train, validation, test = (
        pd.read_csv(f"parts/t.{p}.csv") for p in ("train", "validation", "test")
    )
    assert (
        train.created.max()
        < validation.created.min()
        <= validation.created.max()
        < test.created.min()
    )
    assert sorted(pd.concat([train, validation, test]).id) == list(range(400))
    assert "at random" in run("train t.csv --no-time").err


@pytest.mark.parametrize("labels", [("in", "out"), ("+ve", "-ve")])
def test_the_parts_of_a_split_read_as_the_whole_does(labels):
    data = rings().round(3).replace(dict(zip(("in", "out"), labels, strict=True)))
    data.to_csv("t.csv", index=False, sep=";", decimal=",")
    expected = run("train t.csv --json").json["report"]
    test = run("split t.csv --json").json["test"]["file"]
    assert run(f"evaluate t.model {test} --json").json["report"]["loss"] <= expected["loss"] + 0.05


def test_groups_stay_on_one_side():
    table(customer=np.arange(400) % 50).to_csv("t.csv", index=False)
    files = run("split t.csv --group customer --json").json
    train, test = (set(pd.read_csv(files[part]["file"]).customer) for part in ("train", "test"))
    assert test
    assert not train & test


def test_files_as_people_save_them_give_the_same_model():
    data = table(300)
    data["Category"] = data.Category.replace({"billing": "007", "login": "NA", "returns": "né"})
    data.to_csv("clean.csv", index=False)
    untidy = data.assign(Category=" " + data.Category).to_csv(
        index=False, sep=";", lineterminator="\r\n"
    )
    Path("excel.csv").write_bytes(
        f"Export of tickets;;\r\n\r\n{untidy};;\r\n300;no label;\r\n".encode("utf-16")
    )
    data.to_json("lines.jsonl.gz", orient="records", lines=True)
    data.to_parquet("columns.parquet")
    results = [run("train -o m", name) for name in ["clean.csv"]]
    expected = softmargin.load("m").decision_function(data.Message)
    for name in ["excel.csv", "lines.jsonl.gz", "columns.parquet"]:
        results.append(run("train -o m", name))
        np.testing.assert_array_equal(
            softmargin.load("m").decision_function(data.Message), expected
        )
    assert softmargin.load("m").classes_.tolist() == ["007", "NA", "delivery", "né"]
    assert "1 of 301 rows have no label" in results[1].err


def test_several_labels():
    texts, lists = tagged(600)
    pd.DataFrame({"text": texts, "tags": map("|".join, lists)}).to_csv("t.csv", index=False)
    assert run("train t.csv --json").json["report"]["metrics"]["micro_f1"] > 0.9
    text = "login1 login2 billing1 billing2\n"
    assert run("predict t.model", stdin=text).rows == [{"label": "billing|login"}]
    assert run("predict t.model --json", stdin=text).json == {"label": ["billing", "login"]}
    assert run("evaluate t.model t.csv --json --report r.html").json["report"]["loss"] < 0.05


def test_regression_on_text_and_on_numbers():
    data = table()
    data.assign(Category=(data.Category == "login") * 10.5).to_csv("text.csv", index=False)
    assert run("train text.csv --task regression --json").json["report"]["metrics"]["r2"] > 0.8
    numbers = rings().drop(columns="class")
    numbers.assign(target=1e5 * np.sin(200 * numbers.z)).to_csv("n.csv", index=False)
    result = run("train n.csv --json --report r.html").json
    assert (result["settings"]["kernel"], result["report"]["task"]) == ("rbf", "regression")
    assert result["report"]["metrics"]["r2"] > 0.9
    assert run("predict n.model n.csv --top-k 2").code == 2
    assert "--word-ngrams is a setting for text" in run("train n.csv --word-ngrams 2").err


def test_a_table_of_numbers_is_scaled_and_the_scaling_saved():
    data = rings()
    data.to_csv("n.csv", index=False)
    result = run("train n.csv --json").json
    assert result["settings"]["kernel"] == "rbf"
    assert result["report"]["loss"] < 0.1
    data[["z", "x"]].head(50).to_csv("new.csv", index=False, sep=";", decimal=",")
    labels = [row["label"] for row in run("predict n.model new.csv").rows]
    assert labels == list(softmargin.load("n.model").predict(data.head(50)))
    assert (labels == data["class"].head(50)).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("-C 3 --multi-class crammer_singer", {"C": 3, "loss": "ranking"}),
        ("--loss hinge --characters none --no-punctuation", {"loss": "hinge", "characters": None}),
        ("--multi-class ovo", {"kernel": "linear", "multi_class": "ovo"}),
        ("--kernel poly --degree 2 --gamma 1", {"kernel": "poly", "degree": 2, "gamma": 1}),
    ],
)
def test_options_pin_settings(options, settings):
    table().to_csv("t.csv", index=False)
    result = run(f"train t.csv --json {options}").json
    assert result["settings"] | settings == result["settings"]
    assert softmargin.load("t.model").settings_["C"] == result["settings"]["C"]
    assert (
        run("predict t.model --top-k 1", stdin="login1 login2 login3").rows[0]["label"] == "login"
    )


def test_svmlight_columns_never_shift():
    Path("train.svm").write_text("1 0:1 2:1\n0 1:1\n" * 30)
    Path("test.svm").write_text("1 2:1\n0 1:1 7:1\n")
    assert run("train train.svm --test test.svm --json").json["report"]["loss"] == 0
    result = run("predict train.model", stdin="1 2:1\n1 1:1 7:1\n")
    assert [row["label"] for row in result.rows] == ["1", "0"]
    assert "Dropped 1" in result.err
    Path("train.svm").write_text("".join(f"1 0:1 2:{n}\n0 1:{n}\n" for n in range(1, 51)))
    assert run("split train.svm").code == 0
    assert read_svmlight("train.train.svm")[0].shape == (72, 3)


def test_a_handful_of_rows_trains_and_says_that_it_is_untested():
    Path("t.csv").write_text("text,label\nlate parcel,a\nlost card,b\n")
    assert "quality is unknown" in run("train t.csv --report r.html").out
    assert run("predict t.model", stdin="card").rows == [{"label": "b"}]


def test_an_export_s_later_columns_do_not_join_the_text():
    data = table().rename(columns={"Category": "Topic"})
    late = [f"we have fixed {topic} in case {i}" for i, topic in enumerate(data.Topic)]
    data = data.assign(**{"Closing message": late, "Title": "All about " + data.Topic})
    data.to_csv("t.csv", index=False)
    assert run("train t.csv --json").json["data"]["text"] == "Message"
    data.drop(columns="Message").assign(size=3).to_csv("t.csv", index=False)
    assert run("train t.csv").code == 2


@pytest.mark.parametrize("counter", ["", "#", "Ticket"])
def test_row_numbers_and_copies_of_the_label_are_not_features(counter):
    data = rings(100).sort_values("class", ignore_index=True)
    data = data.assign(side=data["class"].str.upper(), class_code=(data["class"] == "in") * 1)
    data.to_csv("t.csv", index_label=counter)
    facts = run("train t.csv --json").json["data"]
    assert (facts["numbers"], facts.get("categories")) == ("x, z", None)


def test_a_category_that_parts_two_classes_is_used_and_pointed_out():
    data = rings(100).assign(deck=lambda rows: np.where(rows["class"] == "in", "upper", "lower"))
    data.to_csv("t.csv", index=False)
    result = run("train t.csv --json").json
    assert result["data"]["categories"] == "deck"
    assert "'deck' alone gives the label away. If new rows" in result["notes"][0]


def test_a_stray_word_among_dates_is_reported():
    days = list(pd.date_range("2024-01-01", periods=399).astype(str))
    table(created=[*days, "unknown"]).to_csv("t.csv", index=False)
    assert "line 401: 'unknown'" in run("train t.csv").err
    assert run("train t.csv --no-time").code == 0


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Billing", "billing", "login"] * 20, "'Billing' and 'billing'"),
        (["late", "late.", "login"] * 20, "'late' and 'late.'"),
        (["tbd", *np.arange(59) / 8], "'tbd' on line 2"),
    ],
)
def test_doubtful_classes_are_pointed_out(labels, message):
    table(60).assign(Category=labels).to_csv("t.csv", index=False)
    result = run("split t.csv")
    assert message in result.err


def test_folders_of_parts_are_pointed_out():
    for name in ("train/ham", "train/spam", "test/ham", "test/spam"):
        Path("mail", name).mkdir(parents=True)
        Path("mail", name, "1.txt").write_text(name)
    assert "same subfolders" in run("split mail").err
    assert "same subfolders" not in run("split mail/train").err


def test_serial_dates_split_by_time_and_small_numbers_do_not():
    for start, method in ((45_000, "by time"), (1, "at random")):
        table(date=start + np.arange(400)).to_csv("t.csv", index=False)
        assert run("split t.csv --json").json["method"].startswith(method)


def test_the_parts_of_a_split_keep_thousands_that_points_separate():
    data = rings(60).assign(x=range(1001, 1061))
    spelt = data.assign(x=[f"1.{x % 1000:03}" for x in data.x])
    spelt.to_csv("t.csv", index=False, sep=";", decimal=",")
    parts = run("split t.csv --json").json
    written = pd.concat(pd.read_csv(parts[name]["file"]) for name in PARTS)
    assert sorted(written.x) == list(data.x)


def test_the_parts_of_a_fasttext_file_keep_one_label_a_row():
    rows = zip(*tickets(60), strict=True)
    Path("t.txt").write_text("".join(f"__label__{label} {text}\n" for text, label in rows))
    part = run("split t.txt --json").json["train"]["file"]
    assert "label (classification)" in run(f"split {part}").err


def test_a_test_on_the_validation_rows_is_pointed_out():
    data = table(120)
    for name, rows in {"t": data[:60], "v": data[60:90], "new": data[90:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    leaking, sound = (
        " ".join(run(f"train t.csv --validation v.csv --test {test} --json").json["notes"])
        for test in ("v.csv", "new.csv")
    )
    assert "100% of the test rows are also validation rows" in leaking
    assert "also validation rows" not in sound


@pytest.mark.parametrize(("last", "rows"), [(lambda total: total, 40), (lambda total: 9000, 41)])
def test_a_row_of_totals_is_left_out_but_an_outlier_is_not(last, rows):
    prices = np.arange(40) * 1.25
    pd.DataFrame({"size": [*prices * 2, 1], "target": [*prices, last(prices.sum())]}).to_csv(
        "t.csv", index=False
    )
    result = run("split t.csv --json").json
    assert sum(result[name]["rows"] for name in PARTS) == rows
    assert any("Left out line 42" in note for note in result["notes"]) == (rows == 40)


@pytest.mark.parametrize(("labels", "is_gap"), [(["0", "1", "NA"], True), (["EU", "NA"], False)])
def test_na_is_pointed_out_unless_it_is_one_of_several_codes(labels, is_gap):
    table(60).assign(Category=np.resize(labels, 60)).to_csv("t.csv", index=False)
    assert ("'NA' is a class" in run("split t.csv").err) == is_gap


def test_a_model_beside_the_classes_folders_is_no_text():
    for row, (text, label) in enumerate(zip(*tickets(12), strict=True)):
        Path(label).mkdir(exist_ok=True)
        Path(label, f"{row}.txt").write_text(text)
    for _ in range(2):
        assert run("train . --json").json["data"]["rows"] == "12"
