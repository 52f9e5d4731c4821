"""CSV as people save it, whole and in batches."""

import bz2
import csv
import gzip
import lzma
import os
import tracemalloc

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tables import NAMES, ROWS, as_csv, assert_is_the_sample, read, rows_of, stream

from softmargin.io import read_table, streams
from softmargin.io.tables import conventions, read_batches


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    monkeypatch.setattr("softmargin.io.tables.delimited.SAMPLE_CHARACTERS", 64)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_dialects(separator, quoting, line_end):
    table = read(as_csv(delimiter=separator, quoting=quoting).replace("\n", line_end))
    assert_is_the_sample(table)
    assert table.notes == []
    assert list(map(table.place, range(4))) == ["line 2", "line 3", "line 4", "line 6"]


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-32", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_encodings(encoding):
    table = read(as_csv().encode(encoding))
    assert_is_the_sample(table)
    assert bool(table.notes) == (encoding != "utf-8-sig")


def test_the_encoding_can_be_named_and_can_show_late(small_blocks):
    assert read("text\nпривет\n".encode("cp1251"), encoding="cp1251").texts("text") == ["привет"]
    late = ("text\n" + "plain\n" * 100 + "déjà vu\n").encode("cp1252")
    assert read(late).texts("text")[-1] == "déjà vu"
    with pytest.raises(ValueError, match="line 102: this is not utf-8"):
        read(late, encoding="utf-8")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed(compress):
    assert_is_the_sample(read(compress(as_csv().encode()), "data"))


@pytest.mark.parametrize(
    "title",
    [
        "Tickets\n",
        "Tickets,,,\n,,,\n",
        "Exported by,Ann\nOn,2024-05-01\n\n",
        "Tickets, all of March\n\n",
        "What,,When,\n",
    ],
)
def test_titles_are_skipped_and_reported(title):
    table = read(title + as_csv())
    assert_is_the_sample(table)
    assert table.notes[0].startswith("Skipped a title above the table: line 1")


def test_expected_names_find_the_header():
    table = read("Tickets,March\nLabel , text\na,b\n", expect=["label", "text"])
    assert (table.names, rows_of(table)) == (("Label", "text"), [["a", "b"]])
    assert read("kind,body\ntext,b\n", expect=["label", "text"]).names == ("kind", "body")


def test_declared_and_spaced_separators():
    assert_is_the_sample(read("sep=:\n" + as_csv(delimiter=":")))
    assert rows_of(read('label, text\na, "b, c"\nd, e\n')) == [["a", "b, c"], ["d", "e"]]


def test_names():
    table = read(",a ,a,a_2,B\n1,2,3,4,5\n")
    assert table.names == ("column1", "a", "a_3", "a_2", "B")
    assert table.find(" b ") == "B"
    with pytest.raises(ValueError, match=r"no column 'c'. Its columns are 'column1', 'a'"):
        table.find("c")
    assert read(",text\n0,a\n1,b\n").names == ("column1", "text")
    assert read("a,b,,,\n1,2,3,4,5\n").names[:3] == ("a", "b", "column3")
    assert read("0,1,2\n5,6,7\n").names == ("0", "1", "2")


@pytest.mark.parametrize(
    "text", ["1,2.5\n3,4\n", "5.1,setosa\n4.9,setosa\n", "ham\tsee you at the station\nham\tok\n"]
)
def test_a_first_row_of_data_is_kept(text):
    table = read(text)
    assert (table.names, len(table)) == (("column1", "column2"), 2)


def test_a_doubtful_header_is_reported():
    table = read("spam,text\nspam,buy\nham,hello\n")
    assert (table.names, len(table)) == (("spam", "text"), 2)
    assert "line 1 for the header. If it is data, set `header=False`" in table.notes[0]


def test_the_header_can_be_declared():
    table = read("spam,text\nspam,buy\n", header=False)
    assert (table.names, len(table), table.notes) == (("column1", "column2"), 2, [])
    table = read("2021,2022\n2021,5\n", header=True)
    assert (table.names, len(table), table.notes) == (("2021", "2022"), 1, [])


