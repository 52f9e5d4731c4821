"""Telling a source's format from its name and its start."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from softmargin.io.tables import arff
from softmargin.io.tables.dialect import (
    MIN_AGREEMENT,
    NO_SEPARATOR,
    SEPARATORS,
    Dialect,
    lines_of,
    sample_rows,
    sniff,
)
from softmargin.io.tables.header import MAX_TITLE_ROWS, SAMPLE_ROWS, first_row, folded, matches
from softmargin.io.tables.json_tables import starts_json
from softmargin.io.tables.lines import FASTTEXT_LABEL
from softmargin.io.tables.source import Source, suffix_of

SIGNATURES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
UNREADABLE = {
    b"ARROW1\0": "an Arrow or Feather file. Save it as Parquet",
    b"\xff\xff\xff\xff": "an Arrow stream. Save it as Parquet",
    b"Obj\x01": "an Avro file. Save it as Parquet",
    b"SQLite format 3\0": "an SQLite database. Export a table as CSV",
    b"\x89HDF": "an HDF5 file. Save it as Parquet or CSV",
    b"\x93NUMPY": "a NumPy array. Save it as CSV or svmlight",
    b"\x80\x04\x95": "a pickle. Save it as Parquet or CSV",
    b"\x80\x05\x95": "a pickle. Save it as Parquet or CSV",
    b"\x89SMGN": "a model file, and not data",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first",
    b"%PDF-": "a PDF file. Save its text as UTF-8",
    b"<?xml ": "XML. Save its rows as CSV or JSON Lines",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
}
SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "xlsx": (".xlsx", ".xlsm"),
    "arff": (".arff",),
    "svmlight": (".svm", ".svmlight", ".libsvm"),
}
SVMLIGHT_LINES = 100
MIN_PREFIXED_LINES = 10
_SVMLIGHT = re.compile(r"\s*([-+.,\deE]+(?!\S))?(\s*(qid|\d+):[-+.\deE]+(?!\S))*+\s*")
_SIZES = re.compile(r"\s*\d+\s+\d+\s+\d+\s*")  # which may stand above its rows
# A first word that prose does not start with again and again: NUM:date, or a small number.
_PREFIX = re.compile(r"([^\W\d]\w*:[^\W\d]\w*|[-+]?\d\d?) ")


def format_of(source: Source, fallback: str | None) -> str:
    if source.path and source.path.is_dir():
        return _format_of_folder(source.path)
    head = source.bytes_ahead()
    for signature, format in SIGNATURES.items():
        if head.startswith(signature):
            return format
    for signature, content in UNREADABLE.items():
        if head.startswith(signature):
            raise ValueError(f"{source.name} is {content}.")
    for format, suffixes in SUFFIXES.items():
        if source.suffix in suffixes:
            return format
    return _format_of_text(source, fallback)


def _format_of_folder(root: Path) -> str:
    names = (name for *_, files in os.walk(root) for name in files if name[0] not in "._")
    suffixes = set(map(suffix_of, names))
    if suffixes.intersection(SUFFIXES["parquet"]):
        return "parquet"
    if suffixes and suffixes <= set().union(*SUFFIXES.values()):
        raise ValueError(
            f"{root} is a folder of {min(suffixes)} files. Name one of them, or set "
            '`format="folder"` if each file is one text.'
        )
    return "folder"


def _format_of_text(source: Source, fallback: str | None) -> str:
    text, expect = source.text_ahead(), source.options.expect
    first = text.lstrip().partition("\n")[0]
    if starts_json(first):
        return "jsonl"
    if FASTTEXT_LABEL.search(first):
        return "fasttext"
    if arff.START.match(text):
        return "arff"
    if expect and _has_names(first, expect):
        return "csv"
    lines = lines_of(text)
    if fallback:
        return "csv" if expect and _is_titled_table(lines, expect) else fallback
    if _is_svmlight(lines[:SVMLIGHT_LINES]):
        return "svmlight"
    if _is_prefixed([line for line in lines[:SAMPLE_ROWS] if line.strip()]):
        return "prefixed"
    separator = sniff(lines, expect, source.options.quote).separator
    return "lines" if separator == NO_SEPARATOR else "csv"


def _is_prefixed(lines: list[str]) -> bool:
    prefixes = [found[0] for found in map(_PREFIX.match, lines) if found]
    is_table = any(all(separator in line for line in lines) for separator in SEPARATORS)
    are_classes = 2 * len(set(prefixes)) <= len(prefixes)
    return len(prefixes) == len(lines) >= MIN_PREFIXED_LINES and are_classes and not is_table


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
    rows = rows[1:] if rows and _SIZES.fullmatch(rows[0]) else rows
    return any(":" in row for row in rows) and all(map(_SVMLIGHT.fullmatch, rows))
