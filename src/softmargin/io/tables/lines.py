"""Formats with a record on each line: plain text, fastText and JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from softmargin.io.tables.cells import Part, list_cells, text_cells, typed_cells
from softmargin.io.tables.header import distinct_names
from softmargin.io.tables.notes import EMPTY_ROWS
from softmargin.io.tables.source import Source

# Some files put a comma between the labels.
FASTTEXT_LABEL = re.compile(r"__label__(?<![^\s,]__label__)(\S+?)(?:,(?=__label__)|,?(?!\S))[ \t]*")


def read_lines(source: Source) -> Iterator[Part]:
    yield Part({"text": text_cells([])}, [])
    for first, lines in source.line_blocks():
        yield Part({"text": text_cells(lines)}, range(first, first + len(lines)))


def read_fasttext(source: Source) -> Iterator[Part]:
    yield Part({"label": list_cells([]), "text": text_cells([])}, [])
    for places, lines in _filled_lines(source):
        pieces = list(map(FASTTEXT_LABEL.split, lines))
        labels = [piece[1::2] or None for piece in pieces]
        texts = ["".join(piece[::2]).strip(" \t") for piece in pieces]
        yield Part({"label": list_cells(labels), "text": text_cells(texts)}, places)


def read_json_lines(source: Source) -> Iterator[Part]:
    keys: dict[str, None] = {}
    for unit, places, records in _json_records(source):
        for place, record in zip(places, records, strict=True):
            if not isinstance(record, dict):
                raise source.error(f"{unit} {place}", 'expected an object, as {"text": "..."} is.')
        keys.update(dict.fromkeys(chain.from_iterable(records)))
        columns = [typed_cells([record.get(key) for record in records]) for key in keys]
        yield Part(dict(zip(distinct_names(list(keys)), columns, strict=True)), places, unit)
    if not keys:
        raise ValueError(f"{source.name} is empty.")


def _json_records(source: Source) -> Iterator[tuple[str, Sequence[int], list[Any]]]:
    if source.text_ahead().lstrip().startswith("["):  # One array, which has to be read whole.
        records = _parsed(source, "".join(source.text_blocks()), 1)
        yield "record", range(1, len(records) + 1), records
        return
    for places, lines in _filled_lines(source):
        try:
            records = json.loads("[" + ",\n".join(lines) + "]")
        except (ValueError, RecursionError):
            records = []
        if len(records) != len(lines):
            records = [_parsed(source, *pair) for pair in zip(lines, places, strict=True)]
        yield "line", places, records


def _parsed(source: Source, text: str, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno - 1}"
        raise source.error(place, f"bad JSON at character {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise source.error(f"line {line}", "the JSON is nested too deeply.") from None


def _filled_lines(source: Source) -> Iterator[tuple[Sequence[int], list[str]]]:
    for first, lines in source.line_blocks():
        places: Sequence[int] = range(first, first + len(lines))
        if not all(map(str.strip, lines)):
            for place, line in enumerate(lines, first):
                if not line.strip():
                    source.notes.add(EMPTY_ROWS, f"line {place}")
            places = [place for place in places if lines[place - first].strip()]
            lines = [lines[place - first] for place in places]
        yield places, lines