def test_the_quote_can_be_declared():
    assert_is_the_sample(read(as_csv(quotechar="~"), quote="~"))
    assert rows_of(read('a,b\n"x","y\nz,w"\n', quote="none")) == [['"x"', '"y'], ["z", 'w"']]


def test_one_column_keeps_its_commas():
    table = read('text\nhello, world\nfine, thanks\n""\n"a, b"\n')
    assert table.texts("text") == ["hello, world", "fine, thanks", "", "a, b"]


def test_one_column_of_decimal_commas():
    assert read("x\n1,5\n2,5\n").numbers("x").tolist() == [1.5, 2.5]


def test_line_feeds_in_cells_where_carriage_returns_end_lines():
    assert_is_the_sample(read("\r".join(as_csv([row])[:-1] for row in [NAMES, *ROWS])))


def test_joined_files():
    table = read("a,b\nx,z\na,b\nw,y\n")
    assert rows_of(table) == [["x", "z"], ["w", "y"]]
    assert table.notes == ["Skipped repeats of the header: line 3."]


def test_empty_short_and_long_rows():
    table = read("a,b\n1,2\n\n,\n  \n3\n4,5,,\n,\n")
    assert rows_of(table) == [["1", "2"], ["3", ""], ["4", "5"]]
    assert table.notes == [
        "Skipped empty rows: line 3, line 4, line 5 and 1 more.",
        "Filled up short rows with empty cells: line 6.",
    ]
    with pytest.raises(ValueError, match="line 3: 3 cells, but the table has 2 columns"):
        read("label,text\na,b\nc,d,e\nf\n")
    with pytest.raises(ValueError, match="line 2: 3 cells"):
        read("label,text\na,b,c\nd,e,f\ng,h,i\n")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "texts",
    [
        ['"never closed', "two", "three"],
        ['"open', "two", 'say "hi" now'],
        ['"Jaws" is a film', '5" disk', "three"],
    ],
)
def test_stray_quotes_swallow_no_rows(separator, texts):
    lines = [f"label{separator}text", *(f"a{separator}{text}" for text in texts)]
    assert read("\n".join(lines)).texts("text") == texts


def test_two_stray_quotes_that_make_a_valid_cell():
    text = 'label,text\na,"open\nb,two\na,disk of 5"\nb,four\n'
    assert len(read(text.replace(",", "\t"))) == 4
    table = read(text)
    assert len(table) == 2
    assert table.notes[0].endswith('`quote="none"` parts them: line 2.')
    assert len(read(text, quote="none")) == 4
    letter = read('label,text\na,"Hello\nwell, it broke\nThanks, Bob"\nb,four\n')
    assert (len(letter), letter.notes) == (2, [])


def test_unquoted_tsv_keeps_every_character():
    texts = ['"Whole"', 'a "b"', "'=1", "\\n \x85 \u2028 \x0c \r x", '""']
    assert read("label\ttext\n" + "".join(f"a\t{t}\n" for t in texts)).texts("text") == texts


@pytest.mark.parametrize("name", ["banking77", "reuters21578", "wordnet", "zh_shopping10"])
def test_corpora(request, name):
    path = request.config.getoption("--data") / "text" / f"{name}.test.tsv.xz"
    if not path.exists():
        pytest.skip("needs the public data sets")
    lines = lzma.decompress(path.read_bytes()).decode().split("\n")[1:-1]
    assert rows_of(read_table(path)) == [line.split("\t") for line in lines]


@given(
    st.lists(st.text('ab é",;\t\n', max_size=8), min_size=1, max_size=30), st.sampled_from(",;\t")
)
def test_what_pandas_writes_is_read_back(texts, separator):
    frame = pd.DataFrame({"label": "z", "text": texts, "n": "9"})
    content = frame.to_csv(sep=separator, index=False)
    assert rows_of(read(content, expect=["label", "text"])) == frame.to_numpy().tolist()


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_batches_have_the_same_rows(small_blocks, separator, encoding):
    rows = [*ROWS * 20, ["a", "long\n" * 40, "1", "2024-01-01"], *ROWS]
    content = as_csv([NAMES, *rows], delimiter=separator, lineterminator="\r\n").encode(encoding)
    batches = list(read_batches(stream(content)))
    assert len(batches) > 10
    assert rows_of(*batches) == rows_of(read(content)) == rows
    assert batches[-1].place(-1) == f"line {content.decode(encoding).count(chr(10))}"


