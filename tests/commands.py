"""Running the command in this process, and tables for it to read."""

import csv
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from texts import tickets

from softmargin.cli import main
from softmargin.system import budget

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
        patch.setattr(budget, "RESERVE", 0)  # so that a small file can be too large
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
