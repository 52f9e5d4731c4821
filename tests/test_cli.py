import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from test_text_classifier import tagged, tickets

import softmargin
from softmargin.cli import main, training
from softmargin.io import read_svmlight, write_svmlight

COMMAND = [sys.executable, "-m", "softmargin"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.code == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))


def run(line, *more, stdin=""):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        code = main([*line.split(), *more])
    return Result(code, *(stream.detach().getvalue().decode() for stream in (out, err)))


def table(rows=400, **others):
    texts, labels = tickets(rows, signal=0.5)
    return pd.DataFrame({"id": range(rows), "Message": texts, "Category": labels, **others})


def rings(rows=400):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    return pd.DataFrame(
        {"x": 1e4 * x + 1e6, "z": y / 100, "class": np.where(x * x + y * y > 1.4, "out", "in")}
    )


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def trained():
    table().to_csv("tickets.csv", index=False)
    return run("train tickets.csv")


def test_train_reports_and_saves_a_text_classifier(trained):
    assert trained.code == 0
    assert "Category" in trained.err
    assert "320 train, 40 validation, 40 test" in trained.err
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
    assert run("split train.svm").code == 0
    assert read_svmlight("train.train.svm")[0].shape == (48, 3)


def test_a_model_saved_from_python_needs_its_first_index():
    X, y = np.eye(3).repeat(5, axis=0), np.arange(3).repeat(5)
    softmargin.SVC().fit(X, y).save("m")
    write_svmlight(X, y, "d.svm", zero_based=False)
    assert run("predict m d.svm").code == 2
    assert run("evaluate m d.svm --first-index 1 --json").json["report"]["loss"] == 0
    assert run("export m -o m.txt --first-index 1").code == 0
    assert Path("m.txt").read_text().startswith("svm_type c_svc")
    frame = pd.DataFrame(X, columns=list("abc"))
    softmargin.LinearSVC().fit(frame, y).save("m")
    frame.assign(label=y).iloc[:, ::-1].to_csv("d.csv", index=False)
    assert run("evaluate m d.csv --json").json["report"]["loss"] == 0
    assert run("inspect m --json").json["columns"] == ["a", "b", "c"]


def test_predict_gives_a_result_for_every_line(trained):
    rows = run("predict tickets.model", stdin='login1, "x\n\nbilling1 billing2\n\n').rows
    assert [row["label"] for row in rows][::2] == ["login", "billing"]
    assert len(rows) == 4
    assert run("predict tickets.model", stdin="").out.split() == ["label"]


def test_predict_options_agree_with_the_library(trained):
    model, texts = softmargin.load("tickets.model"), table().Message
    rows = run("predict tickets.model tickets.csv --keep id --top-k 2 --probabilities").rows
    assert [row["id"] for row in rows] == list(map(str, range(400)))
    assert [row["label_2"] for row in rows] == list(model.top_k(texts, 2)[0][:, 1])
    chances = [float(row["probability(login)"]) for row in rows]
    np.testing.assert_allclose(chances, model.predict_proba(texts)[:, 2], atol=1e-6)
    answer = run("predict tickets.model --json --top-k 1 --precision 0.9", stdin="hello").json
    assert answer["label"] is None
    assert answer["top"][0]["probability"] < 0.9


def test_explain_and_inspect(trained):
    found = run("explain tickets.model --json", "w1 login3").json
    assert found["label"] == "login"
    assert found["score"] == pytest.approx(
        found["intercept"] + sum(t["weight"] for t in found["terms"])
    )
    summary = run("inspect tickets.model --json").json
    assert (summary["label"], summary["rows"], len(summary["classes"])) == ("Category", 400, 4)
    assert "TextClassifier" in run("inspect tickets.model").out