def test_a_header_alone_makes_one_batch():
    (batch,) = read_batches(stream("label,text\n"))
    assert (batch.names, len(batch), batch.kind("text")) == (("label", "text"), 0, "empty")
    (batch,) = read_batches(stream("", "<stdin>"), fallback="lines")
    assert (batch.names, len(batch)) == (("text",), 0)


def test_a_convention_holds_for_later_batches(small_blocks):
    content = "x;y\n1,5;13/01/2024\n" + "1,234;01/02/2024\n" * 30 + "1.5;01/13/2024\n"
    *batches, last = read_batches(stream(content))
    assert {x for batch in batches for x in batch.numbers("x")} == {1.5, 1.234}
    assert len({time for batch in batches for time in batch.times("y")}) == 2
    for convert, name in (last.numbers, "x"), (last.times, "y"):
        with pytest.raises(ValueError, match=r"line 33: .* in the spelling that is in use"):
            convert(name)


def test_batches_take_constant_memory(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 14)
    file = stream("label,text\n" + f"a,{'word ' * 40}\n" * 30_000)
    tracemalloc.start()
    rows = sum(map(len, read_batches(file)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == 30_000
    assert peak < len(file.getvalue()) / 3


def test_lines_from_a_pipe_come_as_they_arrive():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        batches = read_batches(source, expect=["text"], fallback="lines")
        sink.write(b"one, two\n\nthr")
        assert next(batches).texts("text") == ["one, two", ""]
        sink.write(b"ee\n")
        assert next(batches).place(0) == "line 3"
        sink.close()
        assert list(batches) == []


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.lists(st.lists(st.text("ab1 ,;|\t\n\"'\\", max_size=7), min_size=2, max_size=2), max_size=6)
)
@example([["Hi team,\nIt is late. Thanks,\nBob", "delivery"], ["where is it", ""]])
def test_valid_csv_is_always_read(rows):
    rows = [row for row in rows if "".join(row).strip()]
    assert rows_of(read(as_csv([["text", "label"], *rows]), expect=["label"])) == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_apostrophes_as_quotes(quoting):
    assert_is_the_sample(read(as_csv(quotechar="'", quoting=quoting)))
    assert rows_of(read("a,b\n'x','tis\ny,the dogs'\n")) == [["'x'", "'tis"], ["y", "the dogs'"]]


def test_another_quote_is_suggested():
    with pytest.raises(ValueError, match='set `quote="~"`'):
        read("a,b\n~x, y~,z\n")


def test_broken_quotes_leave_the_other_cells_whole():
    table = read('a,b\n"x","say \\"no\\", twice"\n"y","Jaws" is a film\n"p, q","r" s\n')
    assert rows_of(table) == [["x", 'say "no", twice'], ["y", '"Jaws" is a film'], ["p, q", "r s"]]


def test_a_first_row_with_an_id_or_an_empty_cell_is_data():
    rows = [["my parcel is very late", "0", "q0z"], ["refund", "1", "q1z"], ["bye", "0", "q12z"]]
    assert rows_of(read(as_csv(rows))) == rows
    rows = [["hello", "", ""], *rows]
    assert rows_of(read(as_csv(rows))) == rows_of(read(as_csv(rows), header=False)) == rows


def test_years_name_columns_unless_years_stand_below():
    table = read("2021,2022,2023\n5,7,1\n")
    assert (table.names, "`header=False`" in table.notes[0]) == (("2021", "2022", "2023"), True)
    table = read("1990,2022\n1985,2001\n")
    assert (len(table), "`header=True`" in table.notes[0]) == (2, True)


def test_the_work_on_a_wide_table_is_linear(monkeypatch):
    width, calls = 300, []
    monkeypatch.setattr(conventions, "read_number", lambda text: calls.append(text) or (1, 1))
    table = read(as_csv([[f"c{at}" for at in range(width)], ["1.234"] * width], delimiter=";"))
    for name in table.names:
        table.numbers(name.upper())
    assert len(calls) <= 2 * width
