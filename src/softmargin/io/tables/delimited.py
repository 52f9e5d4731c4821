"""CSV and its relatives."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from softmargin._core.io import Grid
from softmargin.io.tables.cells import Cells, Part, packed_cells, text_cells
from softmargin.io.tables.dialect import Dialect, Record, lines_of, sniff
from softmargin.io.tables.header import EMPTY_ROWS, SAMPLE_ROWS, is_blank, read_header
from softmargin.io.tables.source import Source

WIDE = 16  # Columns.
SAMPLE_CHARACTERS = 1 << 16
LONGEST_RECORD = 1 << 24  # A quote that is open for longer was never meant to be closed.
_DECLARATION = re.compile(r'"?sep=(.)"?\n')  # For Excel.
_DIGITS = re.compile(r"\d+")


def read_delimited(source: Source) -> Iterator[Part]:
    head = source.text_ahead(SAMPLE_CHARACTERS)
    lines = lines_of(head)
    if declared := _DECLARATION.match(head):
        dialect, lines[0] = Dialect(declared[1], quote=source.options.quote or '"'), "\n"
    else:
        dialect = sniff(lines, source.options.expect, source.options.quote)
    records = list(islice(dialect.records(lines), SAMPLE_ROWS))[bool(declared) :]
    rows = [record.cells for record in records]
    names, first = read_header(source, rows, [f"line {record.start + 1}" for record in records])
    skipped = records[first].start if first < len(records) else len(lines)
    reader = _Body(source, dialect, names, skipped + 1)
    # Quotes around names are there on purpose.
    reader.is_settled |= first > 0 and '"' in lines[records[first - 1].start]

    rest = ""
    for block in chain(["".join(lines[skipped:])], islice(source.text_blocks(), 1, None)):
        part, rest = reader.read(rest + block, is_last=len(rest) > LONGEST_RECORD)
        yield part
    if rest:
        yield reader.read(rest, is_last=True)[0]


class _Body:
    """The rows under the header, a block at a time, each in the quickest way that is right."""

    def __init__(self, source: Source, dialect: Dialect, names: list[str], line: int) -> None:
        self.source, self.dialect, self.names, self.line = source, dialect, names, line
        self.width = len(names)
        self.is_settled = dialect.separator != "\t" or source.options.quote is not None
        self.decimal = None if dialect.separator == ";" else "."

    def read(self, text: str, is_last: bool) -> tuple[Part, str]:
        """The rows, and the text of a last one that is not finished."""
        if not self.is_settled and '"' in text:
            self.dialect, self.is_settled = self.dialect.settled(text, self.width), True
        places: Sequence[int]
        if (grid := self._grid(text)) is not None:
            columns = [self._grid_column(grid, column) for column in range(self.width)]
            places, rest = range(self.line, self.line + len(grid)), ""
            self.line += len(grid)
        else:
            columns, places, rest = self._irregular(lines_of(text), is_last)
            self.line += text.count("\n") - rest.count("\n")
        return Part(dict(zip(self.names, columns, strict=True)), places, "line", self.decimal), rest

    def _grid(self, text: str) -> Grid | None:
        """The cells, if each line is a full row."""
        grid, dialect = Grid(), self.dialect
        if not dialect.separator.isascii() or (dialect.is_quoted and "\r" in text and '"' in text):
            return None
        if dialect.is_quoted and dialect.quote != '"':
            return None
        if not grid.split(
            text, dialect.separator, dialect.is_spaced, dialect.is_quoted, self.width
        ):
            return None
        may_repeat_header = all(map(grid.holds, range(self.width), self.names))
        return None if may_repeat_header else grid

    def _grid_column(self, grid: Grid, column: int) -> Cells:
        """A wide table cannot afford to compare its columns' decimal marks."""
        texts = partial(grid.texts, column)
        if self.width >= WIDE and (found := grid.numbers(column)):
            numbers, points = found
            has_known_mark = not points or (self.source.options.decimal or self.decimal) == "."
            if has_known_mark and not np.isnan(numbers).all():
                return Cells(texts, numbers)
        return Cells(texts, parse=partial(grid.numbers, column))

    def _irregular(self, lines: list[str], is_last: bool) -> tuple[list[Cells], list[int], str]:
        records, rest = list(self.dialect.records(lines, is_last)), ""
        if records and records[-1].is_stray and not records[-1].cells:
            start = records.pop().start
            lines, rest = lines[:start], "".join(lines[start:])
        cells: list[str] = []
        places = []
        ends = [*(record.start for record in records[1:]), len(lines)]
        known: list[set[str]] = []
        for record, end in zip(records, ends, strict=False):
            row, line = record.cells, self.line + record.start
            if is_blank(row) and not (self.width == 1 and '"' in lines[record.start]):
                self.source.notes.add(EMPTY_ROWS, f"line {line}")
                continue
            if self.width > 1 and row == self.names:
                self.source.notes.add("Skipped repeats of the header", f"line {line}")
                continue
            if record.is_stray:
                self.source.notes.add("Kept a stray quote as text", f"line {line}")
            elif end > record.start + 1 and self._are_full(spanned := lines[record.start : end]):
                known = known or self._shapes(records)
                self._check_span(record, spanned, known)
            cells += row if len(row) == self.width else self._fitted(row, f"line {line}")
            places.append(line)
        return self._columns(cells), places, rest

    def _fitted(self, row: list[str], place: str) -> list[str]:
        if not is_blank(row[self.width :]):
            raise self.source.error(
                place,
                f"{len(row)} cells, but the table has {self.width} columns. A cell that holds "
                f"{self.dialect.separator!r} needs quotes around it, and its own quotes doubled.",
            )
        if len(row) < self.width:
            self.source.notes.add("Filled up short rows with empty cells", place)
        return (row + [""] * self.width)[: self.width]

    def _are_full(self, lines: list[str]) -> bool:
        separator = self.dialect.separator
        return self.width > 1 and all(line.count(separator) == self.width - 1 for line in lines)

    def _shapes(self, records: list[Record]) -> list[set[str]]:
        rows = [record.cells for record in records if len(record.cells) == self.width]
        return [{_shape(row[column]) for row in rows} for column in range(self.width)]

    def _check_span(self, record: Record, lines: list[str], known: list[set[str]]) -> None:
        """Two stray quotes make one valid cell of the rows between them."""
        others = [column for column, cell in enumerate(record.cells) if "\n" not in cell]
        rows = [self.dialect.split(line[:-1]) for line in lines]
        place = f"line {self.line + record.start}"
        is_alike = len(record.cells) != self.width or all(
            _shape(row[column]) in known[column] for row in rows for column in others
        )
        if is_alike and len(lines) > 2:
            raise self.source.error(
                place,
                f"a quote opens a cell that takes in the next {len(lines) - 1} lines, which look "
                "like rows. Remove the quote, or close it.",
            )
        if is_alike:
            self.source.notes.add("Read lines that may be rows as one quoted cell", place)

    def _columns(self, cells: list[str]) -> list[Cells]:
        store = packed_cells if self.width >= WIDE else text_cells
        return [store(cells[column :: self.width]) for column in range(self.width)]


def _shape(cell: str) -> str:
    return _DIGITS.sub("0", cell)
