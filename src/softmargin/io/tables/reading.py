"""Telling a source's format, and reading it whole or in batches."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress

from softmargin.io.streams import File
from softmargin.io.tables.cells import Part
from softmargin.io.tables.conventions import Convention
from softmargin.io.tables.delimited import read_delimited
from softmargin.io.tables.dialect import (
    MIN_AGREEMENT,
    NO_QUOTE,
    NO_SEPARATOR,
    QUOTE,
    SEPARATORS,
    Dialect,
    lines_of,
    sample_rows,
    sniff,
)
from softmargin.io.tables.folder import read_folder
from softmargin.io.tables.header import (
    MAX_TITLE_ROWS,
    first_row,
    folded,
    matches,
)
from softmargin.io.tables.lines import FASTTEXT_LABEL, read_fasttext, read_json_lines, read_lines
from softmargin.io.tables.parquet import read_parquet
from softmargin.io.tables.source import Options, Source
from softmargin.io.tables.table import Table
from softmargin.io.tables.workbook import read_workbook

READERS: dict[str, Callable[[Source], Iterator[Part]]] = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "fasttext": read_fasttext,
    "folder": read_folder,
    "lines": read_lines,
}
FORMATS = tuple(READERS)
SIGNATURES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "xlsx": (".xlsx", ".xlsm"),
    "svmlight": (".svm", ".svmlight", ".libsvm"),
}
SVMLIGHT_LINES = 100
_SVMLIGHT = re.compile(r"\s*([-+.,\deE]+(?!\S))?(\s*(qid|\d+):[-+.\deE]+(?!\S))*+\s*")


def read_table(
    source: File,
    *,
    format: str | None = None,
    encoding: str | None = None,
    expect: Sequence[str] = (),
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    quote: str | None = None,
    fallback: str | None = None,
) -> Table:
    """Read a `Table`.

    Parameters
    ----------
    source : path or binary file
        A file, compressed or not, or a folder.
    format : {"csv", "jsonl", "parquet", "xlsx", "fasttext", "folder", "lines"}, optional
        By default the suffix and the content tell. "csv" has any separator.
    encoding : str, optional
        UTF-8, UTF-16 and Windows-1252 are detected. Any other must be named.
    expect : sequence of str
        Names of columns, which help to find the header and the sheet.
    date_order : {"dmy", "mdy"}, optional
        For dates that do not show it themselves.
    decimal : {".", ","}, optional
        The decimal mark, for numbers that do not show it themselves.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default, the first visible sheet with the expected
        names, or else with a table.
    header : bool, optional
        Whether the first row of a CSV file or a sheet names the columns. By default its cells tell.
    quote : str, optional
        The character around a CSV file's cells, if it is not the double quote. With "none", every
        quote is a part of the text.
    fallback : str, optional
        The format of a source without a telling suffix that is not JSON, fastText or a table
        with all the expected names.
    """
    options = Options(encoding, expect, date_order, decimal, sheet, header, quote)
    (table,) = _tables(source, options, format, fallback, whole=True)
    return table


def read_batches(
    source: File,
    *,
    format: str | None = None,
    encoding: str | None = None,
    expect: Sequence[str] = (),
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    quote: str | None = None,
    fallback: str | None = None,
) -> Iterator[Table]:
    """The rows of `read_table` in one batch or more, each with the notes that are new.

    The first batch has rows if any has. A later one may have only notes.
    """
    options = Options(encoding, expect, date_order, decimal, sheet, header, quote)
    return _tables(source, options, format, fallback, whole=False)


def detect_format(path: File, *, encoding: str | None = None) -> str:
    """The format in which `read_table` would read `path`, or "svmlight"."""
    with closing(Source(path, Options(encoding))) as source:
        return _format_of(source, None)


def _tables(
    file: File, options: Options, format: str | None, fallback: str | None, whole: bool
) -> Iterator[Table]:
    _check(options, format, fallback)
    conventions = Convention.of_numbers(options.decimal), Convention.of_dates(options.date_order)
    with closing(Source(file, options)) as source:
        format = format or _format_of(source, fallback)
        if format == "svmlight":
            raise ValueError(f"{source.name} is svmlight, not a table. Use read_svmlight.")
        parts: list[Part] = []
        is_first = True
        for part in READERS[format](source):
            parts.append(part)
            if not whole and len(part.places):
                yield Table(source.name, format, parts, source.notes.drain(), *conventions)
                parts, is_first = [], False
        notes = source.notes.drain()
        if is_first or (notes and parts):
            yield Table(source.name, format, parts, notes, *conventions)


def _check(options: Options, *formats: str | None) -> None:
    for format in formats:
        if format not in (*FORMATS, "svmlight", None):
            raise ValueError(f"Unknown format {format!r}. The formats are {', '.join(FORMATS)}.")
    if isinstance(options.expect, str):
        raise TypeError("expect must be a sequence of names, not one string.")
    if options.quote not in (None, NO_QUOTE) and not QUOTE.fullmatch(options.quote or ""):
        raise ValueError(f'`quote` must be one punctuation mark or "none", not {options.quote!r}.')
    try:
        b" ".decode(options.encoding or "ascii", "ignore")
    except LookupError:
        raise ValueError(f"Unknown encoding {options.encoding!r}.") from None


def _format_of(source: Source, fallback: str | None) -> str:
    if source.path and source.path.is_dir():
        return "folder"
    head = source.bytes_ahead()
    for signature, format in SIGNATURES.items():
        if head.startswith(signature):
            return format
    for format, suffixes in SUFFIXES.items():
        if source.suffix in suffixes:
            return format
    text, expect = source.text_ahead(), source.options.expect
    first = text.lstrip().partition("\n")[0]
    if _is_json_object(first):
        return "jsonl"
    if FASTTEXT_LABEL.search(first):
        return "fasttext"
    if expect and _has_names(first, expect):
        return "csv"
    lines = lines_of(text)
    if fallback:
        return "csv" if expect and _is_titled_table(lines, expect) else fallback
    if _is_svmlight(lines[:SVMLIGHT_LINES]):
        return "svmlight"
    return (
        "lines" if sniff(lines, expect, source.options.quote).separator == NO_SEPARATOR else "csv"
    )


def _is_json_object(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return line.startswith("{") and bool(json.loads(line))
    return False


def _has_names(line: str, expect: Sequence[str]) -> bool:
    rows = (Dialect(separator, True).cells(line) for separator in SEPARATORS)
    return any(matches(row, expect) == len(set(map(folded, expect))) for row in rows)


def _is_titled_table(lines: list[str], expect: Sequence[str]) -> bool:
    """Whether a later line is the header. Prose may hold a name too, but not regular rows."""
    if not any(_has_names(line[:-1], expect) for line in lines[:MAX_TITLE_ROWS]):
        return False
    dialect = sniff(lines, expect, None)
    rows = [row.cells for row in sample_rows(dialect, lines)]
    header, *below = rows[first_row(rows, expect) :]
    agreeing = sum(len(row) == len(header) > 1 for row in below)
    return not dialect.is_spaced and agreeing > MIN_AGREEMENT * len(below)


def _is_svmlight(lines: list[str]) -> bool:
    rows = [line.partition("#")[0] for line in lines]
    return any(":" in row for row in rows) and all(map(_SVMLIGHT.fullmatch, rows))
