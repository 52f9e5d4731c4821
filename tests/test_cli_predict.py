"""The commands that use a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table

import softmargin
from softmargin.io import streams, write_svmlight

pytestmark = pytest.mark.usefixtures("folder")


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


def test_explain_reads_standard_input_as_predict_does(trained):
    assert run("explain tickets.model --json", stdin="\ufefflogin1\r\n").json == (
        run("explain tickets.model --json login1").json
    )
    assert "Unknown encoding" in run("explain tickets.model --encoding x", stdin="a").err


def test_identifiers_never_stand_in_for_a_missing_text(trained):
    table()[["id"]].to_csv("ids.csv", index=False)
    result = run("predict tickets.model ids.csv")
    assert (result.code, result.out) == (2, "")
    assert "no column 'Message'" in result.err


@pytest.mark.parametrize("block_bytes", [3, 1000])
def test_svmlight_lines_without_a_result_are_named(block_bytes, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    softmargin.LinearSVC().fit(np.eye(2), [5, 6]).save("m")
    result = run("predict m --first-index 0", stdin="# top\n0 0:1\n\n0 1:1\r\n \n\n\n")
    assert [row["label"] for row in result.rows] == ["5", "6"]
    assert result.err == "Skipped blank lines and comments: line 1, line 3, line 5 and 2 more.\n"
    assert run("predict m --first-index 0", stdin="0 0:1 # note\n0\n").err == ""


def test_labels_that_json_lacks_are_spelt_out():
    days = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
    softmargin.LinearSVC().fit(np.eye(2), days).save("days")
    result = run("predict days --first-index 0 --json", stdin="0 1:1\n")
    assert result.json == {"label": "2024-01-02"}
    softmargin.LinearSVC(class_weight={np.int64(5): 2}).fit(np.eye(2), [5, 6]).save("weighted")
    assert run("inspect weighted --json").json["settings"]["class_weight"] == {"5": 2}
