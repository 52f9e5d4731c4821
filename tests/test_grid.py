"""The native reader of regular CSV blocks, against the csv module and `float`."""

import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin._core.io import Grid
from softmargin.io.tables.numbers import plain_numbers

CELLS = st.text('ab ,"\n\0é\xa0\u3000猫', max_size=12)
NUMBERS = st.text("0129.-+e", max_size=6) | st.floats(allow_infinity=False).map(repr)


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=3), st.booleans(), st.integers(1, 2))
def test_what_it_takes_is_split_as_by_the_csv_module(pieces, is_spaced, width):
    text, grid = ",".join(pieces) + "\n", Grid()
    if grid.split(text, ",", is_spaced, True, width):
        rows = list(csv.reader(io.StringIO(text), skipinitialspace=is_spaced, strict=True))
        assert rows == [list(row) for row in zip(*map(grid.texts, range(width)), strict=True)]
        assert all("".join(row).strip() for row in rows)


@settings(derandomize=True, deadline=None)
@given(st.lists(CELLS.map(lambda cell: cell.replace("\n", "")), min_size=1, max_size=5))
def test_it_takes_what_the_csv_module_writes(cells):
    file, grid = io.StringIO(), Grid()
    csv.writer(file, lineterminator="\n").writerows([cell, "x"] for cell in cells)
    assert grid.split(file.getvalue(), ",", False, True, 2)
    assert grid.texts(0) == cells


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(NUMBERS)
def test_numbers_are_pythons(cell):
    grid = Grid()
    assert grid.split(f"x,{cell}\n", ",", False, True, 2)
    found, expected = grid.numbers(1), plain_numbers([cell.replace("nan", "")])
    if found is not None:
        np.testing.assert_equal(found, expected)
    elif expected is not None:
        is_code = cell.lstrip("+-")[0] == "0" and cell.lstrip("+-")[1].isdigit()
        assert is_code or abs(expected[0][0]) in (0, np.inf)
