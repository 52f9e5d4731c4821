"""A write that fails names its file, and leaves the old one."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from commands import run
from problems import blobs

from softmargin import SVC
from softmargin.io import write_svmlight
from softmargin.system.files import replacing

pytestmark = [pytest.mark.posix, pytest.mark.usefixtures("folder")]


@contextmanager
def full_disk():
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("rows", [20, 2000], ids=["buffered", "direct"])
@pytest.mark.parametrize("name", ["out.model", "out.svm", "out.svm.gz"])
def test_a_full_disk(name, rows):
    X, y = blobs(rows, spread=0.1)
    write = SVC().fit(X, y).save if name == "out.model" else lambda to: write_svmlight(X, y, to)
    Path(name).write_text("old")
    with pytest.raises(OSError, match=f"too large: '{name}'$"), full_disk():
        write(name)
    assert os.listdir() == [name]
    assert Path(name).read_text() == "old"


@pytest.mark.parametrize("line", ["train tickets.csv -C 1", "predict tickets.model tickets.csv"])
def test_the_command_on_a_full_disk(trained, line):
    with full_disk():
        result = run(line, "-o", "out.csv" if "predict" in line else "out.model")
    assert result.code == 1
    assert result.err.split("softmargin: error: ")[1].startswith("out.")


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failure_after_the_last_write(call, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Bad disk")

    monkeypatch.setattr(os, call, fail)
    with pytest.raises(OSError, match=r"Bad disk: 'out'$"), replacing("out"):
        pass
    assert os.listdir() == []


def test_only_the_file_that_failed_is_named():
    with (
        pytest.raises(OSError, match=r"'first'$"),
        full_disk(),
        replacing("first") as first,
        replacing("second"),
    ):
        first.write(bytes(10**6))
    with pytest.raises(OSError, match=r"Bad input$"), replacing("out"):
        raise OSError(errno.EIO, "Bad input")
