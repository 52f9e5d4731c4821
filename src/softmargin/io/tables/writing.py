"""Rows as CSV or JSON Lines, in which text stays text."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from softmargin.io.streams import write_blocks
from softmargin.io.tables.cells import LIST_SEPARATOR, spelling
from softmargin.io.tables.numbers import PLAIN

GUARDED = "Put an apostrophe in front of {} that a spreadsheet would run as a formula."
ESCAPED = "Wrote the control characters in {} as escapes, such as \\x1b."
# A number or a lone sign computes nothing. A spreadsheet may trim the spaces before a formula.
_FORMULA = re.compile(rf"[\t\r\n]| *+(?!(?:{PLAIN.pattern}|[-+])\Z)[-=+@]")
# What steers a terminal or reorders its text, but for tabs and line feeds.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A spreadsheet may split at a semicolon or a tab, and a cell could then start after one.
_NEEDS_QUOTES = re.compile('[",;\t\n]')
_NEEDS_CARE = re.compile(f"{_CONTROL.pattern}|{_NEEDS_QUOTES.pattern}|^ *[-=+@]")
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

    Attributes
    ----------
    notes : list of str
        How many cells so far were not written as they were given, and why.
    """

    def __init__(self, stream: IO[bytes], names: Sequence[str], format: str = "csv") -> None:
        if format not in ("csv", "jsonl"):
            raise ValueError(f'format must be "csv" or "jsonl", not {format!r}.')
        self.stream, self.names, self.format = stream, tuple(names), format
        self._altered: Counter[str] = Counter()
        if format == "csv":
            self.write([[name] for name in names])

    @property
    def notes(self) -> list[str]:
        return [
            f"{change.format(f'{count:,} cell' + 's' * (count > 1))} JSON Lines is exact."
            for change, count in self._altered.items()
        ]

    def write(self, columns: Sequence[Sequence[Any] | np.ndarray[Any, Any]]) -> None:
        """Add rows: a sequence for each name, all of one length."""
        if len(columns) != len(self.names) or len(set(map(len, columns))) != 1:
            raise ValueError(f"Expected {len(self.names)} columns of one length.")
        if not len(columns[0]):
            return
        values = [cells.tolist() if isinstance(cells, np.ndarray) else cells for cells in columns]
        text = (
            _csv(values, self._altered) if self.format == "csv" else _json_lines(self.names, values)
        )
        write_blocks([text.encode(errors="backslashreplace")], self.stream)
        self.stream.flush()


def _csv(columns: list[Sequence[Any]], altered: Counter[str]) -> str:
    cells = [_csv_column(column, altered) for column in columns]
    if len(cells) == 1:  # An empty line would not be a row.
        return "\n".join([cell if cell.strip() else f'"{cell}"' for cell in cells[0]]) + "\n"
    return "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _json_lines(names: Sequence[str], columns: list[Sequence[Any]]) -> str:
    template = ", ".join(_json_cell(name).replace("%", "%%") + ": %s" for name in names)
    cells = list(map(_json_column, columns))
    return "".join(map(f"{{{template}}}\n".__mod__, zip(*cells, strict=True)))


def _are_plain_numbers(column: Sequence[Any]) -> bool:
    types = set(map(type, column))
    return types == {int} or (types == {float} and math.isfinite(sum(column)))


def _csv_column(column: Sequence[Any], altered: Counter[str]) -> list[str]:
    if _are_plain_numbers(column):
        return list(map(repr, column))
    texts = [value if isinstance(value, str) else _csv_text(json_ready(value)) for value in column]
    spellings = {}
    for text, count in Counter(texts).items():  # Labels come again and again.
        if _NEEDS_CARE.search(text):
            spellings[text], changes = _csv_cell(text)
            altered.update(dict.fromkeys(changes, count))
    return [spellings.get(text, text) for text in texts] if spellings else texts


def _csv_cell(text: str) -> tuple[str, list[str]]:
    """The cell, and how its text was changed."""
    text, escapes = _CONTROL.subn(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    changes = [ESCAPED] if escapes else []
    if _FORMULA.match(text):
        text = "'" + text
        changes.append(GUARDED)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text, changes


def _json_column(column: Sequence[Any]) -> list[str]:
    if _are_plain_numbers(column):
        return list(map(repr, column))
    if set(map(type, column)) == {str}:
        spellings = {text: _json_cell(text) for text in set(column)}
        return list(map(spellings.__getitem__, column))
    return list(map(_json_cell, column))


def _csv_text(value: Any) -> str:
    if isinstance(value, list):
        return LIST_SEPARATOR.join(map(_csv_text, value))
    return repr(value) if isinstance(value, float) else spelling(value)


def _json_cell(value: Any) -> str:
    text = _ENCODER.encode(value if isinstance(value, str) else json_ready(value))
    return text if text.isprintable() else _CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", text)


def json_ready(value: Any) -> Any:
    """Python's own types, with None for what JSON cannot hold."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_ready(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
