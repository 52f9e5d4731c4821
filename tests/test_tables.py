import bz2
import csv
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softmargin.io import read_table, streams
from softmargin.io.tables import RowWriter, detect_format, read_batches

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


def column(*cells, separator=",", **options):
    return read(as_csv([["id", "x"], *enumerate(cells)], delimiter=separator), **options)


def rows_of(*tables):
    return [list(row) for t in tables for row in zip(*map(t.texts, t.names), strict=True)]


def assert_is_the_sample(table):
    assert list(table.names) == NAMES
    assert rows_of(table) == ROWS
    assert list(map(table.kind, NAMES)) == ["text", "text", "number", "date"]
    np.testing.assert_array_equal(table.numbers("amount"), [1234.5, 3, np.nan, -0.25])
    assert table.times("date").argsort().tolist() == [3, 0, 1, 2]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def written(names, columns, format="csv"):
    file = io.BytesIO()
    RowWriter(file, names, format).write(columns)
    return file.getvalue().decode()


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
    assert "may be data: line 1" in table.notes[0]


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
    with pytest.raises(ValueError, match="line 2: a quote opens a cell"):
        read(text)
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


@pytest.mark.parametrize(
    ("content", "format"),
    [
        ("hello, world\n", "lines"),
        ("1 2:3\n", "lines"),
        ("{braces} and [brackets]\n", "lines"),
        ('id;"Text"\n1;a\n', "csv"),
        ('{"text": "a"}\n', "jsonl"),
        ("__label__a b\n", "fasttext"),
    ],
)
def test_fallback(content, format):
    table = read(content, "notes.txt", expect=["text"], fallback="lines")
    assert (table.format, len(table)) == (format, 1)


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.TSV.gz", gzip.compress(b"1 2:3\n"), "csv"),
        ("a", b"# note\n+1 qid:3 1:0.5 2:1e-3 # x\n-1\n1,2 3:4\n", "svmlight"),
        ("a.txt", b"label\ttext\n1\t2:3\n", "csv"),
        ("a.txt", b"first text\nsecond text\n", "lines"),
        ("a.csv", workbook(one=[["a"]]), "xlsx"),
    ],
    ids=range(5),
)
def test_detect_format(tmp_path, name, content, format):
    (tmp_path / name).write_bytes(content)
    assert detect_format(tmp_path / name) == format


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("1 2:3\n", "a", {}, "read_svmlight"),
        ("\n \n", "a.csv", {}, "a.csv is empty"),
        ("", "a.jsonl", {}, "a.jsonl is empty"),
        ('{"a": 1}\n\n{"a": }\n', "a.jsonl", {}, "line 3: bad JSON"),
        ('{"a": 1}\n3\n', "a.jsonl", {}, "line 2: expected an object"),
        (b"PK\x03\x04 cut", "a.xlsx", {}, "not a workbook"),
        (b"PAR1\x15 cut", "a.parquet", {}, "not Parquet"),
        ("a\n", "a", {"format": "xml"}, "Unknown format"),
        ("a\n", "a", {"format": "folder"}, "not a folder"),
        ("a\n", "a", {"encoding": "klingon"}, "Unknown encoding"),
        ("a\n", "a", {"date_order": "ydm"}, "date_order must be"),
    ],
)
def test_refusals(content, name, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, name, **options)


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


def test_zones_and_plain_numbers_as_times():
    cells = "2024-01-01T12:00+02:00", "1 Jan 2024 5:00 EST", "Jan 1st 2024 15:30 +0530"
    assert set(column(*cells).times("x")) == {datetime(2024, 1, 1, 10, tzinfo=UTC).timestamp()}
    assert column("20240115", "45000.5").times("x").tolist() == [20240115, 45000.5]


def test_ambiguous_missing_and_bad_dates():
    cells = "01/01/2024", "01/03/2024", "02/01/2024"
    with pytest.raises(ValueError, match=r'line 3: .* ambiguous. Set date_order to "dmy" or "mdy"'):
        column(*cells).times("x")
    assert column(*cells, date_order="dmy").times("x").argmax() == 1
    assert column(*cells, date_order="mdy").times("x").argmax() == 2
    assert column(*cells, "13/01/2024").take([0, 1, 2]).times("x").argmax() == 1
    with pytest.raises(ValueError, match="line 3: column 'x' has no date"):
        column("2024-01-01", "").times("x")
    with pytest.raises(ValueError, match="line 3: '2024-02-30' in column 'x' is not a date"):
        column("2024-01-01", "2024-02-30").times("x")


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


