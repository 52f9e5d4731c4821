"""JSON Lines, and JSON documents that hold a table."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from softmargin.io.tables.cells import Part, spelling, typed_cells
from softmargin.io.tables.header import SAMPLE_ROWS, distinct_names, matches, read_header
from softmargin.io.tables.source import Source

Object = dict[str, Any]

LINES_SUFFIXES = (".jsonl", ".ndjson")
# Every row has a cell for every key, so keys that are seldom used cost more than the file holds.
MAX_CELLS_PER_VALUE, FEW_CELLS = 100, 1_000_000
MAX_DEPTH = 4  # Of the objects around a document's rows.
MAX_KEYS = 5  # In a message.
_START = re.compile(r'[\[{\s]+$|[\[\s]*\{\s*"[^"]*"\s*:')
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def starts_json(line: str) -> bool:
    """Whether a source's first line is the start of JSON, and not text in brackets."""
    array = _value_of(line) if line.startswith("[") else None
    return bool(_START.match(line) or (array and isinstance(array[0], str | list)))


def read_json(source: Source) -> Iterator[Part]:
    first, _, rest = source.text_ahead().lstrip().partition("\n")
    value = _value_of(first)
    # A pipe's first row is answered at once, unless it may be a whole table.
    if isinstance(value, dict) and not rest.strip() and not _is_row(source, value):
        rest = source.text_ahead(len(source.text_ahead()) + 1).lstrip().partition("\n")[2]
    if isinstance(value, dict) and (rest.strip() or _is_row(source, value)):
        yield from _parts(source, "line", _lines(source))
    else:
        yield from _document_parts(source, _values(source, "".join(source.text_blocks()), 1))


def _is_row(source: Source, value: Object) -> bool:
    """Whether an object that stands alone is one row, and not a table or its wrapping."""
    cells = {key: cell for key, cell in value.items() if not isinstance(cell, list | dict)}
    if not cells:
        return False
    is_named = source.suffix in LINES_SUFFIXES or matches(list(cells), source.options.expect)
    return bool(is_named) or not any(_holds_rows(rows) for _, rows in _arrays(value))


def _lines(source: Source) -> Iterator[tuple[Sequence[int], list[Any]]]:
    for places, lines in source.filled_lines():
        values = _value_of("[" + ",\n".join(lines) + "]") or []
        if len(values) != len(lines):
            parsed = [_values(source, *pair) for pair in zip(lines, places, strict=True)]
            places = [place for place, some in zip(places, parsed, strict=True) for _ in some]
            values = list(chain.from_iterable(parsed))
        yield places, values


def _parts(
    source: Source, unit: str, batches: Iterator[tuple[Sequence[int], list[Any]]]
) -> Iterator[Part]:
    keys: dict[str, None] = {}
    rows = values = 0
    for places, objects in batches:
        for place, row in zip(places, objects, strict=True):
            if not isinstance(row, dict):
                raise source.error(f"{unit} {place}", 'expected an object, as {"text": "..."} is.')
        keys.update(dict.fromkeys(chain.from_iterable(objects)))
        rows, values = rows + len(objects), values + sum(map(len, objects))
        if rows * len(keys) > max(FEW_CELLS, MAX_CELLS_PER_VALUE * values):
            raise ValueError(
                f"{source.name} has {len(keys):,} keys in {rows:,} rows, so under 1 cell in "
                f"{MAX_CELLS_PER_VALUE} of its table would be filled. Give the rows the same keys, "
                "or write sparse data as svmlight."
            )
        columns = [typed_cells([row.get(key) for row in objects]) for key in keys]
        yield Part(dict(zip(distinct_names(list(keys)), columns, strict=True)), places, unit)
    if not keys:
        raise ValueError(f"{source.name} is empty.")


