"""Columns as numbers and times."""

import copy
import csv
import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from tables import as_csv, read, rows_of

from softmargin.data.times import time_numbers


def column(*cells, separator=",", **options):
    return read(as_csv([["id", "x"], *enumerate(cells)], delimiter=separator), **options)


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1.234", " 1e3 ", "NA", "+.5"], ",", [1.234, 1000, np.nan, 0.5]),
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1.234", "1.234,5", "1\xa0234,5"], ";", [1234, 1234.5, 1234.5]),
        (["1,234", "1,234.5", "12,34,567", "1’234"], ",", [1234, 1234.5, 1234567, 1234]),
        (["(3.5)", "2-", "−1", "-$4", "5 €", "50%", "１２"], ",", [-3.5, -2, -1, -4, 5, 0.5, 12]),
    ],
)
def test_numbers(cells, separator, numbers):
    table = column(*cells, separator=separator)
    assert (table.kind("x"), table.texts("x")) == ("number", cells)
    np.testing.assert_array_equal(table.numbers("x"), numbers)


def test_ambiguous_numbers():
    for cell, separator in ("1,234", ","), ("1.234", ";"):
        with pytest.raises(ValueError, match=f"line 3: '{cell}' in column 'x' is ambiguous"):
            column("7", cell, separator=separator).numbers("x")
    assert column("1,234", decimal=",").numbers("x") == [1.234]
    assert column("1.234", decimal=",").numbers("x") == [1234]
    assert read("x;y\n1.234;0,5\n").numbers("x") == [1234]
    assert read("x\ty\n1.234\t0,5\n").numbers("x") == [1234]


@pytest.mark.parametrize("cell", ["about 3", "1,2,3", "1_000", "inf", "1e999", "#DIV/0!", "-3-"])
def test_bad_numbers(cell):
    with pytest.raises(ValueError, match=f"line 3: '{cell}' in column 'x' is not a"):
        column("1", cell).numbers("x")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "007"], "text"),
        (["NA", "null"], "text"),
        (["1.2.10", "1.3.11"], "text"),
        (["1"] * 300 + ["many"], "text"),
        (["", " "], "empty"),
        (["0", "0.5", ""], "number"),
        (["01/02/2024", ""], "date"),
    ],
)
def test_kinds(cells, kind):
    assert column(*cells).kind("x") == kind


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M:%S.%f",
        "%B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S %z",
        "%a %b %d %H:%M:%S UTC %Y",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_date_spellings(pattern):
    seconds = 60 * np.random.default_rng(0).integers(10**7, 3 * 10**7, 50)
    table = column(*(datetime.fromtimestamp(time, UTC).strftime(pattern) for time in seconds))
    assert table.kind("x") == "date"
    np.testing.assert_array_equal(table.times("x"), seconds)
    np.testing.assert_array_equal(time_numbers(table.texts("x")), seconds * 10**6)


def test_zones_and_plain_numbers_as_times():
    cells = "2024-01-01T12:00+02:00", "1 Jan 2024 5:00 EST", "Jan 1st 2024 15:30 +0530"
    assert set(column(*cells).times("x")) == {datetime(2024, 1, 1, 10, tzinfo=UTC).timestamp()}
    assert column("20240115", "45000.5").times("x").tolist() == [20240115, 45000.5]


def test_ambiguous_missing_and_bad_dates():
    cells = "01/01/2024", "01/03/2024", "02/01/2024"
    with pytest.raises(
        ValueError, match=r'line 3: .* ambiguous. Set `date_order` to "dmy" or "mdy"'
    ):
        column(*cells).times("x")
    assert column(*cells, date_order="dmy").times("x").argmax() == 1
    assert column(*cells, date_order="mdy").times("x").argmax() == 2
    assert column(*cells, "13/01/2024").take([0, 1, 2]).times("x").argmax() == 1
    with pytest.raises(ValueError, match="line 3: column 'x' has no date"):
        column("2024-01-01", "").times("x")
    with pytest.raises(ValueError, match="line 3: '2024-02-30' in column 'x' is not a date"):
        column("2024-01-01", "2024-02-30").times("x")


def test_a_list_of_strings_follows_the_same_rules():
    cells = ["01/01/2024", "01/03/2024", "02/01/2024"]
    with pytest.raises(ValueError, match="row 1, '01/03/2024', is ambiguous"):
        time_numbers(cells)
    assert time_numbers([*cells, "13/01/2024"]).argmax() == 1
    assert time_numbers([*cells, "01/13/2024"]).argmax() == 2
    with pytest.raises(ValueError, match=r"row 2, .* in another order"):
        time_numbers(["13/01/2024", "14/01/2024", "01/15/2024"])
    assert time_numbers(["1601011200", "999.5", "2024"]).argsort().tolist() == [1, 2, 0]


def test_take():
    table = column("1", "total", "3").take([True, False, True]).take([1, 0, 1])
    assert (table.kind("x"), table.numbers("x").tolist()) == ("number", [3, 1, 3])
    assert table.place(0) == "line 4"
    assert table.take([]).texts("x") == []


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_wide_tables(separator, quoting):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 20))).add_prefix("x")
    frame.iloc[3, [0, 4, 5, 19]] = np.nan
    frame.insert(7, "code", ["10"] * 49 + ["007"])
    frame.insert(9, "label", ["cat", "-1"] * 25)
    content = frame.to_csv(index=False, sep=separator, quoting=quoting)
    table = read(content)
    assert rows_of(table) == list(csv.reader(io.StringIO(content), delimiter=separator))[1:]
    for name in frame.columns:
        assert table.kind(name) == ("number" if name[0] == "x" else "text")
        if name[0] == "x":
            np.testing.assert_array_equal(table.numbers(name), frame[name])


@pytest.mark.parametrize("width", [2, 20])
def test_width_changes_no_kind_and_a_table_can_be_copied(width):
    header = ",".join(f"c{column}" for column in range(width))
    table = read(header + ("\nnan" + ",1" * (width - 1)) * 3)
    assert [table.kind("c0"), copy.deepcopy(table).kind("c1")] == ["text", "number"]
