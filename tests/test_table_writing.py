"""Rows as CSV and JSON Lines."""

import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import read

from softmargin.io.tables import RowWriter


def written(names, columns, format="csv"):
    file = io.BytesIO()
    RowWriter(file, names, format).write(columns)
    return file.getvalue().decode()


def test_csv_output_cannot_come_alive():
    texts = ["=1+1", "-1", "+1.5e3", "-1+1", "@a", "\tb", "a;=b", "\x1b[2J\x9b\r", None, ["=", 2]]
    assert written(["=x"], [texts]).split("\n")[:-1] == [
        *["'=x", "'=1+1", "-1", "+1.5e3", "'-1+1", "'@a", '"\'\tb"', '"a;=b"'],
        *[r"\x1b[2J\x9b\r", '""', "'=|2"],
    ]


@given(st.lists(st.text("a1 '\"=+-@,;|\t\né", max_size=6), min_size=1, max_size=10), st.booleans())
def test_csv_output_is_read_back_but_for_the_cells_that_it_counts(texts, is_alone):
    columns = {"text": texts} | ({} if is_alone else {"label": ["z"] * len(texts)})
    file = io.BytesIO()
    writer = RowWriter(file, list(columns))
    writer.write(list(columns.values()))
    pairs = zip(texts, read(file.getvalue()).texts("text"), strict=True)
    altered = [(given, found) for given, found in pairs if given != found]
    assert all(
        found == "'" + given and given.lstrip(" ")[0] in "=+-@\t\n" for given, found in altered
    )
    assert [f"front of {len(altered)} cell" in note for note in writer.notes] == [True][
        : len(altered)
    ]


def test_altered_cells_are_counted_over_all_writes():
    writer = RowWriter(io.BytesIO(), ["id"])
    writer.write([["+44 20 7946 0958", "+44 20 7946 0958", "'=x", "-1"]])
    writer.write([["=\x1b"]])
    guarded, escaped = writer.notes
    assert "apostrophe in front of 3 cells" in guarded
    assert "control characters in 1 cell " in escaped


def test_reading_removes_no_apostrophe():
    assert read("a,'=b\n'=x,'+44 20\n").texts("'=b") == ["'+44 20"]


@given(st.lists(st.text(st.characters(codec=None) | st.sampled_from("\x1b\x9b\x7f%")), min_size=1))
def test_json_output_is_exact(texts):
    lines = written(["%s", "n"], [texts, np.arange(len(texts))], "jsonl").splitlines()
    expected = json.loads(json.dumps([{"%s": text, "n": n} for n, text in enumerate(texts)]))
    assert list(map(json.loads, lines)) == expected
    assert not set("".join(lines)) & set("\x1b\x9b\x7f")


def test_output_of_other_types():
    columns = [np.array([0.5, np.nan]), np.array([[1, 2], [3, 4]]), [np.str_("a"), np.True_]]
    assert written("abc", columns) == "a,b,c\n0.5,1|2,a\n,3|4,true\n"
    assert written("abc", columns, "jsonl").split("\n")[1] == '{"a": null, "b": [3, 4], "c": true}'
    with pytest.raises(ValueError, match="2 columns of one length"):
        written("ab", [[1], []])


def test_a_lone_sign_is_no_formula_and_spaces_hide_none():
    cells = ["+", "-", " =1+1", " -1", " a"]
    assert written(["x"], [cells]).splitlines()[1:] == ["+", "-", "' =1+1", " -1", " a"]