def test_labels_and_texts_stay_text():
    hostile = {"billing": "=1+1", "login": "\x1b[31m<script>", "returns": "[bold]x[/nothing]"}
    data = table().rename(columns={"id": "\x1b]0;id"})
    data.assign(Category=data.Category.replace(hostile)).to_csv("t.csv", index=False)
    lines = [
        "train t.csv --report r.html",
        "inspect t.model",
        "explain t.model login1",
        "predict t.model t.csv",
    ]
    for result in map(run, lines):
        assert result.code == 0
        assert "\x1b" not in result.out + result.err
    assert "'=1+1" in {row["label"] for row in result.rows}
    assert "<script" not in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("train absent.csv", 1, "absent.csv: No such file"),
        ("train tickets.csv --label kind", 1, "Category"),
        ("train tickets.csv --label Message --text Message", 2, "named twice"),
        ("train tickets.csv -C -1", 2, "C"),
        ("train tickets.csv --kernel poly --degree 99999999999", 2, "degree"),
        ("train tickets.csv --degree 2", 2, "needs --kernel poly"),
        ("train tickets.csv --task regression", 1, "line 2"),
        ("train tickets.csv -o absent/m", 1, "No such file"),
        ("train tickets.csv -o ./tickets.csv", 2, "also an input"),
        ("train tickets.csv -o link.csv", 2, "also an input"),
        ("train tickets.csv -o m --report m", 2, "two outputs"),
        ("train unclear.csv", 2, "'colour' (text)"),
        ("predict tickets.model tickets.csv -o tickets.model", 2, "also an input"),
        ("predict tickets.model tickets.csv -o out.xlsx", 2, "CSV or JSON Lines"),
        ("predict tickets.csv", 1, "not a softmargin model"),
        ("predict tickets.model tickets.csv --keep absent", 1, "absent"),
        ("export tickets.model -o out", 1, "text"),
        ("explain tickets.model x --label absent", 1, "not one of"),
        ("frobnicate", 2, "frobnicate"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(trained, folder, line, code, message):
    table(colour="red").rename(columns={"Category": "kind"}).to_csv("unclear.csv", index=False)
    os.link("tickets.csv", "link.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(line)
    assert (result.code, result.out) == (code, "")
    assert message in result.err.split("softmargin: error: ")[1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_interrupted_run_leaves_the_model(trained, monkeypatch):
    before = Path("tickets.model").read_bytes()
    monkeypatch.setattr(training, "write_page", lambda *_: signal.raise_signal(signal.SIGINT))
    assert run("train tickets.csv -C 9 --report r.html").code == 130
    assert Path("tickets.model").read_bytes() == before


def test_a_handful_of_rows_trains_and_says_that_it_is_untested():
    Path("t.csv").write_text("text,label\nlate parcel,a\nlost card,b\n")
    assert "quality is unknown" in run("train t.csv --report r.html").out
    assert run("predict t.model", stdin="card").rows == [{"label": "b"}]


def test_a_closed_pipe_is_quiet_and_scikit_learn_stays_unloaded(trained):
    Path("many.txt").write_text("login1\n" * 100_000)
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        "predict",
        "tickets.model",
        "many.txt",
    ]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        process.stdout.readline()
        process.stdout.close()
    lines = Path("log").read_text().splitlines()
    assert process.returncode == 141
    assert [line for line in lines if "sklearn" in line or not line.startswith("import time")] == []


def test_progress_is_shown_on_a_terminal_only(trained):
    leader, follower = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "train", "tickets.csv"],
        stdout=subprocess.DEVNULL,
        stderr=follower,
        env=environment,
    ):
        os.close(follower)
        shown = b""
        while b"Saved" not in shown:
            shown += os.read(leader, 4096)
    os.close(leader)
    assert b"Tuning" in shown
    assert "Tuning" not in trained.err


def test_completion_knows_the_commands():
    script = run("completion bash").out
    assert all(word in script for word in ("predict", "--top-k", "--multi-class"))


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_training_on_a_pipe_loses_no_row(name):
    data = table(assigned="x" * 3000).to_csv(index=False)  # More than one block.
    done = subprocess.run(
        [*COMMAND, "train", name, "--json"], input=data, text=True, capture_output=True
    )
    assert json.loads(done.stdout)["data"]["rows"] == "400"
    report = run("evaluate data.model - --json", stdin=data).json["report"]
    assert report["loss"] < 0.05