def _document_parts(source: Source, values: list[Any]) -> Iterator[Part]:
    rows, index_names = values, list[Any]()
    match values:
        case [list() as array]:
            rows = array
        case [{"columns": list() as names, "data": list() as data}] if _are_all(data, list):
            yield _array_part(distinct_names(list(map(spelling, names))), data, 1, source)
            return
        case [
            {"schema": {"primaryKey": list() as key, "pandas_version": _}, "data": list() as data}
        ]:
            rows, index_names = data, key
        case [dict() as document] if not _is_row(source, document):
            rows = _rows_in(source, document)
    if rows and _are_all(rows, list):
        top = [list(map(spelling, row)) for row in rows[:SAMPLE_ROWS]]
        places = [f"record {at + 1}" for at in range(len(top))]
        names, first, _ = read_header(source, top, places, is_usual=False)
        yield _array_part(names, rows[first:], first + 1, source)
        return
    if _are_all(rows, str):
        rows = [{"text": text} for text in rows]
    for part in _parts(source, "record", iter([(range(1, len(rows) + 1), rows)])):
        yield part._replace(index_names=tuple(filter(index_names.__contains__, part.columns)))


def _array_part(names: list[str], rows: list[list[Any]], first: int, source: Source) -> Part:
    for place, row in enumerate(rows, first):
        if len(row) != len(names):
            problem = f"{len(row)} values, but the table has {len(names)} columns."
            raise source.error(f"record {place}", problem)
    columns = {name: typed_cells([row[at] for row in rows]) for at, name in enumerate(names)}
    return Part(columns, range(first, first + len(rows)), "record")


def _rows_in(source: Source, document: Object) -> list[Any]:
    """The rows of an object that holds an array of them, or its columns, or its rows by key."""
    members, expect = list(document.values()), source.options.expect
    if _are_all(members, dict) and (rows := _keyed_rows(source, document)) is not None:
        return rows
    tables = {path: rows for path, rows in _arrays(document) if _holds_rows(rows)}
    is_columns = _are_all(members, list) and len(set(map(len, members))) == 1
    if is_columns and (len(tables) < len(members) or matches(list(document), expect)):
        return [dict(zip(document, row, strict=True)) for row in zip(*members, strict=True)]
    named = {
        path: rows
        for path, rows in tables.items()
        if isinstance(rows[0], dict) and matches(list(rows[0]), expect)
    }
    tables = named or tables
    if len(tables) == 1:
        ((path, rows),) = tables.items()
        source.notes.add(f"Read the rows under {path!r}")
        return rows
    if tables:
        raise ValueError(
            f"{source.name} has rows under each of {_listing(list(tables))}. Save the ones that "
            "you want as a JSON array of their own."
        )
    if not document or matches(list(document), expect):
        return [document]
    raise ValueError(
        f"{source.name} is one JSON object, with the keys {_listing(list(document))}, and does "
        "not show what its rows are. Save them as an array of objects, as pandas does with "
        'orient="records".'
    )


def _keyed_rows(source: Source, document: dict[str, Object]) -> list[Object] | None:
    """pandas writes {column: {row: cell}} by default, and {row: {column: cell}} if asked."""
    outer, inner = list(document), list(next(iter(document.values()), ()))
    expect = source.options.expect
    outer_score, inner_score = (
        (matches(keys, expect), not all(map(str.isdecimal, keys))) for keys in (outer, inner)
    )
    if inner_score > outer_score:
        return list(document.values())
    if outer_score > inner_score and all(list(cells) == inner for cells in document.values()):
        return [{name: cells[key] for name, cells in document.items()} for key in inner]
    return None


def _arrays(value: Object, path: str = "", depth: int = 1) -> Iterator[tuple[str, list[Any]]]:
    for key, member in value.items():
        if isinstance(member, list):
            yield path + key, member
        elif isinstance(member, dict) and depth < MAX_DEPTH:
            yield from _arrays(member, f"{path}{key}.", depth + 1)


def _holds_rows(array: list[Any]) -> bool:
    return bool(array) and (_are_all(array, dict) or _are_all(array, list))


def _are_all(values: list[Any], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _listing(keys: list[str]) -> str:
    more = f" and {len(keys) - MAX_KEYS:,} more" if len(keys) > MAX_KEYS else ""
    return ", ".join(f"{key!r:.60}" for key in keys[:MAX_KEYS]) + more


def _value_of(text: str) -> Any:
    """None unless the text is one JSON value."""
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    return None


def _values(source: Source, text: str, line: int) -> list[Any]:
    """One value after another, as jq prints them."""
    values, end = [], 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = _DECODER.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno - 1}"
        raise source.error(place, f"bad JSON at character {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise source.error(f"line {line}", "the JSON is nested too deeply.") from None
    return values
