"""The command as a process: mistakes, pipes, terminals and signals."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import COMMAND, run, table

from softmargin.cli import main, training

pytestmark = pytest.mark.usefixtures("folder")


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
        ("train tickets.csv --label Category --text Category", 2, "named twice"),
        ("train tickets.csv -C -1", 2, "C"),
        ("train tickets.csv --kernel poly --degree 99999999999", 2, "degree"),
        ("train tickets.csv --degree 2", 2, "needs --kernel poly"),
        ("train tickets.csv --task regression", 1, "line 2"),
        ("train tickets.csv -o absent/m", 1, "No such file"),
        ("train tickets.csv -o ./tickets.csv", 2, "also an input"),
        ("train tickets.csv -o link.csv", 2, "also an input"),
        ("train tickets.csv -o m --report m", 2, "two outputs"),
        ("train unclear.csv", 2, "'colour' (text), such as 'red'"),
        ("train tickets.csv -o unclear.csv", 2, "is not a model"),
        ("train tickets.csv --report unclear.csv", 2, "is not a report"),
        ("predict tickets.model unclear.csv -o tickets.csv", 2, "model was trained on"),
        ("predict tickets.model tickets.csv -o unclear.csv", 2, "is not a file of such"),
        ("export tickets.model -o unclear.csv", 2, "is not an exported model"),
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


@pytest.mark.parametrize(
    "line",
    [
        "train tickets.csv -o out",
        "evaluate tickets.model tickets.csv --report out",
        "predict tickets.model tickets.csv --keep id --top-k 2 -o out",
        "predict tickets.model tickets.csv --json -o out",
        "split tickets.csv -o out",
    ],
)
def test_replacing_an_older_output_says_so(trained, line):
    assert "Replaced" not in run(line).err
    assert "Replaced the older out" in run(line).err


def test_split_leaves_a_file_of_the_user_s_own(trained):
    Path("tickets.test.csv").write_text("mine")
    assert run("split tickets.csv").code == 2
    assert Path("tickets.test.csv").read_text() == "mine"


def test_an_interrupted_run_leaves_the_model(trained, monkeypatch):
    before = Path("tickets.model").read_bytes()
    monkeypatch.setattr(training, "write_page", lambda *_: signal.raise_signal(signal.SIGINT))
    assert run("train tickets.csv -C 9 --report r.html").code == 130
    assert Path("tickets.model").read_bytes() == before


@pytest.mark.posix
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


@pytest.mark.posix
def test_progress_is_shown_on_a_terminal_only(trained):
    leader, follower = os.openpty()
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


@pytest.mark.parametrize("name", ["-", pytest.param("/dev/stdin", marks=pytest.mark.posix)])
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


@pytest.mark.posix
def test_no_bar_cuts_into_piped_results(trained):
    reader, terminal = os.openpty()
    with open(reader, "rb", buffering=0) as screen:
        command = [*COMMAND, "predict", "tickets.model", "tickets.csv"]
        subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=True)
        os.write(terminal, b"end")
        assert screen.read(100) == b"end"
    os.close(terminal)


@pytest.mark.posix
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


@pytest.mark.parametrize(
    "line",
    [
        "evaluate tickets.model tickets.csv --report -",
        "split tickets.csv -o -",
        "train - --test -",
        "train tickets.csv --kernel poly --coef0 nan",
    ],
)
def test_arguments_that_cannot_work_are_refused_at_once(trained, line):
    result = run(line)
    assert result.code == 2
    assert len(result.err.splitlines()) == 1
    assert not Path("-").exists()


def test_explain_says_which_column_it_reads_and_can_be_told(trained):
    Path("one.csv").write_text("id,body\n1,login1\n")
    assert "'body' is read instead" in run("explain tickets.model --data one.csv").err
    Path("two.csv").write_text("a,b\nbilling1 and so on,login1 and so on\n")
    for line in ("explain tickets.model --data two.csv", "predict tickets.model two.csv"):
        assert run(line).err.endswith("Name the column of text with --text.\n")
        assert "login" in run(f"{line} --text b").out
