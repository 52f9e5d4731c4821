"""A sample table, and ways to write and read files in memory."""

import csv
import io
from datetime import date

import numpy as np

from softmargin.io import read_table

NAMES = ["label", "text", "amount", "date"]
ROWS = [
    ["007", "Café bill, too high", "1234.5", "2024-01-15"],
    ["NA", 'He said "no"; twice', "3", "2024-02-03"],
    ["no", "it’s 5 €\nand late", "", "2024-03-28"],
    ["null", "refund", "-0.25", "2023-12-31"],
]
COLUMNS = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
TYPED = COLUMNS | {
    "amount": [1234.5, 3.0, None, -0.25],
    "date": [date.fromisoformat(text) for text in COLUMNS["date"]],
}


def as_csv(rows=(NAMES, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def stream(content, name="data.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read(content, name="data.csv", **options):
    return read_table(stream(content, name), **options)


def rows_of(*tables):
    return [list(row) for t in tables for row in zip(*map(t.texts, t.names), strict=True)]


def assert_is_the_sample(table):
    assert list(table.names) == NAMES
    assert rows_of(table) == ROWS
    assert list(map(table.kind, NAMES)) == ["text", "text", "number", "date"]
    np.testing.assert_array_equal(table.numbers("amount"), [1234.5, 3, np.nan, -0.25])
    assert table.times("date").argsort().tolist() == [3, 0, 1, 2]
