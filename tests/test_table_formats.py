"""Telling formats apart, and reading those other than CSV."""

import gzip
import io
import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import NAMES, TYPED, assert_is_the_sample, read, rows_of

from softmargin.io import Table, read_table
from softmargin.io.tables import detect_format


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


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
        ("a\n", "a", {"date_order": "ydm"}, "`date_order` must be"),
    ],
)
def test_refusals(content, name, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, name, **options)


def test_json_lines():
    records = [dict(zip(NAMES, row, strict=True)) for row in zip(*TYPED.values(), strict=True)]
    assert_is_the_sample(read("\n".join(json.dumps(r, default=str) for r in records), "a.jsonl"))
    assert_is_the_sample(read(json.dumps(records, default=str, indent=1), "a.json"))
    table = read('{"a": ["x|y", 2]}\n\n{"b": true, "a": "z"}\n{"a": []}\n', "a.jsonl")
    assert (table.kind("a"), table.lists("a")) == ("list", [["x|y", "2"], ["z"], []])
    assert (table.texts("b"), table.place(1)) == (["", "true", ""], "line 3")


@pytest.mark.posix
def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr("softmargin.io.tables.parquet.BATCH_ROWS", 3)
    path = tmp_path / "key=[1]" / "it's a*.parquet"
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
    assert (table.kind("label"), table.is_null("label").tolist()) == ("list", [False, False, True])
    table = read("__label__1.10, __label__a|b c\n__label__a,b,__label__c, d\n", "train.txt")
    assert table.lists("label") == [["1.10", "a|b"], ["a,b", "c"]]
    assert table.texts("text") == ["c", "d"]


def test_a_null_is_not_an_empty_list(tmp_path):
    pq.write_table(pa.table({"a": [["x"], [], None, None]}), tmp_path / "a.parquet")
    lines = '{"a": ["x"]}\n{"a": []}\n{"a": null}\n{}\n'
    for table in read(lines, "a.jsonl"), read_table(tmp_path / "a.parquet"):
        assert table.is_null("a").tolist() == [False, False, True, True]
        joined = Table.joined([table.take([3, 1]), table.take([]), table.take([2])])
        assert joined.is_null("a").tolist() == [True, False, True]


def test_a_stored_index_is_marked(tmp_path):
    frame, path = pd.DataFrame({"id": ["p", "q", "r"], "x": [1, 2, 3]}), tmp_path / "a.parquet"
    indexed = {
        (): frame,
        ("__index_level_0__",): frame.take([2, 0, 1]),
        ("id",): frame.set_index("id"),
    }
    for names, stored in indexed.items():
        stored.to_parquet(path)
        assert Table.joined([read_table(path)]).index_names == names


@pytest.mark.posix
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


def test_parquet_values_and_names_are_as_stored(tmp_path):
    columns = {
        "id": pa.array([Decimal(10**37 + 1), None], pa.decimal128(38, 0)),
        "price": [Decimal("1.234"), Decimal("-0.500")],
        "Label": ["café".encode(), None],
        "nested": [{"label": [1]}, None],
        "label": [["é".encode(), None], None],
        "latin": ["é".encode("cp1252"), b""],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    table = read_table(path, decimal=",")
    assert (table.names, table.texts("id")) == (tuple(columns), [str(10**37 + 1), ""])
    assert table.numbers("price").tolist() == [1.234, -0.5]
    assert (table.texts("Label"), table.lists("label")) == (["café", ""], [["é"], []])
    with pytest.raises(ValueError, match="has the columns 'Label' and 'label'"):
        table.find("LABEL")
    assert "'latin' that are not utf-8" in table.notes[0]
    assert read_table(path, encoding="cp1252").texts("latin") == ["é", ""]


def test_parquet_numbers_of_half_precision(tmp_path):
    pq.write_table(pa.table({"x": np.float16([1.5, -2])}), path := tmp_path / "a.parquet")
    assert read_table(path).numbers("x").tolist() == [1.5, -2]


def test_a_parquet_folder(tmp_path):
    columns = {"text": ["a", "b", "c"], "label": ["x/y", None, "007"]}
    pq.write_to_dataset(pa.table(columns), root := tmp_path / "key=1", partition_cols=["label"])
    (root / "_SUCCESS").touch()
    (root / "README.md").write_text("About")
    table = read_table(root)
    assert sorted(rows_of(table)) == [["a", "x/y"], ["b", ""], ["c", "007"]]
    assert Table.joined([table]).place(0).startswith("file label=007/")
    assert "Skipped files that are not Parquet: 'README.md'." in table.notes


def test_a_folder_of_tables_is_not_taken_for_texts(tmp_path):
    (tmp_path / "part-0.csv").write_text("a,b\n")
    with pytest.raises(ValueError, match=r'folder of \.csv files.*`format="folder"`'):
        read_table(tmp_path)
    assert read_table(tmp_path, format="folder").texts("text") == ["a,b\n"]


ARFF = r"""% A comment, with commas.
@RELATION plans

@attribute 'the plan' {1,2,3}
@attribute size	numeric
@attribute note string
@data
1, 0.5, 'it\'s late,\nagain'
% Another.
?,?,"say 'no'"
"""


@pytest.mark.parametrize("name", ["a.arff", "<stdin>"])
def test_arff(name):
    table = read(ARFF, name)
    assert rows_of(table) == [["1", "0.5", "it's late,\nagain"], ["", "", "say 'no'"]]
    assert [table.kind("the plan"), table.kind("size")] == ["text", "number"]
    assert (table.place(1), table.notes) == ("line 10", [])
    with pytest.raises(ValueError, match="line 11: sparse ARFF"):
        read(ARFF + "{1 2}\n", name)


@pytest.mark.parametrize("labels", [["NUM:date", "LOC:city"], ["0", "-1"]])
def test_a_label_in_front_of_each_line(labels):
    rows = [[labels[row % 2], "when , or where ?" if row % 3 else "why ?"] for row in range(12)]
    assert rows_of(read("\n".join(map(" ".join, rows)), "train.label")) == rows


def test_a_first_word_is_a_label_only_when_told():
    content = "How much\nWhat now\n" * 10
    assert read(content, "a.txt").format == "lines"
    assert rows_of(read(content, "a.txt", format="prefixed"))[1] == ["What", "now"]


def test_formats_that_are_not_read_are_named(tmp_path):
    pd.DataFrame({"a": [1]}).to_feather(tmp_path / "a")
    with pytest.raises(ValueError, match="is an Arrow or Feather file"):
        read_table(tmp_path / "a")


def test_formulas_without_values_and_errors_are_noted():
    table = read(workbook(Data=[["x", "y"], [1, "=A2+1"], ["#N/A", 3]]))
    assert rows_of(table) == [["1", ""], ["#N/A", "3"]]
    formulas, errors = table.notes
    assert "no stored value" in formulas
    assert formulas.endswith(": B2.")
    assert errors == "Found errors such as #N/A in cells: row 3."


@pytest.mark.parametrize("stray", [" ", "total"])
def test_a_far_cell_costs_nothing(stray):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ["Title"], [], [], ["x", "y"], ["a", "b"], ["c", "d"]:
        book.active.append(row)
    book.active["XFD1048576"] = stray  # The rectangle would take 500 GB.
    book.save(file)
    table = read(file.getvalue())
    assert [row[:2] for row in rows_of(table)[:2]] == [["a", "b"], ["c", "d"]]
    assert table.place(0) == "row 5"
    last = (2, "d", "row 6") if stray == " " else (4, "total", "row 1048576")
    assert (len(table.names), rows_of(table)[-1][-1], table.place(-1)) == last
