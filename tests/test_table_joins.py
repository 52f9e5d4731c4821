"""Tables that were joined from several files, or whose numbers stand between spaces."""

import io

import pandas as pd
import pytest
from tables import read

from softmargin.io import read_table


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (",text,label", ",text,label"),
        ("\ufeffid,text,label", "\ufeffid,text,label"),
        ('\ufeff"id","text","label"', '\ufeff"id","text","label"'),
        ("id, text ,label ", "id, text ,label "),
        ("text,text,label", "text,text,label"),
        ("id,text,label", "Id,Text,Label"),
    ],
)
@pytest.mark.parametrize("end", ["", ","])
def test_a_later_file_s_header_is_no_row(first, again, end):
    lines = [first, "1,late,a", "2,lost,b", again, "3,slow,a"]
    table = read("".join(f"{line}{end}\n" for line in lines))
    assert table.texts("label") == ["a", "b", "a"]
    assert table.notes == ["Skipped repeats of the header: line 4."]


def test_a_later_header_in_another_order_is_refused():
    with pytest.raises(ValueError, match=r"line 3: the header comes again"):
        read("text,label\nlate,a\nlabel,text\nb,lost\n")


def test_a_row_that_equals_a_header_of_numbers_is_kept():
    assert read("0,1,2\n5,5,5\n0,1,2\n").texts("2") == ["5", "2"]


def test_a_sheet_s_repeated_header_is_no_row():
    rows = [["late", 1], ["text", "label"], ["lost", 2]]
    pd.DataFrame(rows, columns=["text", "label"]).to_excel(file := io.BytesIO(), index=False)
    table = read(file.getvalue())
    assert table.numbers("label").tolist() == [1, 2]
    assert table.notes == ["Skipped repeats of the header: row 3."]


@pytest.mark.parametrize("header", ["", "x y kind\n"])
def test_numbers_between_spaces_are_columns(header):
    content = header + "  0.5  12 in\n -1.5   7 out\n 2.25 100 in\n"
    table = read_table(io.BytesIO(content.encode()))
    assert table.numbers(table.names[1]).tolist() == [12, 7, 100]
    assert table.texts("kind" if header else "column3") == ["in", "out", "in"]


def test_short_texts_with_a_number_stay_lines():
    file = io.BytesIO(b"order 12 late\norder 7 lost\nroom 9 cold\n")
    assert read_table(file).format == "lines"


def test_numbers_that_are_read_as_a_text_are_pointed_out():
    content = "".join(f"{row % 2} {row}.5 -{row}\n" for row in range(12)).encode()
    assert 'set `format="csv"`' in read_table(io.BytesIO(content)).notes[0]
    table = read_table(io.BytesIO(content), format="csv")
    assert table.numbers("column2").tolist() == [row + 0.5 for row in range(12)]