def test_json_lines():
    records = [dict(zip(NAMES, row, strict=True)) for row in zip(*TYPED.values(), strict=True)]
    assert_is_the_sample(read("\n".join(json.dumps(r, default=str) for r in records), "a.jsonl"))
    assert_is_the_sample(read(json.dumps(records, default=str, indent=1), "a.json"))
    table = read('{"a": ["x|y", 2]}\n\n{"b": true, "a": "z"}\n{"a": []}\n', "a.jsonl")
    assert (table.kind("a"), table.lists("a")) == ("list", [["x|y", "2"], ["z"], []])
    assert (table.texts("b"), table.place(1)) == (["", "true", ""], "line 3")


def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr("softmargin.io.tables.parquet.BATCH_ROWS", 3)
    path = tmp_path / "key=[1]" / "a*.parquet"
    path.parent.mkdir()
    pq.write_table(pa.table(TYPED), path, row_group_size=2)
    assert_is_the_sample(read_table(path))
    assert_is_the_sample(read(gzip.compress(path.read_bytes()), "<stdin>"))
    columns = {
        "tags": [["a", None, "b"], None],
        "id": [2**62 + 1, None],
        "small": pa.array([0.1, None], pa.float32()),
        "class": pa.array(["x", None]).dictionary_encode(),
        "when": [datetime(2024, 1, 1, tzinfo=UTC)] * 2,
    }
    pq.write_table(pa.table(columns), path)
    table = read_table(path)
    assert table.lists("tags") == [["a", "b"], []]
    assert [row[1:4] for row in rows_of(table)] == [[str(2**62 + 1), "0.1", "x"], ["", "", ""]]
    assert table.times("when")[0] == columns["when"][0].timestamp()


def test_xlsx():
    rows = [[], [None, "Tickets"], [], [None, *NAMES]]
    rows += [[None, *row] for row in zip(*TYPED.values(), strict=True)]
    rows.insert(6, [])
    content = workbook(About=[["Read me"]], Data=rows)
    for options in {}, {"expect": ["label"]}, {"sheet": "data"}, {"sheet": 2}:
        table = read(content, **options)
        assert_is_the_sample(table)
        assert table.place(2) == "row 8"
    assert "not the others: 'About'" in read(content).notes[0]
    assert read(content, expect=["read me"]).names == ("Read me",)
    with pytest.raises(ValueError, match="Its sheets are 'About', 'Data'"):
        read(content, sheet="Other")


def test_a_failed_formula_is_not_a_missing_value():
    with pytest.raises(ValueError, match="row 3: '#DIV/0!' in column 'x'"):
        read(workbook(Data=[["x"], [1], ["#DIV/0!"]])).numbers("x")


def test_fasttext():
    table = read("__label__007 a  b\n\nc __label__x\nno label\n", "train.txt")
    assert rows_of(table) == [["007", "a  b"], ["x", "c"], ["", "no label"]]
    assert table.kind("label") == "text"
    table = read("__label__a __label__b c\n__label__a d\n", "train.txt")
    assert (table.kind("label"), table.lists("label")) == ("list", [["a", "b"], ["a"]])


def test_folder(tmp_path):
    files = {"007/a.txt": "café".encode("cp1252"), "007/.hidden": b"", "b/c/d.txt": b"x\r\ny"}
    for name, content in (files | {"loose": "é".encode("utf-16")}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    table = read_table(tmp_path)
    expected = [["007", "café", "007/a.txt"], ["b", "x\ny", "b/c/d.txt"], ["", "é", "loose"]]
    assert (rows_of(table), table.place(0)) == (expected, "file 007/a.txt")
    assert "Skipped hidden files: '007/.hidden'." in table.notes


def test_csv_output_cannot_come_alive():
    texts = ["=1+1", "-1", "+1.5e3", "-1+1", "@a", "\tb", "a;=b", "\x1b[2J\x9b\r", None, ["=", 2]]
    assert written(["=x"], [texts]).split("\n")[:-1] == [
        *["'=x", "'=1+1", "-1", "+1.5e3", "'-1+1", "'@a", '"\'\tb"', '"a;=b"'],
        *[r"\x1b[2J\x9b\r", '""', "'=|2"],
    ]


@given(st.lists(st.text("a1 '\"=+-@,;|\t\né", max_size=6), min_size=1, max_size=10), st.booleans())
def test_csv_output_is_read_back(texts, is_alone):
    columns = {"=text": texts} | ({} if is_alone else {"label": ["z"] * len(texts)})
    table = read(written(list(columns), list(columns.values())))
    assert {name: table.texts(name) for name in table.names} == columns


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


def test_only_the_libraries_that_are_needed_are_imported(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    pq.write_table(pa.table(TYPED), tmp_path / "a.parquet")
    code = """if True:
        import sys
        from softmargin.io import read_table
        read_table("a.csv")
        assert not {"chardet", "duckdb", "python_calamine"} & set(sys.modules)
        read_table("a.parquet")
        assert not {"pandas", "pyarrow", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
