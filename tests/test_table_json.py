"""The shapes in which JSON holds a table."""

import json
import os

import pandas as pd
import pytest
from tables import read, rows_of

from softmargin.io.tables import read_batches

FRAME = pd.DataFrame({"text": ["hello there", "bye", "so, long"], "label": ["a", "b", "a"]})
RECORDS, CELLS = FRAME.to_dict("records"), FRAME.to_numpy().tolist()
DOCUMENTS = [
    RECORDS,
    FRAME.to_dict("list"),
    [list(FRAME), *CELLS],
    {"name": "made up", "tags": ["x"], "sentences": RECORDS},
    {"result": {"count": 3, "rows": RECORDS}},
    *(json.loads(FRAME.to_json(orient=orient)) for orient in ("columns", "index", "split")),
]


@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", ["a.json", "<stdin>"])
@pytest.mark.parametrize("options", [{}, {"expect": ["text"], "fallback": "lines"}])
def test_documents(document, indent, name, options):
    table = read(json.dumps(document, indent=indent), name, **options)
    assert (table.names, rows_of(table)) == (("text", "label"), CELLS)


def test_the_other_orients_of_pandas():
    table = read(FRAME.to_json(orient="table"), "a.json")
    assert (table.index_names, table.texts("label")) == (("index",), ["a", "b", "a"])
    assert rows_of(read(FRAME.to_json(orient="values"), "a.json")) == CELLS
    assert rows_of(read(FRAME.to_json(), "a.jsonl")) == CELLS
    for orient in "columns", "index":
        content = FRAME.set_axis(["p", "q", "r"]).to_json(orient=orient)
        assert rows_of(read(content, "a.json", expect=["label"])) == CELLS
        with pytest.raises(ValueError, match="does not show what its rows are"):
            read(content, "a.json")


def test_several_tables_in_one_document_are_named():
    with pytest.raises(ValueError, match="rows under each of 'train', 'test'"):
        read(json.dumps({"train": RECORDS, "test": RECORDS}), "a.json")
    content = json.dumps({"users": [{"id": 1}], "posts": RECORDS})
    assert rows_of(read(content, "a.json", expect=["text"])) == CELLS


def test_a_row_that_holds_objects_is_still_a_row():
    line = json.dumps({"text": "a", "entities": [{"start": 0}]}) + "\n"
    assert read(line, "a.jsonl").texts("text") == ["a"]
    assert read(line, "<stdin>", expect=["text"]).texts("text") == ["a"]
    assert read(line * 2, "a.json").texts("text") == ["a", "a"]


def test_values_one_after_another_and_an_array_of_texts():
    assert rows_of(read("\n".join(json.dumps(row, indent=1) for row in RECORDS), "a")) == CELLS
    assert read('["a", "b"]', "<stdin>", fallback="lines").texts("text") == ["a", "b"]


@pytest.mark.parametrize("line", ["[urgent] help", "[[Link]] here", "[1]", '["a"] is a list'])
def test_text_in_brackets_is_text(line):
    assert read(line, "<stdin>", fallback="lines").texts("text") == [line]


def test_a_pipes_first_row_comes_at_once():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(b'{"text": "a"}\n')
        assert next(read_batches(source)).texts("text") == ["a"]


def test_a_new_key_in_each_row_is_refused_past_the_limit():
    lines = [json.dumps({"text": "a", f"key{row}": 1}) for row in range(2000)]
    assert len(read("\n".join(lines[:200]), "a.jsonl").names) == 201
    with pytest.raises(ValueError, match="under 1 cell in 100"):
        read("\n".join(lines), "a.jsonl")
