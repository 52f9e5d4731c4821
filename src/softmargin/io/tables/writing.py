"""Rows as CSV or JSON Lines, in which text stays text."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from softmargin.io.streams import write_blocks
from softmargin.io.tables.cells import LIST_SEPARATOR, spelling
from softmargin.io.tables.formulas import guarded

# What steers a terminal or reorders its text, but for tabs and line feeds.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A spreadsheet may split at a semicolon or a tab, and a cell could then start after one.
_NEEDS_QUOTES = re.compile('[",;\t\n]')
_NEEDS_CARE = re.compile(f"{_CONTROL.pattern}|{_NEEDS_QUOTES.pattern}|^[-=+@']")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=spelling)


class RowWriter:
    """Writes rows in which text stays text.

    Parameters
    ----------
    stream : binary file
        It is flushed after each write, and left open.
    names : sequence of str
        Of the columns. A CSV header is written at once.
    format : {"csv", "jsonl"}, default="csv"
        CSV or JSON Lines.
    """

    def __init__(self, stream: IO[bytes], names: Sequence[str], format: str = "csv") -> None:
        if format not in ("csv", "jsonl"):
            raise ValueError(f'format must be "csv" or "jsonl", not {format!r}.')
        self.stream, self.names, self.format = stream, tuple(names), format
        if format == "csv":
            self.write([[name] for name in names])

    def write(self, columns: Sequence[Sequence[Any] | np.ndarray[Any, Any]]) -> None:
        """Add rows: a sequence for each name, all of one length."""
        if len(columns) != len(self.names) or len(set(map(len, columns))) != 1:
            raise ValueError(f"Expected {len(self.names)} columns of one length.")
        if not len(columns[0]):
            return
        values = [cells.tolist() if isinstance(cells, np.ndarray) else cells for cells in columns]
        text = _csv(values) if self.format == "csv" else _json_lines(self.names, values)
        write_blocks([text.encode(errors="backslashreplace")], self.stream)
        self.stream.flush()


def _csv(columns: list[Sequence[Any]]) -> str:
    cells = [_spelt(column, _csv_cell) for column in columns]
    if len(cells) == 1:  # An empty line would not be a row.
        return "\n".join([cell if cell.strip() else f'"{cell}"' for cell in cells[0]]) + "\n"
    return "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _json_lines(names: Sequence[str], columns: list[Sequence[Any]]) -> str:
    template = ", ".join(_json_cell(name).replace("%", "%%") + ": %s" for name in names)
    cells = [_spelt(column, _json_cell) for column in columns]
    return "".join(map(f"{{{template}}}\n".__mod__, zip(*cells, strict=True)))


def _spelt(column: Sequence[Any], spell: Callable[[Any], str]) -> list[str]:
    types = set(map(type, column))
    if types == {int} or (types == {float} and math.isfinite(sum(column))):
        return list(map(repr, column))
    if types == {str}:  # Labels come again and again.
        spellings = {text: spell(text) for text in set(column)}
        return list(map(spellings.__getitem__, column))
    return [spell(value) for value in column]


def _csv_cell(value: Any) -> str:
    text = value if isinstance(value, str) else _csv_text(_plain(value))
    if not _NEEDS_CARE.search(text):
        return text
    text = guarded(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n")))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _csv_text(value: Any) -> str:
    if isinstance(value, list):
        return LIST_SEPARATOR.join(map(_csv_text, value))
    return repr(value) if isinstance(value, float) else spelling(value)


def _json_cell(value: Any) -> str:
    text = _ENCODER.encode(value if isinstance(value, str) else _plain(value))
    return text if text.isprintable() else _CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", text)


def _plain(value: Any) -> Any:
    """Python's own types, with None for what JSON cannot hold."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
