"""Reading a source whole or in batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from softmargin.io.streams import File
from softmargin.io.tables.arff import read_arff
from softmargin.io.tables.cells import Part
from softmargin.io.tables.conventions import Convention
from softmargin.io.tables.delimited import read_delimited
from softmargin.io.tables.dialect import NO_QUOTE, QUOTE
from softmargin.io.tables.folder import read_folder
from softmargin.io.tables.formats import format_of
from softmargin.io.tables.json_tables import read_json
from softmargin.io.tables.lines import read_fasttext, read_lines, read_prefixed
from softmargin.io.tables.parquet import read_parquet
from softmargin.io.tables.source import Options, Source
from softmargin.io.tables.table import Table
from softmargin.io.tables.workbook import read_workbook

READERS: dict[str, Callable[[Source], Iterator[Part]]] = {
    "csv": read_delimited,
    "jsonl": read_json,
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "arff": read_arff,
    "fasttext": read_fasttext,
    "prefixed": read_prefixed,
    "folder": read_folder,
    "lines": read_lines,
}
FORMATS = tuple(READERS)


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
    format : {"csv", "jsonl", "parquet", "xlsx", "arff", "fasttext", "prefixed", "folder", "lines"}
        By default the suffix and the content tell. "csv" has any separator, and "jsonl" is any
        JSON. In "prefixed", each line's first word is its label.
    encoding : str, optional
        UTF-8, UTF-16 and Windows-1252 are detected. Any other is refused until it is named.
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
        return format_of(source, None)


def _tables(
    file: File, options: Options, format: str | None, fallback: str | None, whole: bool
) -> Iterator[Table]:
    _check(options, format, fallback)
    conventions = Convention.of_numbers(options.decimal), Convention.of_dates(options.date_order)
    with closing(Source(file, options)) as source:
        format = format or format_of(source, fallback)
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
    except LookupError, UnicodeError:  # Codecs such as idna are not for files.
        raise ValueError(f"Unknown encoding {options.encoding!r}.") from None
