"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from softmargin.io.tables.cells import Part, packed_cells, text_cells
from softmargin.io.tables.dialect import (
    DOUBLE_QUOTE,
    NO_QUOTE,
    QUOTE,
    SINGLE_QUOTE,
    CsvRow,
    Dialect,
    lines_of,
    sniff,
)
from softmargin.io.tables.header import SAMPLE_ROWS, Header, is_blank, read_header, shape
from softmargin.io.tables.notes import EMPTY_ROWS
from softmargin.io.tables.source import Source

WIDE = 16  # Columns.
MAX_BLOCKS_IN_A_PART = 16
SAMPLE_CHARACTERS = 1 << 16
MAX_ROW_CHARACTERS = 1 << 24  # A quote that is open for longer was never meant to be closed.
_DECLARATION = re.compile(r'"?sep=(.)"?\n')  # For Excel.


def read_delimited(source: Source) -> Iterator[Part]:
    head, options = source.text_ahead(SAMPLE_CHARACTERS), source.options
    lines = lines_of(head)
    if declared := _DECLARATION.match(head):
        dialect, lines[0] = Dialect(declared[1], quote=options.quote or DOUBLE_QUOTE), "\n"
    else:
        dialect = sniff(lines, options.expect, options.quote)
    if dialect.quote == SINGLE_QUOTE and not options.quote:
        source.notes.add("Read apostrophes around cells as quotes; `quote` sets another")
    top = list(islice(dialect.rows(lines), SAMPLE_ROWS))[bool(declared) :]
    places = [f"line {row.start + 1}" for row in top]
    header = read_header(source, [row.cells for row in top], places)
    names, first = header.names, header.first_row
    skipped = top[first].start if first < len(top) else len(lines)
    body = _Body(source, dialect, header, skipped + 1)
    # Quotes around names are there on purpose.
    body.is_settled |= first > 0 and dialect.quote in lines[top[first - 1].start]

    rest = ""
    blocks = chain(["".join(lines[skipped:])], islice(source.text_blocks(), 1, None))
    # Each part costs something for each column, so a very wide table gets larger ones.
    while run := list(islice(blocks, min(1 + len(names) // 1000, MAX_BLOCKS_IN_A_PART))):
        part, rest = body.read("".join([rest, *run]), is_last=len(rest) > MAX_ROW_CHARACTERS)
        yield part
    if rest:
        yield body.read(rest, is_last=True)[0]


class _Body:
    """The rows under the header, a block at a time."""

    def __init__(self, source: Source, dialect: Dialect, header: Header, line: int) -> None:
        self.source, self.dialect, self.line = source, dialect, line
        self.names, self.repeated, self.width = header.names, header.repeated, len(header.names)
        is_usual_tsv = dialect.separator == "\t" and dialect.quote == DOUBLE_QUOTE
        self.is_settled = bool(source.options.quote) or not is_usual_tsv
        self.decimal = None if dialect.separator == ";" else "."

    def read(self, text: str, is_last: bool) -> tuple[Part, str]:
        """The rows, and the text of a last one that is not finished."""
        lines, rest = lines_of(text), ""
        if not self.is_settled and DOUBLE_QUOTE in text:
            self.dialect, self.is_settled = self.dialect.settled(lines, self.width), True
        places: Sequence[int] = range(self.line, self.line + len(lines))
        if (cells := self._regular_cells(lines)) is None:
            rows = list(self.dialect.rows(lines, is_last))
            if rows[-1].is_stray and not rows[-1].cells:
                start = rows.pop().start
                lines, rest = lines[:start], "".join(lines[start:])
            cells, places = self._checked_cells(rows, lines)
        self.line += len(lines)
        store = packed_cells if self.width >= WIDE else text_cells
        columns = {name: store(cells[at :: self.width]) for at, name in enumerate(self.names)}
        return Part(columns, places, "line", self.decimal), rest

    def _regular_cells(self, lines: list[str]) -> list[str] | None:
        """Row after row, if each line is a full row that needs no note."""
        cells: list[str] = []
        width, probe, spellings = self.width, self.repeated.probe, self.repeated.spellings
        try:
            for row in self.dialect.reader(lines):
                if len(row) != width or (not row[0].strip() and is_blank(row)):
                    return None
                if row[probe] in spellings and self.repeated.is_in(row):
                    return None
                cells += row
        except csv.Error:
            return None
        return cells if len(cells) == width * len(lines) else None

    def _checked_cells(self, rows: list[CsvRow], lines: list[str]) -> tuple[list[str], list[int]]:
        """Row after row, and the line of each."""
        cells: list[str] = []
        places = []
        ends = [*(row.start for row in rows[1:]), len(lines)]
        shapes: list[set[str]] = []
        note = self.source.notes.add
        for (start, row, is_stray), end in zip(rows, ends, strict=False):
            place = f"line {self.line + start}"
            if is_blank(row) and not (self.width == 1 and DOUBLE_QUOTE in lines[start]):
                note(EMPTY_ROWS, place)
                continue
            if self.repeated.skips(row, place):
                continue
            if is_stray:
                note("Read a stray quote as text", place)
            elif end > start + 1 and self._are_full(lines[start:end]):
                shapes = shapes or self._shapes(rows)
                self._check_span(row, lines[start:end], shapes, place)
            cells += row if len(row) == self.width else self._fitted(row, lines[start], place)
            places.append(self.line + start)
        return cells, places

    def _fitted(self, row: list[str], line: str, place: str) -> list[str]:
        if not is_blank(row[self.width :]):
            problem = f"{len(row)} cells, but the table has {self.width} columns."
            raise self.source.error(place, f"{problem} {self._advice(line)}")
        if len(row) < self.width:
            self.source.notes.add("Filled up short rows with empty cells", place)
        return (row + [""] * self.width)[: self.width]

    def _advice(self, line: str) -> str:
        """For a line with too many cells."""
        separator = self.dialect.separator
        starts = {cell.lstrip()[:1] for cell in line.split(separator)}
        for quote in sorted(filter(QUOTE.fullmatch, starts)):
            (row,) = replace(self.dialect, quote=quote).rows([line])
            if len(row.cells) == self.width and not row.is_stray:
                return f"If {quote} stands around cells, set `quote={_literal(quote)}`."
        return (
            f"A cell that holds {separator!r} needs quotes around it, and its own quotes doubled."
        )

    def _are_full(self, lines: list[str]) -> bool:
        separator = self.dialect.separator
        return self.width > 1 and all(line.count(separator) == self.width - 1 for line in lines)

    def _shapes(self, rows: list[CsvRow]) -> list[set[str]]:
        full = [row.cells for row in rows if len(row.cells) == self.width]
        return [{shape(row[column]) for row in full} for column in range(self.width)]

    def _check_span(
        self, row: list[str], lines: list[str], shapes: list[set[str]], place: str
    ) -> None:
        """Two stray quotes make one valid cell of the rows between them."""
        others = [column for column, cell in enumerate(row) if "\n" not in cell]
        literal = list(replace(self.dialect, quote=NO_QUOTE).rows(lines))
        if len(row) != self.width or all(
            shape(line.cells[column]) in shapes[column] for line in literal for column in others
        ):
            self.source.notes.add(
                'Read lines that look like rows as one quoted cell; `quote="none"` parts them',
                place,
            )


def _literal(quote: str) -> str:
    return repr(quote) if quote == DOUBLE_QUOTE else f'"{quote}"'