def test_closed_standard_streams_are_empty_ones(trained, monkeypatch):
    for name in ("stdin", "stdout", "stderr"):
        monkeypatch.setattr(sys, name, None)
    assert main(["predict", "tickets.model"]) == 0
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        stream.close()


def test_a_piped_table_is_not_labelled_line_by_line(trained):
    rows = '1,"login1\nlogin2"\n2,billing1\n'
    titled = run("predict tickets.model", stdin=f"Export\n\nid,Message\n{rows}")
    assert [row["label"] for row in titled.rows] == ["login", "billing"]
    renamed = run("predict tickets.model", stdin=f"id,body\n{rows}")
    assert (renamed.code, renamed.out) == (2, "")
    assert "--text body" in renamed.err
    assert run("predict tickets.model --text body", stdin=f"id,body\n{rows}").out == titled.out
    prose = "hello\ncall, message, or write\none, two, three\nmessage\nbye\n"
    assert len(run("predict tickets.model", stdin=prose).rows) == 5


def test_a_column_that_stands_in_is_named(trained):
    Path("bare.csv").write_text("login1 login2\nbilling1\n")
    assert "--input-format lines" in run("predict tickets.model bare.csv").err
    table().rename(columns={"Message": "body"}).to_csv("other.csv", index=False)
    for command in ("predict", "evaluate"):
        assert "'body' is read instead" in run(f"{command} tickets.model other.csv").err
    assert run("predict tickets.model", stdin="login1").err == ""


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
        ([["a"], ["b"], ["a", "b"]] * 20, "Join several labels"),
    ],
)
def test_doubtful_classes_are_pointed_out(labels, message):
    table(60).assign(Category=labels).to_csv("t.csv", index=False)
    result = run("split t.csv")
    assert message in result.err
    assert "distinct texts" not in result.err


def test_folders_of_parts_are_pointed_out():
    for name in ("train/ham", "train/spam", "test/ham", "test/spam"):
        Path("mail", name).mkdir(parents=True)
        Path("mail", name, "1.txt").write_text(name)
    assert "same subfolders" in run("split mail").err
    assert "same subfolders" not in run("split mail/train").err


def test_no_bar_cuts_into_piped_results(trained):
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen:
        command = [*COMMAND, "predict", "tickets.model", "tickets.csv"]
        subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=True)
        os.write(terminal, b"end")
        assert screen.read(100) == b"end"
    os.close(terminal)


def test_explain_reads_standard_input_as_predict_does(trained):
    assert run("explain tickets.model --json", stdin="\ufefflogin1\r\n").json == (
        run("explain tickets.model --json login1").json
    )
    assert "Unknown encoding" in run("explain tickets.model --encoding x", stdin="a").err


def test_serial_dates_split_by_time_and_small_numbers_do_not():
    for start, method in ((45_000, "by time"), (1, "at random")):
        table(date=start + np.arange(400)).to_csv("t.csv", index=False)
        assert run("split t.csv --json").json["method"].startswith(method)


def test_identifiers_never_stand_in_for_a_missing_text(trained):
    table()[["id"]].to_csv("ids.csv", index=False)
    result = run("predict tickets.model ids.csv")
    assert (result.code, result.out) == (2, "")
    assert "no column 'Message'" in result.err


def test_a_killed_run_leaves_no_half_file(trained, folder):
    before = set(folder.iterdir())
    command = [*COMMAND, "predict", "tickets.model", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"login1\n" * 50_000)  # More than a pipe holds, so it has begun.
        process.stdin.flush()
        assert set(folder.iterdir()) > before
        process.terminate()
        assert process.wait() == 143
    assert set(folder.iterdir()) == before
